"""True outcomes from a CSV file, for recordings that hold none."""

import dataclasses
import re
from decimal import Decimal
from pathlib import Path

from guardian_ros.core.category import as_category
from guardian_ros.core.errors import InputError
from guardian_ros.episodes.episode import Episode, Skipped
from guardian_ros.episodes.rows import Row, label, text
from guardian_ros.episodes.sheet import read_sheet


class Labels:
    """Rows of `id` and `success`, and optionally `source` and `category`.

    A spreadsheet turns the id `0012` into `12`. Such a row is matched if just one episode fits it,
    which is known once every episode has been through `apply`.

    Raises:
        InputError: A row is broken or contradicts another. A wrong label would skew every score.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._labels: dict[tuple[str, str], tuple[bool, str]] = {}
        self._matched: dict[tuple[str, str], str] = {}
        self._fits: dict[tuple[str, str], set[tuple[str, str]]] = {}
        needs = "the columns 'id' and 'success'"
        for row in read_sheet(path, lambda names: {"id", "success"} <= {*names}, needs, self._add):
            if isinstance(row, Skipped):
                raise InputError(str(row))

    def _add(self, row: Row, line: int) -> None:
        if (success := label(row, "success")) is not None:
            key = (text(row, "source"), text(row, "id", required=True))
            category = as_category(text(row, "category"))
            if self._labels.setdefault(key, (success, category))[0] != success:
                raise InputError(f"An earlier row gives '{key[1]}' the opposite label.")

    def apply(self, episode: Episode) -> Episode:
        """`episode` with its label from the file, if the file has one."""
        for key in ((episode.source, episode.id), ("", episode.id)):
            if key in self._labels:
                if (other := self._matched.setdefault(key, episode.source)) != episode.source:
                    raise InputError(
                        f"{self._path}: both '{other}' and '{episode.source}' have an episode "
                        f"'{episode.id}'. Add a 'source' column."
                    )
                return self._labelled(episode, key)
        number = _as_number(episode.id)
        for key in ((episode.source, number), ("", number)):
            if key in self._labels and key not in self._matched:
                self._fits.setdefault(key, set()).add((episode.source, episode.id))
                if len(self._fits[key]) == 1:
                    return self._labelled(episode, key)
        return episode

    def _labelled(self, episode: Episode, key: tuple[str, str]) -> Episode:
        success, category = self._labels[key]
        category = "" if success else category or episode.category
        return dataclasses.replace(episode, success=success, category=category)

    def rows(self) -> list[tuple[str, str, bool, str]]:
        """The source, the id, the outcome and the category of every label."""
        return [(*key, *label) for key, label in self._labels.items()]

    def unmatched(self) -> list[str]:
        """The ids that no episode has had so far."""
        left = (key for key in self._labels if key not in self._matched)
        return [key[1] for key in left if len(self._fits.get(key, ())) != 1]


def _as_number(name: str) -> str:
    """`name` as a spreadsheet saves it."""
    is_number = re.fullmatch(r"[0-9]+(\.[0-9]+)?", name)
    return f"{Decimal(name).normalize():f}" if is_number else name
