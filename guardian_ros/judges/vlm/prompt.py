"""From a question to a chat, through a replaceable template."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import jinja2
import numpy as np
from jinja2.sandbox import SandboxedEnvironment

from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import Question
from guardian_ros.core.settings.spec import Spec
from guardian_ros.core.verdict import Kind
from guardian_ros.judges.categories import NAMES, categories_of
from guardian_ros.runtimes.base import Turn

PENDING: Final[Pixels] = np.zeros((1, 1, 3), np.uint8)
"""Stands for an end frame that does not exist yet."""

WORD_TOKENS: Final = 16
"""The budget of a reply that is one word. A template that sets more is read to its end."""

BUILT_IN: Final = ("default", "guardian", "guardian-thinking")

_MAX_TOKENS = Spec(WORD_TOKENS, "The reply's budget.", bounds=(1, 8192))
_IMAGE = re.compile("\0(\\d+)\0")  # `as_text` removes NUL, so users' text cannot forge one.
_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+")
# What begins a special token or an answer tag: <|im_end|>, </answer>, [INST], [img-0], [gMASK].
_MARKUP = re.compile(r"<(?=[^\s\d=])|\[(?=/?g?[A-Z_]{3,}\]|img(-\d+)?\])")


def as_text(text: str) -> str:
    """Users' text on one line, with a space that breaks whatever a model would take as markup."""
    return _MARKUP.sub(lambda found: found[0] + " ", _CONTROL.sub(" ", text).strip())


@dataclass(frozen=True)
class Rendered:
    text: str
    system: str = ""
    max_tokens: int = WORD_TOKENS


@dataclass(frozen=True)
class Prompt:
    """A template.

    Attributes:
        render: Takes `task`, `subtask`, `plan`, `categories`, and `views`, each with a `name` and
            the marks `start`, `end` and `goal`, which stand for its images. `goal` is a
            demonstration's end, and is empty without one.
        source: The template's text, which identifies it.
    """

    render: Callable[[Mapping[str, Any]], Rendered]
    source: str

    def chat(
        self, question: Question, note: str = "", goals: Mapping[str, Pixels] | None = None
    ) -> tuple[list[Turn], int]:
        """The chat, with `note` on a line after the images, and the reply's budget in tokens."""
        views, goals = question.views, goals or {}
        images = [v.start for v in views] + [PENDING if v.end is None else v.end for v in views]
        goal_marks = {name: f"\0{n}\0" for n, name in enumerate(goals, len(images))}
        images += goals.values()
        rendered = self.render(
            {
                "task": as_text(question.task),
                "subtask": as_text(question.subtask),
                "plan": [as_text(step) for step in question.plan],
                "categories": [NAMES[category] for category in categories_of(question.kind)],
                "views": [
                    {
                        "name": as_text(v.name),
                        "start": f"\0{n}\0",
                        "end": f"\0{n + len(views)}\0",
                        "goal": goal_marks.get(v.name, ""),
                    }
                    for n, v in enumerate(views)
                ],
            }
        )
        pieces = _IMAGE.split(rendered.text.strip())
        if note:
            pieces[-1] = f"\n{as_text(note)}{pieces[-1]}"
        parts = tuple(images[int(p)] if n % 2 else p for n, p in enumerate(pieces) if p)
        system = [Turn("system", (rendered.system,))] if rendered.system else []
        return [*system, Turn("user", parts)], rendered.max_tokens


def jinja_prompt(name: str, kind: Kind) -> Prompt:
    """A built-in template, or the Jinja file at the path `name`."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = SandboxedEnvironment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    path = Path(name).expanduser()
    try:
        if name.lower() in BUILT_IN:
            variant = "-plan" if name.lower() == "default" and kind is Kind.PLAN else ""
            source = loader.get_source(environment, f"{name.lower()}{variant}.jinja")[0]
        elif path.exists():
            source = path.read_text(encoding="utf-8-sig")
        else:
            raise InputError(f"The prompt '{name}' is no file. {suggest(name, BUILT_IN)}")
        template = environment.from_string(source)
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"{name}, line {error.lineno}: {error.message}") from error
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the prompt {name}: {error}") from error

    def render(values: Mapping[str, Any]) -> Rendered:
        try:
            module = template.make_module(dict(values))
        except Exception as error:  # An expression in a template can raise anything.
            raise InputError(f"{name}: {error}. A template has {', '.join(values)}.") from error
        max_tokens = _MAX_TOKENS.check(
            f"{name}: max_tokens", getattr(module, "max_tokens", WORD_TOKENS)
        )
        return Rendered(str(module), str(getattr(module, "system", "")), max_tokens)

    return Prompt(render, source)
