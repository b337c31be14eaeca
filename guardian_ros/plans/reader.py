"""Read 3D-LOTUS++ calls and plain phrases. Nothing in a plan is ever executed."""

import ast
import re
from collections.abc import Iterable, Mapping

from guardian_ros.core.errors import InputError
from guardian_ros.core.question import MAX_PLAN_CHARS, MAX_PLAN_STEPS
from guardian_ros.plans.steps import (
    DIRECTIONS,
    GRASP,
    MOVE,
    PRIMITIVES,
    PUSH_DOWN,
    PUSH_FORWARD,
    RELEASE,
    ROTATE,
    Plan,
    Step,
)

_CALL_FORM = 'one call, such as cup = grasp(object="red cup")'
_LIST_MARK = re.compile(r"^(?:[-*•]|(?:step )?\d+[.):])\s+", re.IGNORECASE)
_HOLDING = re.compile(r"#\s*holding\s*[:=]\s*(.*)", re.IGNORECASE)
_CODE = re.compile(
    r"""^\w+\s*=|^[\w.]+\(|^\w+\s+\(\s*["')]|\b(object|target)\s*=|^(for|while|if|def)\b.*:$""",
    re.IGNORECASE,
)
# `not=` is 3D-LOTUS++'s, and not Python. Strings are matched first, so that they stay as they are.
_NOT = re.compile(r"""("[^"]*"|'[^']*')|\bnot(?=\s*=)""", re.IGNORECASE)

_HELD = r"(?:the )?grasped object"
_PHRASES = {
    GRASP: r"grasp (?:the )?(?P<object>.+)",
    MOVE: rf"move {_HELD} (?:(?:on top of|onto|into|to|on|in) (?:the )?)?(?P<target>.+)",
    ROTATE: rf"rotate {_HELD}",
    PUSH_DOWN: r"push down (?:the )?(?P<object>.+)",
    PUSH_FORWARD: r"push forward (?:the )?(?P<object>.+?)(?: to (?:the )?(?P<target>.+))?",
    RELEASE: rf"release(?: {_HELD}| the object| it)?",
}
# A phrase with one of these may hold two actions, or speak of a second arm.
_COMPOUND = re.compile(r"[,;.(]|\b(and|then|with|while|using|before|after|again|arm|hand)\b")


def read_plan(plan: str | Iterable[str]) -> Plan:
    """The steps of a text, or of its lines. Comments, blank lines and list marks are skipped.

    Raises:
        InputError: A line cannot be read, there is no step, or the plan is past a limit.
    """
    text = plan if isinstance(plan, str) else "\n".join(line.rstrip("\r\n") for line in plan)
    if len(text) > MAX_PLAN_CHARS:
        raise InputError(f"The plan has {len(text)} characters; the limit is {MAX_PLAN_CHARS}.")
    steps: list[Step] = []
    variables: dict[str, str] = {}
    holding = held = ""
    for number, line in enumerate(_lines(text), start=1):
        line = _LIST_MARK.sub("", line.strip())
        if not steps and (declared := _HOLDING.match(line)):
            name = declared[1].strip("\"' ")
            holding = held = "" if name.lower() in ("nothing", "none") else name
        if not line or line.startswith(("#", "```")):
            continue
        step = _read_step(line, number, variables)
        held = step.object if step.action == GRASP else held
        if step.assigns:
            variables[step.assigns] = step.object or held or _words(step.assigns)
        steps.append(step)
    if not steps:
        raise InputError(f"The plan has no steps: expected a phrase or {_CALL_FORM}, on each line.")
    if len(steps) > MAX_PLAN_STEPS:
        raise InputError(f"The plan has {len(steps)} steps; the limit is {MAX_PLAN_STEPS}.")
    return Plan(tuple(steps), holding)


def as_phrase(subtask: str) -> str:
    """The phrase for one 3D-LOTUS++ call. Any other text comes back as it is."""
    try:
        step = _read_call(subtask.strip(), 1, {})
    except InputError:
        return subtask
    return step.phrase if step.action in PRIMITIVES else subtask


def _lines(text: str) -> list[str]:
    """The text's lines, or the items of a Python or JSON list, as in Guardian's data sets."""
    if not text.lstrip().startswith(("[", "{")):
        return text.splitlines()
    items, line = None, 1
    try:
        items = ast.literal_eval(text.strip())
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return items
    raise InputError(f'Cannot read line {line}: expected a list such as ["grasp cup", "release"].')


def _read_step(text: str, line: int, variables: Mapping[str, str]) -> Step:
    if _CODE.search(text):
        return _read_call(text, line, variables)
    if not re.search(r"[^\W\d_]", text) or re.search(r"[\x00-\x08\x0e-\x1f]", text):
        raise _unreadable(text, line, f"a phrase in UTF-8, or {_CALL_FORM}")
    plain = " ".join(text.lower().split()).rstrip(".")
    if not _COMPOUND.search(plain):
        for action, pattern in _PHRASES.items():
            if found := re.fullmatch(pattern, plain):
                slots = found.groupdict("")
                thing, target = slots.get("object", ""), slots.get("target", "")
                return Step(text=text, line=line, action=action, object=thing, target=target)
    return Step(text=text, line=line)


def _read_call(text: str, line: int, variables: Mapping[str, str]) -> Step:
    try:
        body = ast.parse(_NOT.sub(lambda found: found[1] or "not_", text)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise _unreadable(text, line, f"{_CALL_FORM} ({getattr(error, 'msg', error)})") from None
    match body:
        case [ast.Expr(ast.Call(ast.Name(name)) as call)]:
            assigns = ""
        case [ast.Assign([ast.Name(assigns)], ast.Call(ast.Name(name)) as call)]:
            pass
        case _:
            raise _unreadable(text, line, _CALL_FORM)
    action = name.lower()
    if action not in PRIMITIVES:
        return Step(text=text, line=line, action=name, is_call=True, assigns=assigns)

    wanted = PRIMITIVES[action]
    given = dict(zip(wanted, call.args, strict=False))
    given |= {(keyword.arg or "").lower(): keyword.value for keyword in call.keywords}
    repeated = len(given) < len(call.args) + len(call.keywords)
    if repeated or not {*wanted[:1]} <= given.keys() <= {*wanted, "not_"}:
        form = ", ".join(f'{key}="..."' for key in wanted)
        raise _unreadable(text, line, f"{action}({form})")
    undefined = []

    def value(node: ast.expr | None, *, optional: bool = False) -> str:
        match node:
            case None | ast.Constant(None) if node is None or optional:
                return ""
            case ast.Constant(str(words)) if words.strip():
                return words.strip().lower() if words.strip().lower() in DIRECTIONS else words
            case ast.Name(variable):
                if variable not in variables and variable not in DIRECTIONS:
                    undefined.append(variable)
                return variables.get(variable, _words(variable))
        raise _unreadable(text, line, "each argument to be a quoted name or an earlier variable")

    others = given.get("not_", ast.List([]))
    return Step(
        text=text,
        line=line,
        action=action,
        object=value(given.get("object")),
        target=value(given.get("target"), optional=action == PUSH_FORWARD),
        excluded=tuple(map(value, others.elts if isinstance(others, ast.List) else [others])),
        is_call=True,
        assigns=assigns,
        undefined=tuple(undefined),
    )


def _words(variable: str) -> str:
    """`gray cube` for `gray_cube_1`."""
    return re.sub(r"_\d+$", "", variable).replace("_", " ")


def _unreadable(text: str, line: int, expected: str) -> InputError:
    return InputError(f"Cannot read line {line}, {text[:120]!r}: expected {expected}.")
