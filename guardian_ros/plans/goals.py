"""What each wording of a task should achieve, learned from right plans."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

from guardian_ros.plans.rules import Breach
from guardian_ros.plans.steps import GRASP, MOVE, PUSH_DOWN, PUSH_FORWARD, RELEASE, ROTATE, Plan

LEAST_PLANS: Final = 3
"""A wording is learned from this many different tasks."""

_PUT, _TURN, _PRESS = "put", "turn", "press"
_IN_ORDER: Final = {"then", "before", "after", "first", "finally"}


class Effect(NamedTuple):
    """Something that a plan leaves done. Only a `put` has a place."""

    verb: str
    thing: str
    place: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.thing}" + (f" at {self.place}" if self.place else "")


@dataclass(frozen=True)
class Goals:
    """Attributes:
    wordings: Tasks with `{0}`, `{1}` and so on for names, and their effects in the same terms.
    words: Those that names are made of.
    """

    wordings: dict[str, list[Effect]]
    words: list[str]

    @classmethod
    def learn(cls, right: Sequence[tuple[str, Plan]]) -> Goals:
        """From tasks and their right plans. A wording whose plans disagree is left out."""
        seen = collections.defaultdict(list)
        words: set[str] = set()
        for task, plan in right:
            effects = list(_lasting(_effects(plan)))
            wording, slots = _with_slots(task, effects)
            words.update(word for name in slots for word in name.split())
            named = (e for e in effects if e.thing in slots)
            goal = [Effect(e.verb, slots[e.thing], slots.get(e.place, e.place)) for e in named]
            seen[wording].append((task, plan, goal))
        wordings = {}
        for wording, cases in seen.items():
            goal = max((goal for _, _, goal in cases), key=len)
            alone = cls({wording: goal}, sorted(words))
            enough = goal and len({task for task, _, _ in cases}) >= LEAST_PLANS
            if enough and not any(alone.breaches(plan, task) for task, plan, _ in cases):
                wordings[wording] = goal
        return cls(dict(sorted(wordings.items())), sorted(words))

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Goals:
        wordings = {text: [Effect(*e) for e in goal] for text, goal in fields["wordings"].items()}
        return cls(wordings, fields["words"])

    def of(self, task: str) -> list[Effect]:
        """What `task` should achieve; empty if its wording was never taught."""
        for wording in sorted(self.wordings, key=lambda wording: -wording.count("{")):
            if (names := self._names(wording.split(), _plain(task).split(), {})) is not None:
                goal = self.wordings[wording]
                return [Effect(*(names.get(part, part) for part in effect)) for effect in goal]
        return []

    def breaches(self, plan: Plan, task: str) -> list[Breach]:
        """Where the plan works against its task. What it merely omits may be done already."""
        goal, effects = self.of(task), _effects(plan)
        if not goal or not effects:
            return []
        lasting = _lasting(effects)
        found = list(_contrary(lasting, goal, effects))
        if not found and _IN_ORDER & {*_plain(task).split()}:
            found = list(_disordered(lasting, goal))
        return found

    def _names(
        self, wording: list[str], words: list[str], names: dict[str, str]
    ) -> dict[str, str] | None:
        """Each slot's name, if `words` has this wording."""
        while wording and words and wording[0] == words[0]:
            wording, words = wording[1:], words[1:]
        if not wording or not wording[0].startswith("{"):
            return None if wording or words else names
        known = list(itertools.takewhile(self.words.__contains__, words[:4]))
        for count in range(len(known), 0, -1):
            name = " ".join(known[:count])
            if names.get(wording[0], name) == name and (
                found := self._names(wording[1:], words[count:], names | {wording[0]: name})
            ):
                return found
        return None


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def _effects(plan: Plan) -> list[tuple[int, Effect]]:
    """Each with its step's index. There are none if a step is in words that we cannot follow."""
    held, found = _plain(plan.holding), []
    for index, step in enumerate(plan.steps):
        thing, place = _plain(step.object), _plain(step.target)
        if step.action in (GRASP, RELEASE):
            held = thing
        elif step.action in (MOVE, PUSH_FORWARD):
            found.append((index, Effect(_PUT, thing or held, place)))
        elif step.action in (ROTATE, PUSH_DOWN):
            found.append((index, Effect(_PRESS if thing else _TURN, thing or held)))
        else:
            return []
    return found


def _lasting(effects: Iterable[tuple[int, Effect]]) -> dict[Effect, int]:
    """The last of each verb on each thing, in order, with its step's index."""
    last = {effect[:2]: (index, effect) for index, effect in effects}
    return {effect: index for index, effect in sorted(last.values())}


def _with_slots(task: str, effects: Sequence[Effect]) -> tuple[str, dict[str, str]]:
    """The task's wording, and the slot of each name that both it and the plan use."""
    names = sorted({name for e in effects for name in e[1:] if name}, key=len, reverse=True)
    slots: dict[str, str] = {}
    pattern = rf"\b(?:{'|'.join(names) or '(?!)'})\b"
    wording = re.sub(pattern, lambda m: slots.setdefault(m[0], f"{{{len(slots)}}}"), _plain(task))
    return wording, slots


def _alike(name: str, other: str) -> bool:
    """Whether one may be a vaguer name for the other."""
    return {*name.split()} <= {*other.split()} or {*other.split()} <= {*name.split()}


def _contrary(
    lasting: dict[Effect, int], goal: Sequence[Effect], every: Sequence[tuple[int, Effect]]
) -> Iterator[Breach]:
    for effect, index in lasting.items():
        same_verb = [wanted for wanted in goal if wanted.verb == effect.verb]
        own = [wanted for wanted in same_verb if _alike(wanted.thing, effect.thing)]
        if own and not any(_alike(wanted.place, effect.place) for wanted in own):
            undone = any(earlier in own for _, earlier in every)
            category = "contradictory_subtasks" if undone else "wrong_state_or_placement"
            yield index, category, f"would {effect}, but the task is to {own[0]}."
        elif not own and (rivals := [w for w in same_verb if w.place == effect.place]):
            wanted = next((rival for rival in rivals if rival not in lasting), rivals[0])
            yield index, "wrong_object", f"would {effect}, but the task is to {wanted}."
    omitted = {(wanted.verb, wanted.place): wanted for wanted in goal if wanted not in lasting}
    for index, effect in every:
        wanted = omitted.get((effect.verb, effect.place), effect)
        if index not in lasting.values() and not _alike(wanted.thing, effect.thing):
            yield index, "wrong_object", f"would {effect}, but the task is to {wanted}."


def _disordered(lasting: dict[Effect, int], goal: Sequence[Effect]) -> Iterator[Breach]:
    """Once a plan has begun an ordered goal, the rest of it must follow."""
    for first, second in itertools.pairwise(goal):
        if first not in lasting:
            continue
        if second in lasting and lasting[second] < lasting[first]:
            problem = f"would {second}, but the task is to {first} first."
            yield lasting[second], "wrong_order", problem
        elif not any(e.verb == second.verb and _alike(e.thing, second.thing) for e in lasting):
            yield lasting[first], "missing_subtask", f"is not followed by a step to {second}."
