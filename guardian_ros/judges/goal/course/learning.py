"""Learns how a task runs, and its alarms' limits, by watching each demonstration left out."""

import collections
import hashlib
import itertools
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from sklearn.decomposition import PCA

from guardian_ros.core.notices import progress
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.episodes import Episode
from guardian_ros.episodes.kept import MOST_FILMED, is_filmed, key_of
from guardian_ros.judges.goal import storage
from guardian_ros.judges.goal.course.alarms import Look, Scorer, Usual
from guardian_ros.judges.goal.course.channels import Channel, role_of
from guardian_ros.judges.goal.course.course import Course, Measurer, spacing_s
from guardian_ros.judges.goal.course.route import SCALE, Lens, Route, pooled
from guardian_ros.judges.goal.learning.cameras import learn_projection
from guardian_ros.judges.goal.seeing.camera import Camera, Encode, Shot
from guardian_ros.judges.goal.seeing.encoder import Encoder
from guardian_ros.judges.goal.task import Task
from guardian_ros.runtimes.export.checkpoint import Floats

T = TypeVar("T")

_LEAST_FILMED = 3
_PATCH_COMPONENTS = 48
_OUTLINE_COMPONENTS = 24
_CLEAR = 12  # Noise alone swings by about six times its usual step.
_SAMPLED_FRAMES = 40  # For the patches' components.


def course_of(
    task: Task, successes: Sequence[Episode], encoder: Encoder, settings: Settings
) -> Course | None:
    """From the newest that have frames in between; None if they are too few.

    It owes nothing to labels, so it is kept in the cache for the next teaching.
    """
    filmed = [episode for episode in successes if is_filmed(episode)][-MOST_FILMED:]
    if len(filmed) < _LEAST_FILMED:
        return None
    cameras, channels = task.cameras, _watched_channels(filmed, settings)
    files = [(key_of(e), [[f.name for f in view.files] for view in e.views]) for e in filmed]
    key = hashlib.sha256(
        repr((files, channels, [e.views[0].frames[-1].time_s for e in filmed])).encode()
    )
    for camera in cameras:
        for part in (camera.reference, camera.window, camera.ignored, camera.fixed):
            key.update(np.asarray(part is not None and part).tobytes())
    path = encoder.folder / f"course-{key.hexdigest()[:32]}"
    encode = encoder.for_watching(Stop())
    return storage.cached(path, lambda: _learn(filmed, cameras, channels, encode))


def _learn(
    demonstrations: Sequence[Episode],
    cameras: Sequence[Camera],
    channels: Sequence[Channel],
    encode: Encode,
) -> Course:
    """The demonstrations' frames are evenly spaced, and their views share their times."""
    reading = progress(demonstrations, "Reading the frames in between")
    shots = [_shots(episode, cameras, encode) for episode in reading]
    lenses = [_lens([*itertools.chain(*camera)]) for camera in zip(*shots, strict=True)]
    routes = [_route(e, own, lenses) for e, own in zip(demonstrations, shots, strict=True)]
    looks = []
    watching = progress(demonstrations, "Watching each demonstration")
    for number, (episode, own) in enumerate(zip(watching, shots, strict=True)):
        others = _but(routes, number)
        measurer = Measurer(lenses, others, channels, [camera[0] for camera in own])
        looks.append(_looks(episode, own, measurer))
    peaks = []
    for number, held in enumerate(looks):
        scorer = Scorer(Usual.of(_but(looks, number)), spacing_s(routes))
        peaks.append(np.max([scorer.scores(look) for look in held], axis=0))
    usual = Usual.of(looks)
    return Course(lenses, routes, channels, usual, np.array(peaks, np.float32))


def _shots(episode: Episode, cameras: Sequence[Camera], encode: Encode) -> list[list[Shot]]:
    """For each camera, each frame's."""
    found = []
    for view, camera in zip(episode.views, cameras, strict=True):
        framing = camera.framing(view.start)
        found.append([camera.shot(frame.read(), framing, encode) for frame in view.frames])
    return found


def _lens(shots: Sequence[Shot]) -> Lens:
    some = np.concatenate([s.features for s in shots[:: max(1, len(shots) // _SAMPLED_FRAMES)]])
    found = learn_projection([some], _PATCH_COMPONENTS)
    lens = Lens(found.mean, found.axes, np.empty(0, np.float32))
    cells = np.array([pooled(lens.patches(shot.features)) for shot in shots])
    outlines = PCA(min(_OUTLINE_COMPONENTS, *cells.shape), random_state=0).fit(cells)
    spread = np.sqrt(outlines.explained_variance_.sum()) + 1e-6  # So each camera counts alike.
    return Lens(lens.mean, lens.axes, outlines.components_.T / spread)


def _route(episode: Episode, shots: Sequence[Sequence[Shot]], lenses: Sequence[Lens]) -> Route:
    patches: list[list[Floats]] = [
        [lens.patches(shot.features) for shot in own]
        for lens, own in zip(lenses, shots, strict=True)
    ]
    outlines = [[*map(lens.outline, own)] for lens, own in zip(lenses, patches, strict=True)]
    times = np.array([frame.time_s for frame in episode.views[0].frames], np.float32)
    stored = np.rint(np.array(patches) * SCALE).astype(np.int8)
    return Route(times - times[0], np.hstack(outlines), stored)


def _looks(episode: Episode, shots: Sequence[Sequence[Shot]], measurer: Measurer) -> list[Look]:
    signals = [signal.judged(read=True) for signal in episode.signals]
    times, looks = [frame.time_s for frame in episode.views[0].frames], []
    for number, (since_s, time_s) in enumerate(itertools.pairwise(times), 1):
        moment = [own[number] for own in shots]
        felt = [signal.cut(since_s, time_s) for signal in signals]
        looks.append(measurer.look(moment, felt, time_s - times[0]))
    return looks


def _watched_channels(demonstrations: Sequence[Episode], settings: Settings) -> list[Channel]:
    """Forces, and grippers that are used. Every demonstration must have them, and finite."""
    columns = collections.defaultdict(list)
    for signal in (signal for episode in demonstrations for signal in episode.signals):
        samples = signal.read()
        for channel, column in zip(samples.channels, samples.values.T, strict=True):
            if np.isfinite(column).all():
                columns[signal.name, channel].append(column)
    found: list[Channel] = []
    for name, own in sorted(columns.items()):
        role = role_of(*name, settings)
        if role and len(own) == len(demonstrations) and (role == "force" or _is_used(own)):
            found.append((*name, role))
    return found


def _is_used(columns: Sequence[Numbers]) -> bool:
    """Whether it swings in every demonstration, by far more than its noise and its drift."""
    whole = np.ptp(np.concatenate(columns))
    noise = max(np.median(np.abs(np.diff(column, prepend=column[0]))) for column in columns)
    return bool(min(map(np.ptp, columns)) > max(whole / 4, _CLEAR * noise))


def _but(items: Sequence[T], number: int) -> list[T]:
    return [*items[:number], *items[number + 1 :]]
