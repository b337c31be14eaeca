"""The episodes that a run could not read, with each cause reported once."""

import re
from typing import Final

from guardian_ros.core.notices import warn_once
from guardian_ros.episodes.episode import Skipped

_PLACES_NAMED: Final = 10
_PATH_OR_NUMBER = re.compile(r"\S*[/\\]\S*|\S+\.\w{2,5}\b|\d+")


class Skips:
    """Two reasons are one cause if they differ only in their paths and numbers."""

    def __init__(self) -> None:
        self.rows: list[Skipped] = []
        self._repeats: dict[str, tuple[Skipped, list[str]]] = {}

    def add(self, skipped: Skipped) -> None:
        self.rows.append(skipped)
        cause = _PATH_OR_NUMBER.sub("", skipped.reason)
        if cause in self._repeats:
            self._repeats[cause][1].append(skipped.where)
        else:
            self._repeats[cause] = (skipped, [])
            warn_once(f"Skipped {skipped}")

    def sum_up(self) -> None:
        """Say where each cause has come again since the last call."""
        for first, places in self._repeats.values():
            if places:
                file = first.where.rpartition(":")[0] + ":"
                named = [p.replace(file, "line ") if file != ":" else p for p in places]
                more = ", and others" if len(places) > _PLACES_NAMED else ""
                warn_once(
                    f"Skipped {len(places)} more like {first.where}: "
                    f"{', '.join(named[:_PLACES_NAMED])}{more}."
                )
                places.clear()
