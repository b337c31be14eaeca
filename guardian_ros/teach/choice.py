"""The method, when none is named: the goal judge, unless only the head can do what is asked."""

import collections
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from typing import Final

from guardian_ros.core.settings import Settings
from guardian_ros.episodes.sample import verdict_in
from guardian_ros.evaluate.corpus import Selection
from guardian_ros.judges.instructions import Instructions, wording
from guardian_ros.teach.lesson import LEAST_DEMONSTRATIONS
from guardian_ros.teach.methods.from_examples import Goal
from guardian_ros.teach.methods.head.method import Head
from guardian_ros.teach.methods.trained.dataset import LEAST_EPISODES
from guardian_ros.teach.reading import Teachable
from guardian_ros.teach.tasks import MOST_TASKS

USUAL: Final = Goal.name, "It is the default for such episodes."

_MANY: Final = 3


def choose_method(
    selection: Selection, settings: Settings, aliases: Mapping[str, str], options: Collection[str]
) -> tuple[str, str]:
    """A method's name and the reason, given the `options` that were set. No frame is read."""
    usual, heads = ({option.name for option in fields(method)} for method in (Goal, Head))
    if own := sorted({*options} & heads - usual):
        return Head.name, f"It has --{own[0].replace('_', '-')}, and the goal judge does not."
    if {*options} - heads:
        return USUAL
    listed = Teachable(replace(selection, plans=None), settings).labelled()
    steps = [e for e in listed if e.views and not e.plan and not e.synthetic]
    if len(steps) < LEAST_EPISODES:
        return USUAL
    if any(e.plan and not verdict_in(e.extra) for e in listed):  # Not one that a node recorded.
        return Head.name, "The episodes include plans, which the goal judge cannot learn."
    instructions = Instructions({}, aliases)
    successes = collections.Counter[object]()
    for episode in steps:
        successes[instructions.resolved(wording(episode.instruction))] += bool(episode.success)
    scarce = sum(count < LEAST_DEMONSTRATIONS for count in successes.values())
    if len(successes) > MOST_TASKS or scarce >= max(_MANY, len(successes) / 4):
        return Head.name, (
            f"There are {len(successes)} instructions, and {scarce} have too few successes to be "
            "learned alone. The head learns them together."
        )
    return USUAL
