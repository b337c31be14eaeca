"""Another program that runs the same model, behind a server, given the same work as ours."""

import json
import time
from dataclasses import replace
from typing import Any

import numpy as np

from guardian_ros.core.errors import InputError, SetupError, Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import deadline
from guardian_ros.judges.vlm.prompt import jinja_prompt
from guardian_ros.runtimes.base import Runtime, Turn
from guardian_ros.runtimes.load import load_runtime

_PATIENCE_S = 600.0
_REPLY_TOKENS = 2  # Ours reads the answer and at least one more.
_EQUAL = 0.1  # Programs wrap an image in slightly different tokens.


class Peer:
    """Like ours, it may read the start frames beforehand, and is timed on the end frames alone.

    Its token counts show whether the work was equal: a server that cuts an image into more tiles,
    or that reads the start frames again, does more.

    Args:
        ours: The runtime that it is compared with.
    """

    def __init__(self, url: str, settings: Settings, ours: Runtime | None) -> None:
        if ours is None or settings.prompt.lower() not in ("auto", "default"):
            raise InputError(
                "--peer compares a model on the default prompt. Unset judge and prompt."
            )
        self._ours = ours
        fields = json.dumps({"max_tokens": _REPLY_TOKENS})
        served = Settings(server_url=url, check_server=False, server_fields=fields)
        self._server = load_runtime(served)
        self._seconds: list[float] = []
        self._theirs: list[int] = []
        self._our_tokens: list[int] = []

    def measure(self, question: Question) -> None:
        [turn], _ = jinja_prompt("default", question.kind).chat(question)
        starts = len(question.views)
        first_end = [n for n, part in enumerate(turn.parts) if not isinstance(part, str)][starts]
        self._ask(replace(turn, parts=turn.parts[:first_end]))
        before, began = self._tokens_read(), time.perf_counter()
        self._ask(turn)
        self._seconds.append(time.perf_counter() - began)
        self._theirs.append(self._tokens_read() - before)
        if counted := self._ours.count_tokens([turn], starts):
            self._our_tokens.append(counted[0] - counted[1])

    def finish(self, our_s: float) -> dict[str, Any]:
        """Hang up, and give the figures. `equal_work` is None if either side counts no tokens."""
        self._server.close()
        median = float(np.median(self._seconds))
        theirs, ours = (int(np.median(n or [0])) for n in (self._theirs, self._our_tokens))
        equal = abs(theirs - ours) <= _EQUAL * ours if theirs and ours else None
        counts = f"it read {theirs} tokens after the end, and ours {ours}."
        return {
            "name": f"{self._server.model} on {self._server.engine}",
            "s": round(median, 4),
            "p95_s": round(float(np.percentile(self._seconds, 95)), 4),
            "speedup": round(median / our_s, 2),
            "tokens": theirs,
            "our_tokens": ours,
            "equal_work": equal,
            "work": {
                True: f"The work was equal: {counts}",
                False: f"The work was NOT equal, so the ratio is unfair: {counts}",
                None: "Tokens were not counted, so the work may not have been equal.",
            }[equal],
        }

    def _ask(self, turn: Turn) -> None:
        try:
            with deadline(_PATIENCE_S) as stop:
                list(self._server.generate([turn], _REPLY_TOKENS, stop))
        except Undecided as error:
            raise SetupError(f"The peer gave no reply to measure. {error}") from error

    def _tokens_read(self) -> int:
        used = self._server.tokens_used()
        return used.get("input", 0) - used.get("cached", 0)
