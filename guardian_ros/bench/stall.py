"""The time from FINISHED to the outcome, through the node's own rules and threads."""

import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from guardian_ros.bench.scenes import Scenes
from guardian_ros.core.errors import SetupError
from guardian_ros.core.question import Question
from guardian_ros.core.request import Report, Request
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.judges.base import Judge, Wrapper
from guardian_ros.sensing.stamps import Encoded
from guardian_ros.verifier.threads import LiveVerifier

_FRAME_S = 1 / 30
_NOISY_COPIES = 3
_PATIENCE_S = 600.0


def measure_stall(
    settings: Settings,
    judge: Judge,
    views: int,
    scenes: Scenes,
    *,
    still_s: float | None = None,
    at_finish: Callable[[], object] = lambda: None,
) -> float:
    """Play one subtask through 30 Hz cameras with sensor noise.

    The robot moves for as long as the judge needs to read the start frames. With `still_s`, the
    scene then rests that long before FINISHED, and judging ahead is on.
    """
    question = scenes.question(views)
    copies = [[scenes.noisy(view) for view in question.views] for _ in range(_NOISY_COPIES)]
    settings = replace(
        settings,
        cameras=tuple(Camera(view.name) for view in question.views),
        judge_ahead="never" if still_s is None else "always",
        settle_s=0.0,
        timeout_s=_PATIENCE_S,
    )
    signalling = _Signalling(judge)
    moved, done = threading.Event(), threading.Event()
    replies: queue.SimpleQueue[Report] = queue.SimpleQueue()

    def publish() -> None:
        for copy in itertools.cycle(copies):
            for view in copy:
                frame = view.end if moved.is_set() and view.end is not None else view.start
                live.add_frame(view.name, Encoded.of(frame))
            if done.wait(_FRAME_S):
                return

    with LiveVerifier(settings, signalling) as live:
        cameras = threading.Thread(target=publish, daemon=True)
        cameras.start()
        try:
            time.sleep(3 * _FRAME_S)
            live.started(Request("bench", question.subtask, question.task))
            signalling.prepared.wait(_PATIENCE_S)
            moved.set()
            time.sleep(still_s or _FRAME_S)
            at_finish()
            began = time.perf_counter()
            live.verify("bench", replies.put)
            verdict = replies.get(timeout=2 * _PATIENCE_S).verdict
            seconds = time.perf_counter() - began
        finally:
            done.set()
            cameras.join()
    if verdict.outcome is Outcome.UNKNOWN:
        raise SetupError(f"The judge gave no verdict to time. {verdict.reasoning}")
    return seconds


class _Signalling(Wrapper):
    """Says when the start frames are read, and stops at the outcome."""

    def __init__(self, inner: Judge) -> None:
        super().__init__(inner)
        self.prepared = threading.Event()

    def prepare(self, question: Question, stop: Stop) -> None:
        try:
            super().prepare(question, stop)
        finally:
            self.prepared.set()

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        return itertools.islice(super().judge(question, stop), 1)
