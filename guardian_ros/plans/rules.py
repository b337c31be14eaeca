"""What is wrong with a plan whatever the scene. Where a rule cannot be sure, it stays silent."""

import re
from collections.abc import Iterator
from typing import Final

from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.verdict import OTHER, Judgement, Outcome
from guardian_ros.plans.steps import GRASP, MOVE, NEEDS_HOLD, PRIMITIVES, RELEASE, Plan

RULES: Final = "plan rules"
"""The `judge` of a verdict that the rules gave."""

Breach = tuple[int, str, str]
"""A step's index, the category, and the rest of a sentence about that step."""

_OPPOSITES = ({"up", "down"}, {"out", "forward"})
_ONE_WAY = re.compile(
    r"\b(put|place|move|stack|lift|raise|lower|pick|take|grasp|grab|open|close|shut|pull|push"
    r"|insert|remove|bring|fetch|set|store|sort|arrange|tidy|clear|screw|pour|hang|slide)\b",
    re.IGNORECASE,
)
# A task with these words may want a movement and its reverse, or a grip that moves nothing.
_THERE_AND_BACK = re.compile(
    r"\b(back|again|twice|times|briefly|moment|return|replac|releas|let\b.*\bgo|re-?gr[ai]"
    r"|shak|wav|wigg|jigg|bounc|dip|dunk|tap|knock|hammer|pump|stamp|stir|mix|wip|scrub|rub\b"
    r"|squeez|pinch|crush|touch|feel|weigh|test|check|inspect|look|show|cent|align|straighten)"
    r"|\b(lift|rais|pick|up\b).*\b(lower|down|drop)|\b(lower|down).*\b(lift|rais|up\b)"
    r"|\b(open|pull).*\b(clos|shut|push)|\b(clos|shut|push).*\b(open|pull)"
    r"|\bgr(asp|ab|ip).*\b(drop|open)|[^\x00-\x7f]",
    re.IGNORECASE,
)


def check_plan(plan: Plan, task: str) -> Judgement:
    """FAIL, naming the first step at fault, or PASS when no rule is broken."""
    breaches = [*_names(plan), *_gripper(plan)]
    if not breaches and not _may_want_reversal(plan, task):
        breaches = [*_undoing(plan)]
    if not breaches:
        reasoning = "The plan breaks no rule. It was not checked against the task or the scene."
        return Judgement(outcome=Outcome.PASS, reasoning=reasoning, judge=RULES)
    return rejection(plan, breaches)


def unreadable(error: InputError) -> Judgement:
    """A FAIL and not UNKNOWN: looking again cannot help, and the planner can."""
    return Judgement(outcome=Outcome.FAIL, category=OTHER, reasoning=str(error), judge=RULES)


def rejection(plan: Plan, breaches: list[Breach]) -> Judgement:
    """FAIL, for the first of `breaches`."""
    index, category, problem = min(breaches, key=lambda breach: breach[0])
    step = plan.steps[index]
    line = f" (line {step.line})" if step.line != index + 1 else ""
    return Judgement(
        outcome=Outcome.FAIL,
        category=category,
        failed_step=index,
        reasoning=f"Step {index + 1}{line}, `{step.text}`, {problem}",
        judge=RULES,
    )


def _names(plan: Plan) -> Iterator[Breach]:
    for index, step in enumerate(plan.steps):
        if step.is_call and step.action not in PRIMITIVES:
            hint = suggest(step.action, PRIMITIVES)
            yield index, OTHER, f"calls the unknown primitive '{step.action}'. {hint}"
        for name in step.undefined:
            if any(later.assigns == name for later in plan.steps[index + 1 :]):
                yield index, "wrong_order", f"uses the variable '{name}' before it is assigned."
            else:
                yield index, OTHER, f"uses the undefined variable '{name}'. Quote an object's name."


def _gripper(plan: Plan) -> Iterator[Breach]:
    held: str | None = plan.holding  # Empty for nothing; None after words that we cannot follow.
    actions = [step.action for step in plan.steps]
    for index, step in enumerate(plan.steps):
        ahead = [action for action in actions[index + 1 :] if action in (GRASP, RELEASE)]
        if step.action == GRASP and held:
            category = "wrong_order" if ahead[:2] == [RELEASE, RELEASE] else "missing_subtask"
            yield index, category, f"needs an empty gripper, but {held} has not been released."
        elif step.action in NEEDS_HOLD and held == "":
            problem = "needs an object in the gripper, but the gripper is empty."
            if GRASP not in actions[:index]:
                problem += " If it starts full, begin the plan with '# holding: NAME'."
            yield index, "wrong_order" if _misplaced(actions, index) else "missing_subtask", problem
        if step.action == GRASP:
            held = step.object
        elif step.action == RELEASE:
            held = ""
        elif step.action not in PRIMITIVES:
            held = None


def _misplaced(actions: list[str], index: int) -> bool:
    """Whether the plan has the grasp that step `index` needs, only in the wrong place."""
    enough_grasps = actions.count(GRASP) >= max(1, actions.count(RELEASE))
    return enough_grasps and (GRASP in actions[index:] or actions[index - 1] == RELEASE)


def _may_want_reversal(plan: Plan, task: str) -> bool:
    """Whether the task says so, or asks something of a grasped object in words we do not know."""
    grasped = " ".join(step.object for step in plan.steps if step.action == GRASP)
    named = {*grasped.lower().split()} & {*re.findall(r"\w+", task.lower())}
    return bool(_THERE_AND_BACK.search(task) or (named and not _ONE_WAY.search(task)))


def _undoing(plan: Plan) -> Iterator[Breach]:
    """Steps that leave an object where it lay. After a move to a place, a reverse may be work."""
    thing = ""  # Grasped, and since then moved only by `shift`.
    shift: tuple[int, str] | None = None
    for index, step in enumerate(plan.steps):
        if step.action == GRASP:
            if step.object != thing or step.excluded:
                thing, shift = step.object, None
        elif step.action == RELEASE:
            if index and plan.steps[index - 1].action == GRASP:
                problem = f"undoes step {index}: {thing} is let go before anything is done with it."
                yield index, "contradictory_subtasks", problem
        elif step.action == MOVE and thing and not shift and _opposite(step.target, thing):
            shift = (index, step.target)
        elif step.action == MOVE and shift and step.target == _opposite(shift[1], thing):
            problem = f"undoes step {shift[0] + 1}, which moved {thing} {shift[1]}."
            yield index, "contradictory_subtasks", problem
        else:
            thing, shift = "", None


def _opposite(direction: str, thing: str) -> str | None:
    # `out` is the reverse of `forward` only on rails or hinges; out of a box, it means up.
    pairs = _OPPOSITES if re.search("drawer|door", thing, re.IGNORECASE) else _OPPOSITES[:1]
    return next((min(pair - {direction}) for pair in pairs if direction in pair), None)
