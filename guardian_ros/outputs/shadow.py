"""A second judge that is asked what the live one was, and decides nothing.

It runs in a process of its own at the lowest priority, so it cannot delay or crash the node.
"""

import contextlib
import copy
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, Final

from guardian_ros.core.errors import GuardianError, InputError, SetupError
from guardian_ros.core.question import Question
from guardian_ros.core.request import DEMONSTRATION
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Basis, Fault, Verdict
from guardian_ros.episodes.rows import Row
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.manifest import Manifest
from guardian_ros.outputs.background import Background
from guardian_ros.verifier.events import Concluded

VERSION: Final = 1

_MOST_WAITING: Final = 4
_OF_A_JUDGE: Final = (
    "",
    Fault.UNSURE,
    Fault.UNFAMILIAR,
    Fault.NO_JUDGE,
    Fault.ALREADY_DONE,
    Fault.PLACE_TAKEN,
    Fault.COVERED,
)
_KEPT: Final = ("outcome", "p_success", "category", "fault", "reasoning", "judge")


def is_a_judges_word(verdict: Verdict) -> bool:
    """Whether a judge gave it, on a step of the robot's own, from inputs that were sound."""
    own = bool(verdict.subtask) and not verdict.episode_id.startswith(DEMONSTRATION)
    return own and verdict.fault in _OF_A_JUDGE and verdict.basis != Basis.RULES


class Shadow(Background):
    """It is slow to make. Attempts that come while it is behind are `dropped`.

    Args:
        settings: Their `judge` is the shadow.
        record: Gets a row for each of its verdicts.

    Attributes:
        problem: Why it has stopped, if it has.

    Raises:
        GuardianError: The judge does not load.
    """

    def __init__(self, settings: Settings, record: Callable[[Row], object]) -> None:
        if not Manifest.of(settings).is_small:
            raise InputError("A language model is too slow to run as a shadow.")
        self.folder, self.compared, self.problem, self._record = settings.judge, 0, "", record
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=theirs.fileno(),
                start_new_session=True,  # Ctrl-C is for the node. This ends when the pipe does.
            )
        os.setpriority(os.PRIO_PROCESS, self._process.pid, 19)
        alone = {"model": "auto", "server_url": "", "runtime": "cpu", "precision": "auto"}
        super().__init__("shadow", _MOST_WAITING)
        try:
            self.name: str = self._ask(replace(settings, threads=1, **alone))  # type: ignore[arg-type]
        except GuardianError:
            self.close()
            raise

    def note(self, event: Concluded) -> None:
        report = event.report
        if is_a_judges_word(report.verdict) and report.timeline.streams and not self.problem:
            self.offer(partial(self._compare, event))

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        super().close()
        self._pipe.close()

    def _compare(self, event: Concluded) -> None:
        verdict, seen = event.report.verdict, event.report.timeline.judged()
        signals = tuple(replace(s, read=partial(copy.copy, s.read())) for s in seen.signals)
        try:
            found = self._ask(Question(verdict.task, verdict.subtask, seen.views, (), signals))
        except SetupError as error:
            self.problem = str(error)
            return
        self._record({"version": VERSION, "id": event.id, "folder": self.folder, "verdict": found})
        self.compared += 1

    def _ask(self, asked: object) -> Any:
        try:
            self._pipe.send(asked)
            answer = self._pipe.recv()
        except (OSError, EOFError) as error:
            raise SetupError("The shadow judge's process has ended.") from error
        if isinstance(answer, SetupError):
            raise answer
        return answer


def _serve(pipe: Connection) -> None:
    settings = pipe.recv()
    try:
        judge = load_judge(settings)
    except GuardianError as error:
        return pipe.send(SetupError(str(error)))
    pipe.send(judge.name)
    while True:  # It gives way to everything, so a verdict's own deadline would be unfair to it.
        found = judge.decide(pipe.recv(), 10 * settings.timeout_s)
        pipe.send({key: getattr(found, key) for key in _KEPT})


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        _serve(Connection(sys.stdin.fileno()))
