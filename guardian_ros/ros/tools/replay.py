"""Recorded episodes played to a live node, as cameras and a planner."""

import itertools
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Final, NamedTuple

from guardian_ros.core.errors import GuardianError, InputError, SetupError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.progress import Progress
from guardian_ros.core.settings import Settings, SignalSource
from guardian_ros.core.settings.spec import specs
from guardian_ros.core.verdict import Fault, Verdict
from guardian_ros.episodes import Episode, Skipped
from guardian_ros.judges.manifest import Manifest
from guardian_ros.ros.client import Client
from guardian_ros.ros.spinning import spinning
from guardian_ros.ros.tools.playback import Playback, SignalPlayback
from guardian_ros.ros.tools.process import COMMAND, local_context, node_process
from guardian_ros.ros.tools.progress_log import ProgressLog
from guardian_ros.sensing.signals.checks import position_channel

RATE_HZ: Final = 10.0
_MAX_STEPS: Final = 20  # Frames played between the start and the end.
_MAX_AGE_S: Final = 5.0  # A recording cannot go stale; this only allows for a busy machine.


class Rig(NamedTuple):
    """A node's inputs: each camera's name and whether it moves, and the signals."""

    cameras: tuple[tuple[str, bool], ...]
    signals: tuple[SignalSource, ...]
    channels: tuple[tuple[str, ...], ...]


def replay(
    episodes: Sequence[Episode],
    parameters: Mapping[str, Any],
    command: Sequence[str] = COMMAND,
    watched: Callable[[Episode, list[Progress]], object] = lambda *_: None,
) -> Generator[tuple[Episode, Verdict | Skipped], None, None]:
    """Each episode's verdict. A node's inputs are fixed, so each set of them gets its own node.

    For a judge that watches, an episode is played at its own pace; otherwise in about two seconds.

    Args:
        watched: Gets what `~/progress` said of each episode, before its verdict is yielded.

    Raises:
        SetupError: The node did not start, or it died.
    """
    # The cameras are the recording's, so a block may be for one that `cameras` does not list.
    settings = Settings.from_parameters(
        {name: value for name, value in parameters.items() if not name.startswith("camera.")}
    )
    manifest = Manifest.of(settings) if settings.judge else None
    taught = manifest.signals if manifest else ()
    paced = manifest and manifest.tasks and settings.watch_hz
    sources = {name: SignalSource(name) for name in taught} | {s.name: s for s in settings.signals}
    rigs: dict[Rig, list[Episode]] = {}
    for episode in episodes:
        try:
            rigs.setdefault(_rig_of(episode, sources), []).append(episode)
        except GuardianError as error:
            yield episode, Skipped(episode.where, str(error))
    with local_context() as context:
        for rig, group in rigs.items():
            topics = [f"camera_{index}" for index in range(len(rig.cameras))]
            with (
                node_process(_with_inputs(parameters, rig, topics), context, command) as node,
                Playback(context, node.namespace, topics, RATE_HZ) as cameras,
                SignalPlayback(context, node.namespace, [s.topic for s in rig.signals]) as signals,
                spinning("guardian_progress", context, node.namespace) as listener,
            ):
                log = ProgressLog(listener.node)
                for number, episode in enumerate(group):
                    name, scenes = str(number), (_paced if paced else _sampled)(episode, log)
                    try:
                        verdict = _play(episode, name, node.client, rig, cameras, signals, scenes)
                    except InputError as error:
                        yield episode, Skipped(episode.where, str(error))
                        continue
                    finally:
                        watched(episode, log.take(name))
                    if verdict.fault == Fault.UNAVAILABLE:
                        raise SetupError(verdict.reasoning)
                    yield episode, replace(verdict, attempt_id=episode.id, episode_id=episode.id)


