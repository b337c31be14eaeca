"""What one camera shows of an attempt: what is in the place, and what else has changed."""

from dataclasses import replace

from guardian_ros.core.verdict import Fault
from guardian_ros.judges.goal.places.changes import noticed
from guardian_ros.judges.goal.places.fixture import Pair, is_found
from guardian_ros.judges.goal.places.layout import Layout
from guardian_ros.judges.goal.places.pictures import Array
from guardian_ros.judges.goal.places.reading import (
    EMPTY,
    FILLED,
    SEATED,
    SOMETHING,
    Found,
    identified,
    is_empty,
    labelled,
)
from guardian_ros.judges.goal.places.surroundings import Surroundings

_LEAST_SHOWN = 0.6


class Inspection:
    """Of `pair`, for the step that puts `part` in `place`."""

    def __init__(self, layout: Layout, pair: Pair, place: str, part: str) -> None:
        self._layout, self._pair, self._place, self._part = layout, pair, place, part
        self._here, self._least = layout.mask_of(place), layout.areas[0]
        self._around = Surroundings(layout, pair, place)

    def verdict(self) -> Found:
        if (unseen := self._unseen()) is not None:
            return unseen
        if (
            self._around.strengths[self._here] > self._layout.strong
        ).sum() < SOMETHING * self._least:
            found = self._untouched(self._state(self._pair.end))
        else:
            found = self._touched()
        return labelled(self._layout, self._pair, self._place, self._part, found)

    def state(self) -> Found:
        """What the end shows in the place, whatever the start did."""
        if (unseen := self._unseen()) is not None:
            return unseen
        return self._state(self._pair.end)

    def is_unchanged(self) -> bool:
        changed = noticed(self._around.strengths)[self._here].sum()
        return self._unseen() is None and bool(changed < SOMETHING / 4 * self._least)

    def _unseen(self) -> Found | None:
        if is_found(self._pair) and self._pair.shown[self._here].mean() > _LEAST_SHOWN:
            return None
        return Found(Fault.UNFAMILIAR, self._here)

    def _untouched(self, there: Found) -> Found:
        if there.what == Fault.COVERED:
            return there
        elsewhere = self._around.elsewhere(placed=False)
        if there.what == EMPTY:
            return elsewhere or Found("nothing_placed", self._here)
        if elsewhere and elsewhere.what != "dropped":
            return elsewhere
        return replace(
            there, what=Fault.ALREADY_DONE if there.what == SEATED else Fault.PLACE_TAKEN
        )

    def _touched(self) -> Found:
        layout, place, pair = self._layout, self._place, self._pair
        found = identified(layout, layout.change_at(place, pair), self._part)
        if found.what != SEATED:
            if is_empty(self._layout, layout.state_at(place, pair.end), SOMETHING):
                if self._state(pair.start).what in (SEATED, "wrong_part"):
                    return Found("disturbed", self._here)
                return self._around.elsewhere(placed=False) or Found("nothing_placed", self._here)
            return Found(Fault.COVERED, self._here) if self._around.is_covered() else found
        if elsewhere := self._around.elsewhere(placed=True, own=found.mask):
            return elsewhere
        before = self._state(pair.start)
        if before.what == SEATED:
            return replace(before, what=Fault.ALREADY_DONE)
        if before.instead:
            return Found("disturbed", self._here)
        hidden = (self._around.intruders & layout.holder).sum() > FILLED * self._least
        return replace(found, hidden=bool(hidden))

    def _state(self, picture: Array) -> Found:
        close = self._layout.state_at(self._place, picture)
        if is_empty(self._layout, close, SOMETHING):
            return Found(EMPTY, self._here)
        found = identified(self._layout, close, self._part)
        if found.what == SEATED or found.instead:
            return found
        if self._around.is_covered(picture):
            return Found(Fault.COVERED, self._here)
        return Found(EMPTY, self._here) if is_empty(self._layout, close, FILLED) else found
