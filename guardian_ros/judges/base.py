"""The one interface that every judge, and every wrapper of a judge, implements."""

import copy
import logging
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop, deadline
from guardian_ros.core.verdict import Fault, Judgement, undecided
from guardian_ros.judges.watch.base import Watcher
from guardian_ros.runtimes.base import Runtime

_log = logging.getLogger(__name__)


class Judge(ABC):
    """Answers questions. Callers use `stream` or `decide`; subclasses write `judge`.

    Attributes:
        name: The model and the runtime that really answer.
        fingerprint: Differs whenever the answers might, so that results can be cached under it.
        remote: Whether the work is done by a server. A remote judge may be called from several
            threads at once; a local one from one at a time.
        warnings: What a user should be told once, at start-up.
        reads_signals: If not, it is given none, and can start on a scene that is at rest.
        rechecks: Whether it has a `still_holds`. Only then are passed steps' frames kept.
        caveat: Why its answers are not to be relied on. Diagnostics keep saying it.
        runtime: The vision-language model behind it, if there is one.
        watcher: What follows an attempt while it runs, if this judge can.
    """

    name: str
    fingerprint: str
    remote: bool = False
    warnings: tuple[str, ...] = ()
    caveat: str = ""
    reads_signals: bool = True
    rechecks: bool = False
    runtime: Runtime | None = None
    watcher: Watcher | None = None

    def prepare(self, question: Question, stop: Stop) -> None:  # noqa: B027
        """Do early what can be done from the start frames. It never changes the answer."""

    @abstractmethod
    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        """Yield the outcome at once, then the same with its category and growing reasoning.

        Raises:
            Undecided: There is no valid answer, or `stop` was set.
        """

    def before(self, question: Question) -> Judgement | None:
        """What the start frames alone say against the step, if anything.

        That is UNKNOWN, with the fault `unfamiliar`, `place_taken` or `already_done`.
        """
        return None

    def still_holds(self, question: Question) -> Judgement:
        """Whether a step's result is still there.

        The question starts with the end frames of a step that passed, and ends with the scene now.
        """
        why = "This judge cannot tell whether a step's result is still there."
        return undecided(Fault.NO_JUDGE, why, self.name)

    def exempts(self, subtask: str) -> bool:
        """Whether it knows that the gripper rules do not hold for this step."""
        return False

    def aside(self) -> "Judge":
        """The same judge, for work that must not undo what `prepare` did. It is never closed."""
        return self

    def close(self) -> None:  # noqa: B027
        """Free the model or the connection."""

    def stream(self, question: Question, stop: Stop) -> Generator[Judgement, None, None]:
        """`judge`, but it never raises and always yields. The caller may leave at any point.

        A fault before the outcome gives UNKNOWN; after it, the outcome stands.
        """
        answered = False
        try:
            for judgement in self.judge(question, stop):
                answered = True
                yield judgement
            fault, message = Fault.INVALID_ANSWER, "The judge gave no answer."
        except Undecided as error:
            fault, message = error.fault, str(error)
        except Exception as error:
            _log.exception("The judge failed")
            fault, message = Fault.MODEL_ERROR, f"{type(error).__name__}: {error}"
        if not answered:
            yield undecided(fault, message, self.name)

    def decide(self, question: Question, timeout_s: float) -> Judgement:
        """The last judgement reached within `timeout_s` seconds."""
        with deadline(timeout_s) as stop:
            *_, last = self.stream(question, stop)
        return last.settled()


class Wrapper(Judge):
    """A judge that passes everything to another. Subclasses override what they change."""

    def __init__(self, inner: Judge) -> None:
        self.inner = inner
        self.name = inner.name
        self.fingerprint = inner.fingerprint
        self.remote = inner.remote
        self.warnings = inner.warnings
        self.caveat = inner.caveat
        self.reads_signals = inner.reads_signals
        self.rechecks = inner.rechecks
        self.runtime = inner.runtime
        self.watcher = inner.watcher

    def prepare(self, question: Question, stop: Stop) -> None:
        self.inner.prepare(question, stop)

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        return self.inner.judge(question, stop)

    def before(self, question: Question) -> Judgement | None:
        return self.inner.before(question)

    def still_holds(self, question: Question) -> Judgement:
        return self.inner.still_holds(question)

    def exempts(self, subtask: str) -> bool:
        return self.inner.exempts(subtask)

    def aside(self) -> Judge:
        other = copy.copy(self)
        other.inner = self.inner.aside()
        other.runtime, other.watcher = other.inner.runtime, other.inner.watcher
        return other

    def close(self) -> None:
        self.inner.close()


def explains(explain: str, *, passed: bool) -> bool:
    """Whether the setting `explain` asks for the reasoning of a PASS, or of a FAIL."""
    return explain == "always" or (explain == "on_failure" and not passed)
