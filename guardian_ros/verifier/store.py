"""Turns judgements into verdicts: counts each once, publishes it, and keeps it."""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable
from typing import Final

from guardian_ros.core.recovery import Recovery
from guardian_ros.core.request import Report, Request
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Judgement, Kind, undecided
from guardian_ros.sensing.stamps import Moment
from guardian_ros.verifier.attempt import Attempt

MAX_KEPT: Final = 1024
"""How many verdicts can be asked for again."""

Key = tuple[Kind, str]


def key_of(request: Request) -> Key:
    return request.kind, request.attempt_id


class VerdictStore:
    """The record of one verifier.

    Args:
        judge: The judge's name, for verdicts that it had no part in.
        publish: Gets every verdict that ends a look or an attempt.
    """

    def __init__(self, settings: Settings, judge: str, publish: Callable[[Report], object]) -> None:
        self._recovery = Recovery(settings)
        self._judge = judge
        self._publish = publish
        self._kept: OrderedDict[Key, tuple[Request | None, Report]] = OrderedDict()

    def interim(
        self, attempt: Attempt, judgement: Judgement, now: Moment, *, complete: bool
    ) -> Report:
        """A report for one waiter, which counts nothing."""
        advised = self._recovery.peek(judgement, *_subject(attempt.request))
        return attempt.report(self._signed(judgement), advised, now, complete=complete)

    def conclude(self, attempt: Attempt, judgement: Judgement, now: Moment) -> Report:
        judgement = self._signed(judgement.settled())
        advised = self._recovery.advise(judgement, *_subject(attempt.request))
        report = attempt.report(judgement, advised, now)
        self._publish(report)
        return report

    def refusal(self, request: Request, fault: str, message: str) -> Report:
        """An UNKNOWN report for a request that has no attempt."""
        judgement = undecided(fault, message, self._judge)
        advised = self._recovery.peek(judgement, *_subject(request))
        return Report(request.verdict(judgement, advised))

    def announce(self, request: Request, fault: str, message: str) -> Report:
        """Publish a refusal, since an event has no other reply."""
        report = self.refusal(request, fault, message)
        self._publish(report)
        return report

    def keep(self, report: Report, request: Request | None = None) -> None:
        key = (report.verdict.kind, report.verdict.attempt_id)
        self.forget(key)
        self._kept[key] = (request, report.bare())
        if len(self._kept) > MAX_KEPT:
            self._kept.popitem(last=False)

    def kept(self, key: Key, request: Request | None = None) -> Report | None:
        """The kept report for `key`; with `request`, only if it answered that very request."""
        asked, report = self._kept.get(key, (None, None))
        return report if request is None or asked == request else None

    def forget(self, key: Key) -> None:
        self._kept.pop(key, None)

    def _signed(self, judgement: Judgement) -> Judgement:
        return judgement if judgement.judge else dataclasses.replace(judgement, judge=self._judge)


def _subject(request: Request) -> tuple[str, str, Kind]:
    return request.episode_id, request.subtask, request.kind
