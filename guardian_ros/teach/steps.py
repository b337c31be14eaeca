"""Which values of a step's parameters the demonstrations show, and which are still missing."""

import collections
from collections.abc import Iterable
from typing import Any

from guardian_ros.core.errors import InputError
from guardian_ros.episodes import Episode
from guardian_ros.judges.instructions import Instructions
from guardian_ros.judges.steps import Step
from guardian_ros.teach.lesson import ENOUGH_DEMONSTRATIONS, LEAST_DEMONSTRATIONS


class Coverage:
    """What one step's examples show.

    Attributes:
        values: By an example's id, each parameter's.
        counts: For each parameter, the demonstrations of each value that any example has.
        taught: For each parameter, the values that have enough.

    Raises:
        InputError: An example is not of the step, or a parameter has no taught value.
    """

    def __init__(self, step: Step, examples: Iterable[Episode], known: Instructions) -> None:
        self.step = step
        self.values: dict[str, dict[str, str]] = {}
        self.counts = {name: collections.Counter[str]() for name in step.parameters}
        for episode in examples:
            _, values = known.match(episode.instruction)
            if not values:
                raise InputError(
                    f"With these aliases, '{episode.instruction}' is no longer '{step.pattern}'."
                )
            self.values[episode.id] = values
            for name, value in values.items():
                self.counts[name][value] += bool(episode.success)
        self.taught = {
            name: sorted(value for value, count in own.items() if count >= LEAST_DEMONSTRATIONS)
            for name, own in self.counts.items()
        }
        for name in (name for name, own in self.taught.items() if not own):
            raise InputError(
                f"No {name} of '{step.pattern}' has {LEAST_DEMONSTRATIONS} demonstrations. Record "
                f"{ENOUGH_DEMONSTRATIONS} with each."
            )

    @property
    def missing(self) -> list[dict[str, Any]]:
        """Each value that has too few demonstrations, with how many more it takes."""
        return [
            {
                "step": self.step.pattern,
                "parameter": name,
                "value": value,
                "more": ENOUGH_DEMONSTRATIONS - count,
            }
            for name, own in self.counts.items()
            for value, count in sorted(own.items())
            if count < ENOUGH_DEMONSTRATIONS
        ]

    @property
    def requests(self) -> list[str]:
        return [
            f"Record {own['more']} more with the {own['parameter']} '{own['value']}'."
            + " Until then it is UNKNOWN." * (own["value"] not in self.taught[own["parameter"]])
            for own in self.missing
        ]
