"""One teaching. `guardian teach` does the work, in a process that can be ended at any moment."""

import contextlib
import json
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

from guardian_ros.console.index import Index
from guardian_ros.console.judges import Judges
from guardian_ros.console.lesson import base_for, lesson_in, withdrawn, write_episodes
from guardian_ros.console.link import NodeStatus
from guardian_ros.console.result import result_of
from guardian_ros.console.steps import named_in
from guardian_ros.core.errors import GuardianError, InputError, SetupError
from guardian_ros.judges.manifest import SUMMARY, Manifest
from guardian_ros.teach.lesson import ENOUGH_DEMONSTRATIONS

# The node may need all of the GPU's memory. A judge is kept whatever its test says.
_FLAGS: Final = ("--runtime=cpu", "--force")

_log = logging.getLogger(__name__)


class Teaching:
    """It starts at once. Only a judge that is finished reaches `judges`.

    It adds to a copy of the running judge if it can, so that no task and no example is lost.

    Raises:
        InputError: No task has enough demonstrations.
    """

    def __init__(
        self,
        index: Index,
        judges: Judges,
        node: NodeStatus | None,
        title: str,
        flags: Sequence[str],
    ) -> None:
        self._flags = flags
        self._index, self._judges, self._node, self._title = index, judges, node, title.strip()
        self._base = base_for(index, node) if node else None
        self._lesson = lesson_in(index, self._base, named_in(judges.folder))
        self._withdrawn = withdrawn(index, self._base) if self._base else []
        if not (
            self._lesson.taught
            or self._withdrawn
            or (self._base and (self._lesson.tested or flags))
        ):
            raise InputError(
                f"There are too few demonstrations. A task needs {ENOUGH_DEMONSTRATIONS} that "
                "worked, and ten are better. Show it some more, or label attempts in Review."
            )
        self._state, self._message = "running", "Reading the examples."
        self._part = ""
        self._step, self._steps = 1, 2 + self._lesson.tasks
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
        words = [f"--out={judge}", *_FLAGS, *self._flags]
        words += [f"--cache-dir={self._node.cache_dir}"] if self._node else []
        words += [f"--step={pattern}" for pattern in lesson.steps]
        if attempts := [*lesson.taught, *lesson.tested]:
            words.append(str(write_episodes(self._index, attempts, work / "lesson")))
        if self._base:
            shutil.copytree(self._base.folder, judge)
            words += ["--add", *(f"--remove={name}" for name in self._withdrawn)]
        elif self._node and (running := self._node.judge_folder):
            with contextlib.suppress(InputError):  # Its folder may be gone. Its verdicts are not.
                if Manifest.named(running, self._node.cache_dir).is_small:
                    words.append(f"--judge={running}")
        self._run_command(words)
        figures = json.loads((judge / SUMMARY).read_bytes())
        self._judges.keep(judge, result_of(figures, lesson.left_out) | {"title": self._title})

    def _run_command(self, words: Sequence[str]) -> None:
        last = ""
        with subprocess.Popen(
            [sys.executable, "-m", "guardian_ros", "teach", *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as process:
            self._process = process
            os.setpriority(os.PRIO_PROCESS, process.pid, 19)
            if self._cancelled:
                process.kill()
            for last in filter(None, map(str.strip, process.stderr or ())):
                if last.startswith(("Learning", "Testing the")):
                    self._step, self._message, self._part = self._step + 1, last, ""
                elif re.fullmatch(r"[\w ]+: \d+ of \d+", last):
                    self._part = last
        if self._cancelled:
            raise SetupError("It was cancelled.")
        if process.returncode < 0:
            raise SetupError("Its process was ended, perhaps for lack of memory.")
        if process.returncode:
            raise SetupError(last.removeprefix("guardian: "))
