"""Whole tasks from the cell as videos, with their failures timed by the simulator."""

import contextlib
import itertools
from pathlib import Path
from typing import Any, Final

import numpy as np

from guardian_ros.episodes.video_writer import VideoWriter
from guardian_ros.plans.steps import NEEDS_HOLD, RELEASE, Step, event_type_of
from guardian_ros.sim.cameras import SIZE, Cameras
from guardian_ros.sim.cell import SEEDS, Cell
from guardian_ros.sim.labels import Label
from guardian_ros.sim.parameters import CAMERAS
from guardian_ros.sim.planner import make_plan
from guardian_ros.sim.skills import MISPLACED, draw_failure
from guardian_ros.sim.things import TABLE

_TICKS_A_FRAME: Final = 5  # Ten frames a second.
_CLEAN_EVERY: Final = 3


def record_clip(seed: int, number: int, folder: Path) -> dict[str, Any]:
    """Write a video of each camera, and return the clip's row for `clips.jsonl`.

    The robot runs a right plan blindly. In two clips of three, one of its steps is perturbed.
    """
    cell = Cell((seed + 1) * SEEDS + SEEDS // 2 + number)  # Scenes that no episode has.
    steps = make_plan(cell.task, cell.facts()).steps
    rng = np.random.default_rng([cell.seed, 4])
    clean = (number + number // 6) % _CLEAN_EVERY == 0  # Tasks come in sixes.
    spoilt = -1 if clean else rng.integers(len(steps))
    name, world, ticks = f"cell-{seed}-{number}", cell.world, itertools.count(1)
    began_s = float(world.data.time)
    held: list[tuple[float, str]] = []
    with contextlib.ExitStack() as stack:
        cameras = stack.enter_context(contextlib.closing(Cameras(world)))
        videos = {}
        for camera in CAMERAS:
            file = stack.enter_context((folder / f"{name}-{camera}.mp4").open("wb"))
            videos[camera] = VideoWriter(file, (SIZE, SIZE), crf=18)
            stack.callback(videos[camera].close)

        def recorder() -> None:
            held.append((float(world.data.time), world.state().held))
            for camera, pixels in cameras.frames().items():
                videos[camera].add(pixels, world.data.time - began_s)

        def on_tick() -> None:
            if next(ticks) % _TICKS_A_FRAME == 0:
                recorder()

        recorder()
        world.on_tick = on_tick
        for n, step in enumerate(steps):
            cell.run(step, draw_failure(step.action, rng) if n == spoilt else "")

    events, broken = [], False
    for step, label in zip(steps, cell.labels, strict=True):
        # Once the object is not in hand, the steps that carry it fail for that same reason.
        broken = broken and step.action in NEEDS_HOLD
        if not label.success and not broken:
            events.append(_event(step, label, held, began_s))
            broken = True
    return {
        "id": name,
        "instruction": cell.task.text,
        "steps": [step.phrase for step in steps],
        "videos": {camera: f"{name}-{camera}.mp4" for camera in CAMERAS},
        "events": events,
    }


def _event(
    step: Step, label: Label, held: list[tuple[float, str]], began_s: float
) -> dict[str, Any]:
    """It lasts for its step or, if the object was dropped on the way, from then on."""
    before, after, thing = label.before, label.after, label.slots["object"]
    dropped = step.action != RELEASE and thing == before.held != after.held
    holds = [at for at, name in held if name == thing and before.time_s <= at <= after.time_s]
    start_s = max(holds, default=before.time_s) if dropped else before.time_s
    elsewhere = label.category == MISPLACED and not dropped and after.place_of(thing) != TABLE
    return {
        "type": event_type_of(label.category, step.action, elsewhere=elsewhere),
        "start_s": round(start_s - began_s, 2),
        "end_s": round(after.time_s - began_s, 2),
        "description": label.reasoning,
    }
