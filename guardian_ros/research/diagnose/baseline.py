"""The control for a diagnosis: one chain-of-thought prompt, on the same model."""

import hashlib
import re
from typing import Final

import numpy as np

from guardian_ros.core.category import as_category
from guardian_ros.core.errors import Undecided
from guardian_ros.core.stop import deadline
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.evaluate.cache import AnswerCache, TimedJudgement
from guardian_ros.judges.vlm.prompt import as_text
from guardian_ros.research.diagnose.diagnosis import MODEL, Event, Span
from guardian_ros.research.diagnose.pipeline import Case
from guardian_ros.research.diagnose.taxonomy import Taxonomy
from guardian_ros.runtimes.base import Runtime, Turn, images_of, reply_of, text_of

FRAMES: Final = 8
_MAX_TOKENS: Final = 300
_TIMEOUT_S: Final = 600.0
_NUMBER = r"(\d+(?:\.\d+)?)\s*(?:s|sec|seconds)?"
_EVENT = re.compile(
    rf"([a-z][a-z_ -]*?)\W*\|\s*{_NUMBER}\s*\|\s*{_NUMBER}(?:\s*\|(.*))?", re.IGNORECASE
)
_CLEAN = re.compile(
    r"\bno (?:events?|failures?|errors?)\b|\bnothing (?:went|is) wrong\b", re.IGNORECASE
)
_REQUEST = (
    "Think step by step about what the robot does. Then write one line for each failure, as "
    '"type | start second | end second | description". If there is none, write "No events".'
)


def single_prompt(case: Case, runtime: Runtime, cache: AnswerCache) -> list[Event] | None:
    """The events that the model reports; None if its reply cannot be read."""
    chat = [_turn(case)]
    digest = hashlib.sha256(runtime.fingerprint.encode())
    digest.update(repr([part for part in chat[0].parts if isinstance(part, str)]).encode())
    for image in images_of(chat):
        digest.update(image.tobytes())
    if (answer := cache.get(digest.hexdigest())) is None:
        try:
            with deadline(_TIMEOUT_S) as stop:
                reply = text_of(reply_of(runtime, chat, _MAX_TOKENS, stop))
        except Undecided:
            return None
        answer = TimedJudgement(
            Judgement(outcome=Outcome.UNKNOWN, reasoning=reply), 0.0, explained=True
        )
        cache.put(digest.hexdigest(), answer)
    return read_events(answer.judgement.reasoning, case.taxonomy)


def read_events(reply: str, taxonomy: Taxonomy) -> list[Event] | None:
    events = []
    for name, start, end, description in _EVENT.findall(reply):
        if kind := taxonomy.types.get(as_category(name)):
            span = Span(*sorted((float(start), float(end))))
            events.append(Event.of(kind, span, description.strip() or kind.meaning, MODEL))
    return list(dict.fromkeys(events)) if events or _CLEAN.search(reply) else None


def _turn(case: Case) -> Turn:
    clip, last_s = case.clip, case.surveys[case.main].times[-1]
    steps = "; ".join(as_text(step.phrase) for step in clip.steps)
    types = "".join(f"{t.name}: {as_text(t.meaning)}\n" for d in case.dimensions for t in d.types)
    view = clip.views[case.main]
    frames = ((f"At {t:.1f} s:", view.at(t)) for t in np.linspace(0, last_s, FRAMES).tolist())
    return Turn(
        "user",
        (
            f"A robot was told: {as_text(clip.instruction)}\nIts steps are: {steps}\n",
            *(part for pair in frames for part in pair),
            f"These are the types of failure.\n{types}{_REQUEST}",
        ),
    )
