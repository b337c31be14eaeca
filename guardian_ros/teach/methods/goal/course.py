"""Learns how a task runs, and its alarms' limits, by watching each demonstration left out."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from sklearn.decomposition import PCA

from guardian_ros.core.notices import progress
from guardian_ros.core.timeline import Signal
from guardian_ros.episodes import Episode
from guardian_ros.judges.goal.camera import Encode, Shot
from guardian_ros.judges.goal.course.alarms import Look, Scorer, Usual
from guardian_ros.judges.goal.course.course import Channel, Course, Measurer, spacing_s
from guardian_ros.judges.goal.course.route import SCALE, Lens, Route, pooled
from guardian_ros.judges.goal.task import Seen, Task
from guardian_ros.runtimes.export.checkpoint import Floats

T = TypeVar("T")

_PATCH_COMPONENTS = 48
_OUTLINE_COMPONENTS = 24
_SAMPLED_FRAMES = 80  # For the patches' components.


def learn_course(
    demonstrations: Sequence[Episode], without: Callable[[Episode], Task], encode: Encode
) -> Course:
    """The demonstrations' frames are evenly spaced, and their views share their times.

    Args:
        without: The task as it would be had it not been taught this demonstration.
    """
    tasks = [without(episode) for episode in demonstrations]
    reading = progress(demonstrations, "Reading the frames in between")
    shots = [_shots(episode, task, encode) for episode, task in zip(reading, tasks, strict=True)]
    lenses = [_lens([*itertools.chain(*camera)]) for camera in zip(*shots, strict=True)]
    routes = [_route(e, own, lenses) for e, own in zip(demonstrations, shots, strict=True)]
    channels = _shared_channels(demonstrations)
    looks = []
    watching = progress(demonstrations, "Watching each demonstration")
    for number, (episode, task, own) in enumerate(zip(watching, tasks, shots, strict=True)):
        others = _but(routes, number)
        measurer = Measurer(lenses, others, channels, [camera[0] for camera in own])
        looks.append(_looks(episode, task, own, measurer))
    peaks = []
    for number, held in enumerate(looks):
        scorer = Scorer(Usual.of([*itertools.chain(*_but(looks, number))]), spacing_s(routes))
        peaks.append(np.max([scorer.scores(look) for look in held], axis=0))
    usual = Usual.of([*itertools.chain(*looks)])
    return Course((), lenses, routes, channels, usual, np.array(peaks, np.float32))


def _shots(episode: Episode, task: Task, encode: Encode) -> list[list[Shot]]:
    """For each camera, each frame's."""
    found = []
    for view, taught in zip(episode.views, task.views, strict=True):
        framing = taught.camera.framing(view.start)
        found.append([taught.camera.shot(frame.read(), framing, encode) for frame in view.frames])
    return found


def _lens(shots: Sequence[Shot]) -> Lens:
    some = np.concatenate([s.features for s in shots[:: max(1, len(shots) // _SAMPLED_FRAMES)]])
    found = PCA(min(_PATCH_COMPONENTS, some.shape[1]), random_state=0).fit(some)
    lens = Lens(found.mean_, found.components_.T, np.empty(0, np.float32))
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


def _looks(
    episode: Episode, task: Task, shots: Sequence[Sequence[Shot]], measurer: Measurer
) -> list[Look]:
    starts = [
        taught.start_of(view.start, taught.camera.framing(view.start), own[0])
        for taught, view, own in zip(task.views, episode.views, shots, strict=True)
    ]
    signals = [signal.judged(read=True) for signal in episode.signals]
    times, looks = [frame.time_s for frame in episode.views[0].frames], []
    for number, (since_s, time_s) in enumerate(itertools.pairwise(times), 1):
        moment = [own[number] for own in shots]
        attempt = [
            Seen(start, taught.projection.appearance(shot))
            for taught, start, shot in zip(task.views, starts, moment, strict=True)
        ]
        felt = [signal.cut(since_s, time_s) for signal in signals]
        deviation = task.findings(attempt)[0].deviation
        looks.append(measurer.look(moment, felt, deviation, time_s - times[0]))
    return looks


def _shared_channels(demonstrations: Sequence[Episode]) -> list[Channel]:
    """Those that every demonstration has, and that are finite throughout."""

    def whole(signal: Signal) -> list[tuple[str, str]]:
        samples = signal.read()
        finite = np.isfinite(samples.values).all(axis=0)
        return [(signal.name, c) for c, ok in zip(samples.channels, finite, strict=True) if ok]

    each = [{c for signal in e.signals for c in whole(signal)} for e in demonstrations]
    return sorted(set.intersection(*each))


def _but(items: Sequence[T], number: int) -> list[T]:
    return [*items[:number], *items[number + 1 :]]
