"""Turns what each camera shows of a placing into a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from scipy.special import expit

from guardian_ros.core.errors import Undecided
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import (
    FAILURE_KINDS,
    Fault,
    Judgement,
    Outcome,
    Reference,
    Region,
    undecided,
)
from guardian_ros.judges.goal.places.fixture import Pair
from guardian_ros.judges.goal.places.inspection import Inspection
from guardian_ros.judges.goal.places.layout import Layout, Placing
from guardian_ros.judges.goal.places.reading import EMPTY, SEATED, Found

_STEEPNESS = 5.0
_MOST_DEVIATION = 6.0
_LOOKS_BACK = 12
_MENDABLE = ("nothing_placed", "dropped")
_WORDS = {
    SEATED: "The part is seated in its place",
    "nothing_placed": "Nothing was placed: the place is still empty",
    "dropped": "The place is still empty, and a part lies outside it",
    "wrong_part": "Another part is in the place",
    "wrong_place": "The part went to another place",
    "not_seated": "What is in the place does not sit as the demonstrations' parts do",
    "disturbed": "Something that must stay as it is has changed",
    "like_failure": "The part ends as in a recorded failure",
    Fault.COVERED: "Something hides the place. Move it away, and look again",
    Fault.ALREADY_DONE: "The part was in its place before the step began",
    Fault.PLACE_TAKEN: "Something else was in the place before the step began",
    Fault.UNFAMILIAR: "The scene has changed: the place is not in view, or not in its colours. "
    "Restore it, or add successes from the new scene",
}


class Placement:
    """One instruction of a task, which its parameters' `values` choose.

    Args:
        folder: The task's, which holds the examples' pictures.
    """

    def __init__(self, placing: Placing, values: Mapping[str, str], folder: Path) -> None:
        self._place, self._part = placing.keys(values)
        self._folder = folder
        self.layouts = [
            own for own in placing.layouts if self._place in own.places and self._part in own.parts
        ]
        if not self.layouts:
            known = any(self._place in own.places for own in placing.layouts)
            self._lacking = f"part '{self._part}'" if known else f"place '{self._place}'"

    def judge(self, views: Sequence[View]) -> Judgement:
        """Where the place is covered, an earlier frame may show the result."""
        found = []
        for layout in self.layouts:
            view = views[layout.view]
            if (end := view.end) is None:
                raise Undecided(Fault.BAD_REQUEST, "A subtask needs a start and an end frame.")
            start = layout.fixture.see(view.start)
            last = self.of_pair(layout, layout.fixture.pair(start, end), view.name)
            between = range(len(view.frames) - 2, 0, -1) if last.fault == Fault.COVERED else ()
            for index in between[:_LOOKS_BACK]:
                pair = layout.fixture.pair(start, view.frames[index].read())
                earlier = self.of_pair(layout, pair, view.name)
                if earlier.passed or (
                    earlier.failure_kind == "wrong_part" and earlier.seen_instead
                ):
                    ago_s = view.frames[-1].time_s - view.frames[index].time_s
                    why = f"The place is hidden at the end, and was seen {ago_s:.1f} s earlier."
                    last = replace(earlier, reasoning=f"{earlier.reasoning} {why}")
                if earlier.fault != Fault.COVERED:  # An empty place may have been filled since.
                    break
            found.append(last)
        return self.worst(found)

    def before(self, views: Sequence[View]) -> Judgement | None:
        found = []
        for layout in self.layouts:
            view = views[layout.view]
            pair = layout.fixture.pair(layout.fixture.see(view.start))
            there = Inspection(layout, pair, self._place, self._part).state()
            if there.what == EMPTY:
                return None
            if there.what != Fault.COVERED:
                faults = {SEATED: Fault.ALREADY_DONE, Fault.UNFAMILIAR: Fault.UNFAMILIAR}
                there = replace(there, what=faults.get(there.what, Fault.PLACE_TAKEN))
                found.append(self._said(there, pair, view.name))
        return self.worst(found) if found or not self.layouts else None

    def still_holds(self, views: Sequence[View]) -> Judgement:
        found = []
        for layout in self.layouts:
            view = views[layout.view]
            pair = layout.fixture.pair(layout.fixture.see(view.start), view.end)
            inspection = Inspection(layout, pair, self._place, self._part)
            there = inspection.state()
            if there.what == EMPTY:
                there = replace(there, what="disturbed")
            elif there.what == "not_seated" and inspection.is_unchanged():
                there = replace(there, what=SEATED, deviation=0.0)  # It passed, and has not moved.
            found.append(self._said(there, pair, view.name))
        return self.worst(found)

    def of_pair(self, layout: Layout, pair: Pair, view: str) -> Judgement:
        return self._said(Inspection(layout, pair, self._place, self._part).verdict(), pair, view)

    def worst(self, found: Sequence[Judgement]) -> Judgement:
        """Of the cameras' verdicts. One that cannot see leaves it to the others."""
        if not self.layouts:
            why = f"The {self._lacking} was never taught. Add five demonstrations with it."
            return untaught(why)
        blind = (Fault.COVERED, Fault.UNFAMILIAR)
        return min(found, key=lambda f: (f.outcome is not Outcome.FAIL, f.fault in blind, f.passed))

    def _said(self, found: Found, pair: Pair, view: str) -> Judgement:
        region = pair.region(view, found.mask, found.what.replace("_", " "))
        which = f" ({found.instead})" if found.instead else ""
        why = f"{_WORDS[found.what]}{which}."
        details = {name: f"{figure:.3f}" for name, figure in found.figures.items()}
        said = Judgement(
            outcome=Outcome.UNKNOWN,
            reasoning=why,
            evidence=(region,),
            seen_instead="" if found.what == "disturbed" else found.instead,
            details=details,
        )
        if found.what not in (SEATED, "like_failure", *FAILURE_KINDS):
            return replace(said, fault=found.what)
        why += f" See the {region.place} of the {view} view."
        if found.hidden:
            why += " An arm or a hand hides some of what is around it, and that was not checked."
        details["deviation"] = f"{found.deviation:.3f}"
        p_success = float(expit(_STEEPNESS * (1 - min(found.deviation, _MOST_DEVIATION))))
        said = replace(said, reasoning=why, p_success=p_success)
        if look := found.look:
            box = Region(view, *look.box, label="demonstrated")  # type: ignore[misc,arg-type]
            said = replace(
                said, reference=Reference(look.id, str(self._folder / look.picture), box)
            )
        if found.what == SEATED:
            return replace(said, outcome=Outcome.PASS)
        if found.what in FAILURE_KINDS:
            details["kind"] = found.what
        if found.what not in _MENDABLE or "on_fixture" in found.figures:
            details["damage"] = "1"
        category = found.category or FAILURE_KINDS.get(found.what, FAILURE_KINDS["not_seated"])
        return replace(said, outcome=Outcome.FAIL, category=category)


def untaught(why: str, judge: str = "") -> Judgement:
    """The verdict on an instruction that was never taught. Looking again cannot change it."""
    return replace(undecided(Fault.UNFAMILIAR, why, judge), details={"untaught": "1"})
