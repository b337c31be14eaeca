"""Which values of a step's parameters the demonstrations show, and which are still missing."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from guardian_ros.core.errors import InputError
from guardian_ros.episodes import Episode
from guardian_ros.judges.steps import Step
from guardian_ros.teach.lesson import ENOUGH_DEMONSTRATIONS, LEAST_DEMONSTRATIONS


@dataclass(frozen=True)
class Coverage:
    """Attributes:
    counts: For each parameter, the demonstrations of each value that any example has.
    """

    step: Step
    counts: Mapping[str, Mapping[str, int]]

    @classmethod
    def of(
        cls, step: Step, examples: Sequence[Episode], values: Mapping[str, Mapping[str, str]]
    ) -> "Coverage":
        """Raises `InputError` if a parameter has no value with enough demonstrations."""
        counts = {name: collections.Counter[str]() for name in step.parameters}
        for episode in examples:
            for name, value in values[episode.id].items():
                counts[name][value] += bool(episode.success)
        found = cls(step, counts)
        for name in (name for name, own in found.taught.items() if not own):
            raise InputError(
                f"No {name} of '{step.pattern}' has {LEAST_DEMONSTRATIONS} demonstrations. Record "
                f"{ENOUGH_DEMONSTRATIONS} with each."
            )
        return found

    @property
    def taught(self) -> dict[str, list[str]]:
        return {
            name: sorted(value for value, count in own.items() if count >= LEAST_DEMONSTRATIONS)
            for name, own in self.counts.items()
        }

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
