"""A bounded, even sample of the verdicts that deserve a look, with small copies of their frames."""

import base64
import collections
import io
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from PIL import Image, ImageDraw

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import Question
from guardian_ros.core.verdict import Judgement, Outcome, Region
from guardian_ros.episodes.images import reference_picture
from guardian_ros.episodes.labels import Labels
from guardian_ros.episodes.rows import Row

KINDS: Final = ("False pass", "False fail", "Unknown", "Unlabelled fail", "Unlabelled pass")
PER_KIND: Final = 150
_SIDE_PX: Final = 288
_LINE_PX: Final = 2


@dataclass(frozen=True)
class Card:
    """One verdict. `frames` holds a caption and a data URL for each picture."""

    kind: str
    row: Row
    frames: tuple[tuple[str, str], ...]


class Gallery:
    """Keeps a reservoir of each kind. `seen` counts all that were offered.

    Args:
        labels: Those given so far, which a review adds to.
    """

    def __init__(self, labels: Labels | None = None) -> None:
        self.labels = labels.rows() if labels else []
        self.seen: collections.Counter[str] = collections.Counter()
        self._kept: dict[str, list[Card]] = {kind: [] for kind in KINDS}
        self._rng = random.Random(0)

    def offer(self, row: Row, question: Question, judgement: Judgement) -> None:
        if (kind := _kind(row)) is None:
            return
        self.seen[kind] += 1
        kept = self._kept[kind]
        place = len(kept) if len(kept) < PER_KIND else self._rng.randrange(self.seen[kind])
        if place >= PER_KIND:
            return
        kept[place : place + 1] = [Card(kind, row, pictures_of(question, judgement))]

    def cards(self) -> list[Card]:
        """By kind, and within a kind the most confident first."""

        def doubt(card: Card) -> float:
            return 0.0 if card.row["p_success"] is None else -abs(card.row["p_success"] - 0.5)

        return [card for kept in self._kept.values() for card in sorted(kept, key=doubt)]


def _kind(row: Row) -> str | None:
    if row["outcome"] == Outcome.UNKNOWN:
        return "Unknown"
    if row["outcome"] == Outcome.PASS:
        return {False: "False pass", None: "Unlabelled pass", True: None}[row["success"]]
    return {True: "False fail", None: "Unlabelled fail", False: None}[row["success"]]


def pictures_of(question: Question, judgement: Judgement) -> tuple[tuple[str, str], ...]:
    """A caption and a data URL for each frame, and for the examples to compare them with."""
    frames = []
    for view in question.views:
        frames.append((f"{view.name}, start", data_url(view.start)))
        if view.end is not None:
            marks = [region for region in judgement.evidence if region.view == view.name]
            frames.append((f"{view.name}, end", data_url(view.end, marks)))
    for caption, shown in judgement.examples:
        if (picture := reference_picture(shown)) is not None:
            frames.append((f"{shown.region.view}, {caption}", data_url(picture, [shown.region])))
    return tuple(frames)


def data_url(frame: Pixels, marks: Sequence[Region] = ()) -> str:
    """A small JPEG of the frame, for a page."""
    encoded = base64.b64encode(as_jpeg(frame, _SIDE_PX, marks, quality=75))
    return f"data:image/jpeg;base64,{encoded.decode()}"


def as_jpeg(frame: Pixels, side: int, marks: Sequence[Region] = (), quality: int = 85) -> bytes:
    """At most `side` pixels wide and high."""
    image = Image.fromarray(frame)
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    right, bottom = image.width - 1, image.height - 1
    for mark in marks:
        # The line goes round the box, or it would hide a small thing.
        near = max(0, mark.left * right - _LINE_PX), max(0, mark.top * bottom - _LINE_PX)
        far = (
            min(right, mark.right * right + _LINE_PX),
            min(bottom, mark.bottom * bottom + _LINE_PX),
        )
        ImageDraw.Draw(image).rectangle((near, far), outline=(255, 200, 0), width=_LINE_PX)
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()
