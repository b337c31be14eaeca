"""Labelled subtasks and plans from the cell, for teaching and for testing judges."""

import collections
import contextlib
import itertools
import multiprocessing
import os
import signal
from collections.abc import Generator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.plans.reader import read_plan
from guardian_ros.sim.cameras import Cameras
from guardian_ros.sim.cell import SEEDS, Cell
from guardian_ros.sim.parameters import CAMERAS, MOVING
from guardian_ros.sim.planner import make_plan, plan_flaw

_STEPS = 16  # At most, in one scene.
_KEPT = 0.4  # The share of steps that is recorded. Less gives more scenes, and takes longer.


@dataclass(frozen=True)
class Sample:
    """One episode. The `question` holds all that a judge may see, and `fields` the truth."""

    id: str
    question: Question
    fields: dict[str, Any]


def samples(
    seed: int, failure_rate: float, workers: int, *, plans: bool = False
) -> Generator[Sample, None, None]:
    """Episodes without end, the same for any number of workers. Close the generator."""
    context = multiprocessing.get_context("spawn")  # An OpenGL context does not survive a fork.
    pool = ProcessPoolExecutor(workers, context, initializer=_start_worker)
    pending: collections.deque[Future[list[Sample]]] = collections.deque()
    try:
        for scene in itertools.count():
            pending.append(
                pool.submit(plan_samples if plans else scene_samples, seed, scene, failure_rate)
            )
            if len(pending) > workers + 1:
                yield from pending.popleft().result(timeout=600)
    finally:
        pool.shutdown(cancel_futures=True)


def scene_samples(seed: int, scene: int, failure_rate: float) -> list[Sample]:
    """Some steps of one task. Each is the right next step, so a coin alone decides its fate."""
    # Past the demo's seeds, so that a judge is never taught the scenes that the demo shows it.
    cell = Cell((seed + 1) * SEEDS + scene, failure_rate)
    kept = np.random.default_rng([cell.seed, 3]).random(_STEPS) < _KEPT
    group, found, end = f"cell-{seed}-{scene}", [], None
    with contextlib.closing(Cameras(cell.world)) as cameras:
        for number, keep in enumerate(kept):
            if not (steps := make_plan(cell.task, cell.facts()).steps):
                break
            start = (end or cameras.frames()) if keep else None
            label = cell.run(steps[0])
            end = cameras.frames() if keep else None
            if start and end:
                views = tuple(View(n, start[n], end[n], n in MOVING) for n in CAMERAS)
                fields = {
                    "success": label.success,
                    "source": "cell",
                    "category": label.category,
                    "reasoning": label.reasoning,
                    "slots": label.slots,
                    "group": group,
                    "task_family": cell.task.family,
                    "joints": np.round([label.before.joints, label.after.joints], 3).tolist(),
                }
                question = Question(cell.task.text, steps[0].phrase, views)
                found.append(Sample(f"{group}-{number}", question, fields))
            if not label.after.tidy:  # What follows would fail for a reason in its start frame.
                break
    return found


def plan_samples(seed: int, scene: int, failure_rate: float) -> list[Sample]:
    """The first plan for one task, in a scene that no subtask has."""
    cell = Cell((seed + 1) * SEEDS + SEEDS // 4 + scene, plan_failures=failure_rate)
    plan = tuple(cell.plan() or ())
    with contextlib.closing(Cameras(cell.world)) as cameras:
        view = View(CAMERAS[0], cameras.frames()[CAMERAS[0]])
    fields = {
        "success": not cell.plan_failure,
        "source": "cell",
        "category": cell.plan_failure,
        "reasoning": plan_flaw(read_plan(plan), cell.task, cell.facts()),
        "task_family": cell.task.family,
    }
    return [
        Sample(f"cell-{seed}-plan-{scene}", Question(cell.task.text, "", (view,), plan), fields)
    ]


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends its workers.
    os.environ["LP_NUM_THREADS"] = "0"  # Mesa would start a thread a core in every worker.
