"""The verifier as a Python object, with no ROS."""

import logging
import os
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from guardian_ros.core.errors import InputError
from guardian_ros.core.pixels import MAX_PIXELS, Pixels
from guardian_ros.core.question import Question
from guardian_ros.core.recovery import Recovery
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import Signal, View
from guardian_ros.core.verdict import Fault, Judgement, Verdict, undecided
from guardian_ros.episodes import read_image
from guardian_ros.episodes.signal_files import read_samples
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.screening import screen

Frame = Pixels | Image.Image | str | os.PathLike[str]
"""An RGB uint8 array of shape (height, width, 3), a Pillow image, or an image file's path."""
Frames = Frame | Sequence[Frame] | Mapping[str, Frame]
"""One view, several in order, or several by name."""
Series = tuple[ArrayLike, ArrayLike | Mapping[str, ArrayLike]] | str | os.PathLike[str]
"""Seconds and their values, which may be columns by name; or the path of a CSV file."""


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
        self.settings = replace(settings or given, **changes)
        self.judge = judge or load_judge(self.settings)
        for warning in self.judge.warnings:
            logging.getLogger(__name__).warning("%s", warning)
        self._moved: set[str] = set()
        self._recovery = Recovery(self.settings)
        self._judging, self._counting = threading.Lock(), threading.Lock()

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

        Raises:
            InputError: The text or the frames are unusable. A model's failure is UNKNOWN instead.
        """
        felt = tuple(self._signal(name, series) for name, series in (signals or {}).items())
        blind = felt and not any(_by_name(self.settings, f) for f in (start, end) if f is not None)
        views = () if blind else views_of(self.settings, start, () if end is None else end)
        return self.ask(Question(task, subtask, views, signals=felt), episode_id)

    def verify_plan(
        self, task: str, plan: Sequence[str], scene: Frames = (), *, episode_id: str = ""
    ) -> Verdict:
        """Would `plan`, in phrases or 3D-LOTUS++ calls, do `task`?"""
        steps = (plan,) if isinstance(plan, str) else tuple(plan)
        return self.ask(
            Question(task, views=views_of(self.settings, scene), plan=steps), episode_id
        )

    def ask(self, question: Question, episode_id: str = "") -> Verdict:
        """The verdict on a question that is built already."""
        began = time.monotonic()
        question, judgement = screen(question, self.settings, self.judge)
        if judgement is None:
            judgement = self._decide(question, began + self.settings.timeout_s)
        with self._counting:
            advised = self._recovery.advise(judgement, episode_id, question.subtask, question.kind)
        return Verdict.of(
            judgement,
            **vars(advised),
            kind=question.kind,
            episode_id=episode_id,
            task=question.task,
            subtask=question.subtask,
            latency_s=time.monotonic() - began,
            views=tuple(view.name for view in question.views),
        )

    def _signal(self, name: str, series: Series) -> Signal:
        if isinstance(series, (str, os.PathLike)):
            samples = read_samples(Path(series))
        elif isinstance(series, tuple) and len(series) == 2:
            samples = Signal.of(name, *series).read()
        else:
            raise InputError(f"Signal '{name}' must be (seconds, values), or a CSV file's path.")
        if np.nan_to_num(np.ptp(samples.values, axis=0)).any():
            self._moved.add(name)
        return Signal(name, lambda: samples, name in self._moved)

    def _decide(self, question: Question, deadline: float) -> Judgement:
        if not self._judging.acquire(timeout=max(0.0, deadline - time.monotonic())):
            waited = f"No answer in {self.settings.timeout_s:g} s. The judge was busy."
            return undecided(Fault.TIMEOUT, waited, self.judge.name)
        try:
            return self.judge.decide(question, max(0.0, round(deadline - time.monotonic(), 2)))
        finally:
            self._judging.release()

    def close(self) -> None:
        self.judge.close()

    def __enter__(self) -> "Guardian":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def views_of(settings: Settings, start: Frames, end: Frames | None = None) -> tuple[View, ...]:
    """Views, named by the mapping's keys, else as the settings' cameras, else by number."""
    starts = _by_name(settings, start)
    ends = {} if end is None else _by_name(settings, end)
    if end is not None and (not starts or starts.keys() != ends.keys()):
        raise InputError(
            f"Each view needs a start and an end frame, but the starts are {list(starts)} and the "
            f"ends are {list(ends)}."
        )
    moving = {camera.name for camera in settings.cameras if camera.moving}
    return tuple(View(name, starts[name], ends.get(name), name in moving) for name in starts)


def _by_name(settings: Settings, frames: Frames) -> dict[str, Pixels]:
    if isinstance(frames, Mapping):
        return {str(name): _pixels(frame) for name, frame in frames.items()}
    listed = frames if isinstance(frames, Sequence) and not isinstance(frames, str) else [frames]
    names = [camera.name for camera in settings.cameras]
    if len(names) != len(listed):
        names = [f"camera {n}" for n in range(1, len(listed) + 1)]
    return {name: _pixels(frame) for name, frame in zip(names, listed, strict=True)}


def _pixels(frame: Frame) -> Pixels:
    if isinstance(frame, (str, os.PathLike)):
        return read_image(Path(frame))
    array = np.asarray(frame.convert("RGB") if isinstance(frame, Image.Image) else frame)
    if array.dtype != np.uint8 or array.shape[2:] != (3,) or not 0 < array.size <= 3 * MAX_PIXELS:
        raise InputError(
            f"A frame must be RGB uint8 of shape (height, width, 3), with at most {MAX_PIXELS:,} "
            f"pixels, not {array.dtype} of shape {array.shape}."
        )
    return array
