"""One teaching. `guardian teach` does the work, in a process that can be ended at any moment."""

import json
import logging
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, Final

from guardian_ros.console.gate import Outcomes, gate, recorded
from guardian_ros.console.index import Index
from guardian_ros.console.judges import Judges
from guardian_ros.console.lesson import lesson_in, write_episodes
from guardian_ros.console.link import NodeStatus
from guardian_ros.core.errors import GuardianError, InputError, SetupError
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.evaluate.verdicts import read_verdicts
from guardian_ros.judges.manifest import Manifest
from guardian_ros.teach.demonstrations.pipeline import GOAL
from guardian_ros.teach.lesson import ENOUGH_DEMONSTRATIONS
from guardian_ros.teach.methods.signals.method import SIGNALS

# The node may need all of the GPU's memory. These flags also keep any large model from loading.
_BESIDE_THE_NODE: Final = ("--runtime=cpu", "--no-allow-guess", "--json")
_SMALL_METHODS: Final = (GOAL, SIGNALS, "head")

_log = logging.getLogger(__name__)


class Teaching:
    """It starts at once. Only a judge that is finished reaches `judges`.

    Raises:
        InputError: No task has enough demonstrations.
    """

    def __init__(self, index: Index, judges: Judges, node: NodeStatus | None) -> None:
        self._index, self._judges, self._node = index, judges, node
        self._lesson = lesson_in(index)
        if not self._lesson.tasks:
            raise InputError(
                f"There are too few demonstrations. A task needs {ENOUGH_DEMONSTRATIONS} that "
                "worked, and ten are better. Show it some more, or label attempts in Review."
            )
        self._state, self._message = "running", "Reading the examples."
        self._part = ""
        self._step, self._steps = 1, 1 + self._lesson.tasks + 2 * bool(self._lesson.tested)
        self._began = time.monotonic()
        self._cancelled = False
        self._process: subprocess.Popen[str] | None = None
        self._thread = threading.Thread(target=self._run, name="guardian-teach", daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._state == "running"

    def state(self) -> dict[str, Any]:
        """`state` is running, done, failed or cancelled."""
        return {
            "state": self._state,
            "message": self._message,
            "part": self._part,
            "step": min(self._step, self._steps),
            "steps": self._steps,
            "began": self._began,
            "elapsed_s": time.monotonic() - self._began,
        }

    def cancel(self) -> None:
        self._cancelled = True
        if process := self._process:
            process.kill()
        self._thread.join(10)

    def _run(self) -> None:
        try:
            self._judges.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".teaching-", dir=self._judges.folder) as work:
                self._teach(Path(work))
            self._message, self._state = "The new judge is ready.", "done"
        except Exception as error:
            if not isinstance(error, (GuardianError, OSError)):
                _log.exception("Teaching failed")
            why = "Teaching was cancelled." if self._cancelled else f"Teaching failed. {error}"
            self._message = f"{why.rstrip('.')}. No label was lost, and the judge is unchanged."
            self._state = "cancelled" if self._cancelled else "failed"

    def _teach(self, work: Path) -> None:
        lesson, judge = self._lesson, work / "judge"
        episodes = write_episodes(self._index, lesson.taught, work / "lesson")
        method = GOAL if json.loads(lesson.taught[0]["cameras"]) else SIGNALS
        figures = self._guardian(work, "teach", episodes, f"--method={method}", f"--out={judge}")
        new: Outcomes = {}
        old, against = recorded(lesson.tested), "The node, when they were recorded"
        if lesson.tested:
            write_episodes(self._index, lesson.tested, work / "sample")
            new = self._outcomes(work, str(judge), "the new judge")
            running = self._node.judge_folder if self._node else ""
            try:
                if running and Manifest.named(running).method in _SMALL_METHODS:
                    old = self._outcomes(work, running, "the running judge")
                    against = "The judge that was running"
            except GuardianError as error:  # Its folder may be gone. Its verdicts are not.
                _log.warning("The running judge was not tested: %s", error)
        self._check_wanted()
        self._judges.keep(judge, gate(figures, lesson, new, old, against))

    def _outcomes(self, work: Path, judge: str, name: str) -> Outcomes:
        self._step, self._message = self._step + 1, f"Testing {name} on the random sample."
        self._part = ""
        out = work / "evaluation"
        self._guardian(work, "evaluate", work / "sample", f"--judge={judge}", f"--out={out}")
        return {row["id"]: row["outcome"] for row in read_verdicts(out)}

    def _guardian(self, work: Path, *words: object) -> Figures:
        cache = [f"--cache-dir={self._node.cache_dir}"] if self._node else []
        command = [sys.executable, "-m", "guardian_ros", *map(str, words), *_BESIDE_THE_NODE]
        last = ""
        with (
            (work / "printed.json").open("wb") as printed,
            subprocess.Popen(
                [*command, *cache],
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            ) as process,
        ):
            self._process = process
            os.setpriority(os.PRIO_PROCESS, process.pid, 19)
            if self._cancelled:
                process.kill()
            for last in filter(None, map(str.strip, process.stderr or ())):
                if last.startswith("Learning"):
                    self._step, self._message, self._part = self._step + 1, last, ""
                elif re.fullmatch(r"[\w ]+: \d+ of \d+", last):
                    self._part = last
        self._check_wanted()
        if process.returncode < 0:
            raise SetupError("Its process was ended, perhaps for lack of memory.")
        if process.returncode:
            raise SetupError(last.removeprefix("guardian: "))
        return json.loads((work / "printed.json").read_bytes())

    def _check_wanted(self) -> None:
        if self._cancelled:
            raise SetupError("It was cancelled.")
