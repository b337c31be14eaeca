"""Successes of six pairings of a part and a slot, from which all eighteen are taught."""

import contextlib
import logging
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Final

import numpy as np

from guardian_ros.core.errors import SetupError
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.episodes import EpisodeWriter
from guardian_ros.sim.cameras import Cameras
from guardian_ros.sim.cell import SEEDS
from guardian_ros.sim.kitting.cell import KitCell
from guardian_ros.sim.kitting.order import CAMERA, PARTS, SLOTS, STEP, TASK

PAIRINGS: Final = dict(zip(SLOTS, [*PARTS, *reversed(PARTS)], strict=True))
TRAYS: Final = 5

_log = logging.getLogger(__name__)


def record(folder: Path, seed: int = 0) -> None:
    """Write 30 episodes: the arm fills five trays, each in another order."""
    writer = EpisodeWriter(folder)
    for tray in range(TRAYS):
        cell = KitCell((seed + 1) * SEEDS + tray)  # Past the seeds of the kits that are judged.
        with contextlib.closing(Cameras(cell.world, (CAMERA,))) as cameras:
            start = cameras.frames()[CAMERA]
            for slot in np.random.default_rng(cell.seed).permutation(SLOTS).tolist():
                step = STEP.format(part=PAIRINGS[slot], slot=slot)
                failure, end = cell.run(step, ""), cameras.frames()[CAMERA]
                question = Question(TASK, step, (View(CAMERA, start, end),))
                writer.append(f"tray-{tray}-slot-{slot}", question, success=not failure)
                start = end


def teach(folder: Path, judge: Path) -> None:
    """Run the command that a user would. What it prints goes to standard error.

    Raises:
        SetupError: No judge came of it.
    """
    arguments = ["teach", str(folder), "--demos", "--step", STEP, "--out", str(judge)]
    _log.info("guardian %s", shlex.join(arguments))
    if subprocess.run([sys.executable, "-m", "guardian_ros", *arguments], stdout=2).returncode:
        raise SetupError("No kitting judge was taught. The cause is above.")