def _rig_of(episode: Episode, sources: Mapping[str, SignalSource]) -> Rig:
    """Signals take real time to play, so beside a camera only those in `sources` are played."""
    signals: list[SignalSource] = []
    channels = []
    for signal in () if episode.plan else episode.signals:
        if signal.name in sources or not episode.views:
            source, samples = sources.get(signal.name, SignalSource(signal.name)), signal.read()
            if not samples.channels:
                raise InputError(f"Signal '{signal.name}' has no samples.")
            joint = position_channel(samples, source) if source.role else ""
            topic = f"signal_{len(signals)}"
            signals.append(replace(source, topic=topic, joint=joint, reliability="reliable"))
            channels.append(samples.channels)
    cameras = tuple((view.name, view.moving) for view in episode.views)
    return Rig(cameras or (() if signals else (("none", False),)), tuple(signals), tuple(channels))


def _with_inputs(parameters: Mapping[str, Any], rig: Rig, topics: list[str]) -> dict[str, Any]:
    """`parameters` with the recording's cameras and signals in place of the robot's."""
    result = {k: v for k, v in parameters.items() if not k.startswith(("camera.", "signal."))}
    result = {"max_frame_age_s": _MAX_AGE_S, **result, "cameras": [name for name, _ in rig.cameras]}
    result["signals"] = [source.name for source in rig.signals]
    for source in rig.signals:
        result |= {f"signal.{source.name}.{key}": getattr(source, key) for key in specs(source)}
    for (name, moving), topic in zip(rig.cameras, topics, strict=True):
        block = {"topic": topic, "reliability": "reliable", "detect_frozen": False}
        result |= {f"camera.{name}.{k}": v for k, v in (block | {"moving": moving}).items()}
        kept = (f"camera.{name}.{key}" for key in ("moving", "region", "check_quality"))
        result |= {key: parameters[key] for key in kept if key in parameters}
    return result


def _play(
    episode: Episode,
    name: str,
    client: Client,
    rig: Rig,
    cameras: Playback,
    signals: SignalPlayback,
    scenes: Iterator[list[Pixels]],
) -> Verdict:
    question = episode.question()
    felt = {signal.name: signal.read() for signal in question.signals}
    signals.hold(played := [felt[source.name] for source in rig.signals])
    cameras.show(view.start for view in question.views)
    time.sleep(1 / RATE_HZ)  # The last episode's end must not be the newest frame to have arrived.
    if question.plan:
        return client.verify_plan(question.task, question.plan, episode_id=name)
    attempt = client.begin(question.subtask, task=question.task, episode_id=name)
    if not attempt:  # The node refused it, and its verdict says why.
        return client.verify(attempt)
    with ThreadPoolExecutor(1) as pool:
        # The attempt must last as long as its signals, so the pictures fit into that time.
        playing = pool.submit(signals.play, played)
        try:
            for scene in scenes if episode.views else ():
                if played and playing.done():
                    break
                cameras.show(scene)
        except InputError:
            client.abort(attempt)
            raise
        cameras.show(view.end for view in question.views if view.end is not None)
        playing.result()
    return client.verify(attempt)


def _sampled(episode: Episode, _: ProgressLog) -> Iterator[list[Pixels]]:
    """A few scenes from between the start and the end, each when it is due."""
    steps = min(_MAX_STEPS + 1, *(len(view.frames) - 1 for view in episode.views))
    for step in range(1, steps):
        scene = [v.frames[step * (len(v.frames) - 1) // steps].read() for v in episode.views]
        time.sleep(1 / RATE_HZ)
        yield scene


def _paced(episode: Episode, log: ProgressLog) -> Iterator[list[Pixels]]:
    """The scenes of the whole recording, each when it is due. A video is decoded in one pass."""
    streams = [iter(view.frames) for view in episode.views]
    shown = [next(stream) for stream in streams]
    coming = [next(stream, None) for stream in streams]
    first_s, due = min(frame.time_s for frame in shown), time.monotonic()
    for tick in itertools.count(1):
        if not any(coming):
            return
        for n, stream in enumerate(streams):
            while (frame := coming[n]) and frame.time_s - first_s <= tick / RATE_HZ + 1e-3:
                shown[n], coming[n] = frame, next(stream, None)
        scene = [frame.read() for frame in shown]
        due = max(due + 1 / RATE_HZ, time.monotonic())
        time.sleep(max(0.0, due - time.monotonic()))
        log.showing(tick / RATE_HZ)
        yield scene
