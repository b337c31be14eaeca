"""Evidence cropping: show a judge only the part of each fixed camera that decides the outcome.

A view's start and end share one box, cut from the camera's own pixels with no resampling.
"""

import dataclasses
import re
import threading
from collections.abc import Iterator, Mapping
from typing import Final

import numpy as np

from guardian_ros.core.errors import InputError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import MAX_VIEWS, Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Judgement, Region
from guardian_ros.judges.base import Judge, Wrapper
from guardian_ros.judges.vlm.prompt import as_text
from guardian_ros.runtimes.base import Runtime, Turn, reply_of, text_of
from guardian_ros.sensing.change import change_of

# A box that is found, unlike one that is configured, gets room for what surrounds it.
_MARGIN: Final = 0.1
_LEAST_SIDE: Final = 1 / 3
_MOST_AREA: Final = 0.8  # Past this, a crop gains too little to be worth what it may cut off.

_ASK: Final = (
    "A robot is about to do this: {subtask}\n"
    "Give one box around the objects involved and the place where they should end up. "
    "Reply only with [left, top, right, bottom], each from 0 to 1000."
)
_BOX = re.compile(r"[\[(]\s*" + r"[\s,()\[\]]+".join([r"(\d+(?:\.\d+)?)"] * 4) + r"\s*[\])]")
_BOX_TOKENS: Final = 64


class CropJudge(Wrapper):
    """Crops as `settings.crop` says. Moving cameras, plans and views with no box stay whole.

    Raises:
        InputError: Regions are asked for, and no fixed camera has one.
    """

    def __init__(self, inner: Judge, settings: Settings, runtime: Runtime) -> None:
        super().__init__(inner)
        self._mode = settings.crop
        self._runtime = runtime
        self._regions = {c.name: c.region for c in settings.cameras if c.region and not c.moving}
        if self._mode == "region" and not self._regions:
            raise InputError(
                "'crop' is 'region', but no fixed camera has one. "
                "Set camera.<name>.region to [left, top, right, bottom]."
            )
        self._asked: list[tuple[str, Pixels, Region | None]] = []
        self._lock = threading.Lock()
        self.name = f"{inner.name}, cropped by {self._mode}"
        rule = self._regions if self._mode == "region" else (_MARGIN, _LEAST_SIDE, _MOST_AREA, _ASK)
        self.fingerprint = f"{inner.fingerprint} crop {self._mode} {rule}"

    def prepare(self, question: Question, stop: Stop) -> None:
        # A change is not known yet, so that mode prepares whole frames: it serves views left whole.
        self.inner.prepare(self._cropped(question, stop)[0], stop)

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        cropped, boxes = self._cropped(question, stop)
        details = {} if question.plan else {"crop": _describe(question, boxes)}
        for judgement in self.inner.judge(cropped, stop):
            measured = any(part.view in boxes for part in judgement.evidence)
            note = " This describes the crop." if measured else ""
            yield dataclasses.replace(
                judgement,
                reasoning=judgement.reasoning + note,
                judge=f"{judgement.judge or self.inner.name}, cropped by {self._mode}",
                evidence=tuple(_uncropped(part, boxes) for part in judgement.evidence),
                details={**judgement.details, **details},
            )

    def _cropped(self, question: Question, stop: Stop) -> tuple[Question, dict[str, Region]]:
        boxes, views = {}, []
        for view in question.views:
            box = None if view.moving or question.plan else self._box(view, question.subtask, stop)
            if box is not None:
                boxes[view.name] = box
                end = None if view.end is None else _cut(view.end, box)
                view = View(view.name, _cut(view.start, box), end, view.moving)
            views.append(view)
        return dataclasses.replace(question, views=tuple(views)), boxes

    def _box(self, view: View, subtask: str, stop: Stop) -> Region | None:
        if self._mode == "region":
            if view.name not in self._regions:
                return None
            left, top, right, bottom = self._regions[view.name]
            return Region(view.name, left, top, right, bottom)
        if self._mode == "model":
            return _widened(self._ask(view, subtask, stop))
        change = None if view.end is None else change_of(view.name, view.start, view.end)
        return _widened(change.region if change else None)

    def _ask(self, view: View, subtask: str, stop: Stop) -> Region | None:
        """The model's box. It sees only the start frame, so it can answer while the robot moves."""
        with self._lock:
            for asked, frame, box in self._asked:
                if asked == subtask and np.array_equal(frame, view.start):
                    return box
        chat = [Turn("user", (view.start, _ASK.format(subtask=as_text(subtask))))]
        reply = reply_of(self._runtime, chat, _BOX_TOKENS, stop, lambda t: _BOX.search(text_of(t)))
        box = _read_box(view.name, text_of(reply))
        with self._lock:
            self._asked = [*self._asked[-2 * MAX_VIEWS :], (subtask, view.start, box)]
        return box


def _read_box(view: str, reply: str) -> Region | None:
    if (match := _BOX.search(reply)) is None:
        return None
    numbers = [float(number) for number in match.groups()]
    scale = 1 if max(numbers) <= 1 else 1000  # Some models answer in fractions, whatever is asked.
    left, top, right, bottom = (number / scale for number in numbers)
    fits = left < right <= 1 and top < bottom <= 1
    return Region(view, left, top, right, bottom) if fits else None


def _widened(box: Region | None) -> Region | None:
    if box is None:
        return None
    left, right = _widened_span(box.left, box.right)
    top, bottom = _widened_span(box.top, box.bottom)
    small = (right - left) * (bottom - top) <= _MOST_AREA
    return Region(box.view, left, top, right, bottom) if small else None


def _widened_span(low: float, high: float) -> tuple[float, float]:
    size = min(1.0, max(high - low + 2 * _MARGIN, _LEAST_SIDE))
    start = min(max((low + high - size) / 2, 0.0), 1 - size)
    return start, start + size


def _cut(frame: Pixels, box: Region) -> Pixels:
    def span(low: float, high: float, size: int) -> slice:
        first = min(round(low * size), size - 1)
        return slice(first, max(round(high * size), first + 1))

    height, width = frame.shape[:2]
    rows, columns = span(box.top, box.bottom, height), span(box.left, box.right, width)
    return np.ascontiguousarray(frame[rows, columns])


def _uncropped(part: Region, boxes: Mapping[str, Region]) -> Region:
    if (box := boxes.get(part.view)) is None:
        return part
    width, height = box.right - box.left, box.bottom - box.top
    return dataclasses.replace(
        part,
        left=box.left + part.left * width,
        top=box.top + part.top * height,
        right=box.left + part.right * width,
        bottom=box.top + part.bottom * height,
    )


def _describe(question: Question, boxes: Mapping[str, Region]) -> str:
    return "; ".join(
        f"{view.name}: {box.left:.2f} {box.top:.2f} {box.right:.2f} {box.bottom:.2f}"
        if (box := boxes.get(view.name))
        else f"{view.name}: whole"
        for view in question.views
    )
