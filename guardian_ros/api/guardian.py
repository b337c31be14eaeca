"""Verdicts on subtasks and plans, with retries counted."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from guardian_ros.api.inputs import Frames, Series, by_name, samples_of, views_of
from guardian_ros.api.watching import Signals, Watching
from guardian_ros.core.checks import Clearance, JobVerdict
from guardian_ros.core.feed import STOPS, OnProgress
from guardian_ros.core.question import Question, check_text
from guardian_ros.core.request import Request
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import Signal
from guardian_ros.core.verdict import Verdict
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import load_judge
from guardian_ros.verifier.checks import JobCheck, StepCheck
from guardian_ros.verifier.given import GivenVerifier


class Guardian:
    """Judges subtasks and plans, and counts retries, as the node does. Threads take turns.

    Args:
        settings: Where to start from.
        judge: A taught judge's folder or name, or a `Judge` of your own.
        options: Settings by name, such as `model="qwen3-vl"`, which override `settings`.

    Raises:
        GuardianError: A setting is wrong, or the model cannot be loaded.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        /,
        *,
        judge: Judge | str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        if isinstance(judge, (str, os.PathLike)):
            options["judge"], judge = os.fspath(judge), None
        given = Settings.from_parameters(options)
        changes = {name: getattr(given, name) for name in options if "." not in name}
        settings = replace(settings or given, **changes)
        self._verifier = GivenVerifier(settings, judge or load_judge(settings))
        for warning in self.judge.warnings:
            logging.getLogger(__name__).warning("%s", warning)
        self._moved: set[str] = set()

    @property
    def judge(self) -> Judge:
        return self._verifier.judge

    @property
    def settings(self) -> Settings:
        return self._verifier.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._verifier.settings = settings

    def verify(
        self,
        subtask: str,
        start: Frames = (),
        end: Frames = (),
        *,
        signals: Mapping[str, Series] | None = None,
        task: str = "",
        episode_id: str = "",
    ) -> Verdict:
        """Did `subtask` work, given each view before and after it, and each signal during it?

        A repeat of a step that just failed in this episode is its retry, and is judged against
        the first try's start.

        Raises:
            InputError: The text or the frames are unusable. A model's failure is UNKNOWN instead.
        """
        felt = tuple(self._signal(name, series) for name, series in (signals or {}).items())
        blind = felt and not any(by_name(self.settings, f) for f in (start, end) if f is not None)
        views = () if blind else views_of(self.settings, start, () if end is None else end)
        return self.ask(Question(task, subtask, views, signals=felt), episode_id)

    def watch(
        self,
        subtask: str,
        start: Frames,
        *,
        signals: Signals | None = None,
        task: str = "",
        episode_id: str = "",
        stop_on: Collection[str] = STOPS,
        on_progress: OnProgress | None = None,
    ) -> Watching:
        """Follow an attempt that begins now, at 0 s, with these frames and readings.

        Args:
            stop_on: `done` and the warnings that are to end a wait.
            on_progress: Called with each look's result, on a thread of its own.

        Raises:
            InputError: The text, the frames or the signals are unusable.
        """
        begun = Question(task, subtask, views_of(self.settings, start))
        verify = partial(self.verify, subtask, task=task, episode_id=episode_id)
        watching = Watching(self._verifier, begun, signals, episode_id, verify)
        watching.stop_on = stop_on
        if on_progress:
            watching.listen(on_progress)
        return watching

    def verify_plan(
        self, task: str, plan: Sequence[str], scene: Frames = (), *, episode_id: str = ""
    ) -> Verdict:
        """Would `plan`, in phrases or 3D-LOTUS++ calls, do `task`?"""
        steps = (plan,) if isinstance(plan, str) else tuple(plan)
        return self.ask(
            Question(task, views=views_of(self.settings, scene), plan=steps), episode_id
        )

    def check(self, subtask: str, scene: Frames = (), *, task: str = "") -> Clearance:
        """Before the robot moves: is the step untaught, its place taken, or its work done?"""
        check_text(task, subtask)
        return self._verifier.check(StepCheck(subtask, task), views_of(self.settings, scene))

    def verify_job(
        self, episode_id: str, scene: Frames, *, subtasks: Sequence[str] = ()
    ) -> JobVerdict:
        """Does `scene` still show the result of each step that passed, or of each of `subtasks`?"""
        steps = (subtasks,) if isinstance(subtasks, str) else tuple(subtasks)
        check = JobCheck(str(episode_id), steps)
        return self._verifier.check(check, views_of(self.settings, scene))

    def ask(self, question: Question, episode_id: str = "") -> Verdict:
        """The verdict on a question that is built already."""
        about = (question.subtask, question.task, str(episode_id), question.plan, question.kind)
        return self._verifier.verify(Request("", *about), question)

    def _signal(self, name: str, series: Series) -> Signal:
        samples = samples_of(name, series)
        if np.nan_to_num(np.ptp(samples.values, axis=0)).any():
            self._moved.add(name)
        return Signal(name, lambda: samples, name in self._moved)

    def close(self) -> None:
        self._verifier.turns.close(self.settings.timeout_s)
        self.judge.close()

    def __deepcopy__(self, _: object) -> "Guardian":
        """A loaded model is shared, as when Gymnasium copies a wrapper's arguments."""
        return self

    def __enter__(self) -> "Guardian":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
