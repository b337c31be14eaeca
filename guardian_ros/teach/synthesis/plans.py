"""Guardian's five plan failures, made from plans that were right."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from guardian_ros.core.errors import InputError
from guardian_ros.core.question import MAX_PLAN_CHARS, MAX_PLAN_STEPS
from guardian_ros.core.verdict import PLAN_CATEGORIES
from guardian_ros.episodes import Episode
from guardian_ros.episodes.rows import texts
from guardian_ros.judges.words import words_of
from guardian_ros.plans.reader import read_plan
from guardian_ros.plans.rules import check_plan
from guardian_ros.plans.steps import GRASP, MOVE, PUSH_DOWN, PUSH_FORWARD, RELEASE, Plan
from guardian_ros.teach.synthesis import wording
from guardian_ros.teach.synthesis.subtasks import child_of

_Spoilt = tuple[list[str], str]
"""The new steps, and what is wrong with them."""

_DRAWS = 12


def as_plan(episode: Episode) -> Episode | None:
    """A plan's episode, or the plan that a successful subtask's row carries under `plan`."""
    if episode.plan:
        return episode
    try:
        steps = texts(episode.extra, "plan") if episode.success and episode.task else ()
        extra = {key: value for key, value in episode.extra.items() if key != "plan"}
        changes = {"id": f"{episode.id}-plan", "instruction": episode.task, "reasoning": ""}
        return replace(episode, plan=steps, extra=extra, **changes) if steps else None  # type: ignore[arg-type]
    except InputError:
        return None


def synthesize_plans(episodes: Sequence[Episode], most: int, seed: int = 0) -> list[Episode]:
    """At most `most` failures from each right plan, each of another category."""
    served = {(e.source, str(e.extra.get("parent"))) for e in episodes if e.synthetic}
    right = [(e, plan) for e in episodes if e.success and (plan := _sound(e))]
    steps = [step for _, plan in right for step in plan.steps]
    objects = {name for s in steps for name in (s.object, *wording.things_in(s.phrase)) if name}
    targets = {step.target for step in steps if step.target} | objects
    names = {"wrong_object": sorted(objects), "wrong_state_or_placement": sorted(targets)}
    made = []
    for parent, plan in right:
        if (parent.source, parent.id) in served:
            continue
        rng = random.Random(f"{seed} {parent.source} {parent.id}")
        children = []
        for category in rng.sample(PLAN_CATEGORIES, len(PLAN_CATEGORIES)):
            pool = names.get(category, [])
            others = rng.sample(pool, min(len(pool), _DRAWS))
            found = [pair for pair in _spoil(category, plan, parent, others) if _fits(pair[0])]
            if found:
                lines, why = rng.choice(found)
                holding = [f"# holding: {plan.holding}"] if plan.holding else []
                changes = {"category": category, "reasoning": f"{why} The plan is wrong."}
                children.append(child_of(parent, category, 0, plan=(*holding, *lines), **changes))
        made += children[:most]
    return made


def _sound(episode: Episode) -> Plan | None:
    try:
        plan = read_plan(episode.plan)
    except InputError:
        return None
    return plan if check_plan(plan, episode.instruction).passed else None


def _fits(lines: Sequence[str]) -> bool:
    return 0 < len(lines) < MAX_PLAN_STEPS and len("\n".join(lines)) < MAX_PLAN_CHARS - 200


def _spoil(category: str, plan: Plan, parent: Episode, others: Sequence[str]) -> Iterator[_Spoilt]:
    if category in ("wrong_object", "wrong_state_or_placement"):
        return _renamed(plan, parent.instruction, others, place=category != "wrong_object")
    rules = {"wrong_order": _reordered, "missing_subtask": _dropped}
    return rules.get(category, _contradicted)(plan, parent.instruction)


def _renamed(plan: Plan, task: str, others: Sequence[str], *, place: bool) -> Iterator[_Spoilt]:
    """Only what the task names is replaced, and by what it does not: a tool may be any tool."""
    asked, lines = {*words_of(task)}, [step.text for step in plan.steps]
    for n, step in enumerate(plan.steps):
        things = wording.things_in(step.text)
        known = step.target if place else step.object
        own = known if step.action else next(iter(things[1:][::-1] if place else things), "")
        if not own or own not in step.text or not {*words_of(own)} & asked:
            continue
        for other in others:
            new = {*words_of(other)} - asked
            if new and not wording.may_hold(f"find {other}", f"find {own}"):
                line = step.text.replace(own, other)
                why = f"Step {n + 1} has '{other}', where the task needs '{own}'."
                yield [*lines[:n], line, *lines[n + 1 :]], why


def _reordered(plan: Plan, task: str) -> Iterator[_Spoilt]:
    """Independent steps may come in any order, so only a swap that cannot be run counts."""
    lines = [step.text for step in plan.steps]
    for n, (first, second) in enumerate(itertools.pairwise(plan.steps)):
        swapped = [*lines[:n], lines[n + 1], lines[n], *lines[n + 2 :]]
        said, then = words_of(first.phrase), words_of(second.phrase)
        takes_then_puts = said[:1] in (("pick",), ("grasp",)) and then[:1] == ("put",)
        if _breaks_a_rule(swapped, plan, task) or takes_then_puts:
            yield swapped, f"'{second.phrase}' comes before '{first.phrase}', which it needs."


def _dropped(plan: Plan, task: str) -> Iterator[_Spoilt]:
    """A step is needed if the plan breaks without it, or no other names what the task does."""
    lines, asked = [step.text for step in plan.steps], {*words_of(task)}
    for n, step in enumerate(plan.steps):
        rest = [*lines[:n], *lines[n + 1 :]]
        named = {*words_of(f"{step.object} {step.target} {' '.join(wording.things_in(step.text))}")}
        elsewhere = {*words_of(" ".join(rest))}
        acts = step.action in (MOVE, PUSH_DOWN, PUSH_FORWARD, "")
        if rest and ((acts and named & asked - elsewhere) or _breaks_a_rule(rest, plan, task)):
            yield rest, f"The step '{step.phrase}' is missing."


def _contradicted(plan: Plan, task: str) -> Iterator[_Spoilt]:
    lines = [step.text for step in plan.steps]
    for n, step in enumerate(plan.steps):
        undoing = "" if step.action else wording.reverse_of(step.text)
        if step.action == GRASP and [s.action for s in plan.steps[n + 1 : n + 2]] != [RELEASE]:
            undoing = "release()" if step.is_call else "release"
        if undoing and words_of(undoing) not in map(words_of, lines[n + 1 : n + 2]):
            yield [*lines[: n + 1], undoing, *lines[n + 1 :]], f"Step {n + 2} undoes step {n + 1}."


def _breaks_a_rule(lines: Sequence[str], plan: Plan, task: str) -> bool:
    return not check_plan(replace(read_plan(lines), holding=plan.holding), task).passed
