"""Recorded episodes played to a live node, as cameras and a planner."""

import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

from guardian_ros.core.errors import InputError, SetupError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.verdict import Fault, Verdict
from guardian_ros.episodes import Episode, Skipped
from guardian_ros.ros.client import Client
from guardian_ros.ros.tools.playback import Playback
from guardian_ros.ros.tools.process import COMMAND, local_context, node_process

RATE_HZ: Final = 10.0
_MAX_STEPS: Final = 20  # Frames played between the start and the end.
_MAX_AGE_S: Final = 5.0  # A recording cannot go stale; this only allows for a busy machine.

Rig = tuple[tuple[str, bool], ...]


def replay(
    episodes: Sequence[Episode], parameters: Mapping[str, Any], command: Sequence[str] = COMMAND
) -> Generator[tuple[Episode, Verdict | Skipped], None, None]:
    """Each episode's verdict. A node's cameras are fixed, so each set of views gets its own node.

    Raises:
        SetupError: The node did not start, or it died.
    """
    rigs: dict[Rig, list[Episode]] = {}
    for episode in episodes:
        rig = tuple((view.name, view.moving) for view in episode.views)
        rigs.setdefault(rig or (("none", False),), []).append(episode)
    with local_context() as context:
        for rig, group in rigs.items():
            topics = [f"camera_{index}" for index in range(len(rig))]
            with (
                node_process(_with_cameras(parameters, rig, topics), context, command) as node,
                Playback(context, node.namespace, topics, RATE_HZ) as cameras,
            ):
                for number, episode in enumerate(group):
                    try:
                        verdict = _play(episode, str(number), node.client, cameras)
                    except InputError as error:
                        yield episode, Skipped(episode.where, str(error))
                        continue
                    if verdict.fault == Fault.UNAVAILABLE:
                        raise SetupError(verdict.reasoning)
                    yield episode, replace(verdict, attempt_id=episode.id, episode_id=episode.id)


def _with_cameras(parameters: Mapping[str, Any], rig: Rig, topics: list[str]) -> dict[str, Any]:
    """`parameters` with the recording's cameras as the source of the frames."""
    result = {k: v for k, v in parameters.items() if not k.startswith("camera.")}
    result = {"max_frame_age_s": _MAX_AGE_S, **result, "cameras": [name for name, _ in rig]}
    for (name, moving), topic in zip(rig, topics, strict=True):
        block = {"topic": topic, "reliability": "reliable", "detect_frozen": False}
        result |= {f"camera.{name}.{k}": v for k, v in (block | {"moving": moving}).items()}
        kept = (f"camera.{name}.{key}" for key in ("moving", "region", "check_quality"))
        result |= {key: parameters[key] for key in kept if key in parameters}
    return result


def _play(episode: Episode, name: str, client: Client, cameras: Playback) -> Verdict:
    question = episode.question()
    cameras.show(view.start for view in question.views)
    time.sleep(1 / RATE_HZ)  # The last episode's end must not be the newest frame to have arrived.
    if question.plan:
        return client.verify_plan(question.task, question.plan, episode_id=name)
    attempt = client.begin(question.subtask, task=question.task, episode_id=name)
    try:
        for scene in _between(episode):
            time.sleep(1 / RATE_HZ)
            cameras.show(scene)
    except InputError:
        client.abort(attempt)
        raise
    cameras.show(view.end for view in question.views if view.end is not None)
    return client.verify(attempt)


def _between(episode: Episode) -> Iterator[list[Pixels]]:
    steps = min(_MAX_STEPS + 1, *(len(view.frames) - 1 for view in episode.views))
    for step in range(1, steps):
        yield [v.frames[step * (len(v.frames) - 1) // steps].read() for v in episode.views]
