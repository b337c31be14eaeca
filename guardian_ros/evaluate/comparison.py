"""Two evaluations of the same episodes, side by side."""

import collections
from pathlib import Path
from typing import Final

import numpy as np
from numpy.typing import NDArray

from guardian_ros.core.errors import InputError
from guardian_ros.episodes.rows import Row
from guardian_ros.evaluate.statistics import ALPHA, Figures, mcnemar, paired_accuracy
from guardian_ros.evaluate.tables import Table, cells, figure, p_value
from guardian_ros.evaluate.verdicts import VERSION, read_verdicts

Counts = NDArray[np.int64]
"""For failures, then successes: how many both got right, only the new, only the base, neither."""

_NAMES: Final = ("new_balanced_accuracy", "base_balanced_accuracy")


def compare(base: Path, new: Path) -> Figures:
    """What `new` fixed and broke, on the labelled episodes that both judged.

    Episodes pair up by source, id and instruction. UNKNOWN counts as wrong.

    Raises:
        InputError: None pairs up, or the two disagree about a label.
    """
    judges = {"base_judge": "", "new_judge": ""}
    waiting = collections.defaultdict(list)
    for row in read_verdicts(base):
        judges["base_judge"] = judges["base_judge"] or row["judge"]
        if row["success"] is not None:
            waiting[_key(row)].append((row["success"], _right(row), row["digest"]))
    counts: dict[str, Counts] = collections.defaultdict(lambda: np.zeros((2, 4), np.int64))
    unpaired = other_frames = 0
    for row in read_verdicts(new):
        judges["new_judge"] = judges["new_judge"] or row["judge"]
        if row["success"] is None:
            continue
        if not (twins := waiting.get(_key(row))):
            unpaired += 1
            continue
        place = next((n for n, twin in enumerate(twins) if twin[2] == row["digest"]), 0)
        success, base_right, digest = twins.pop(place)
        if success != row["success"]:
            raise InputError(
                f"The two evaluations give '{row['id']}' of '{row['source']}' opposite labels. "
                "Run the older one again; its answers are cached."
            )
        other_frames += digest != row["digest"]
        counts[row["source"]][int(success), 2 * (not _right(row)) + (not base_right)] += 1
    if not counts:
        raise InputError(f"{base} and {new} share no labelled episode.")
    rng = np.random.default_rng(0)
    sources = {name: paired(counts[name], rng) for name in sorted(counts)}
    strata = [stratum for name in sources for stratum in _strata(counts[name])]
    figures = {
        "version": VERSION,
        **judges,
        **paired(np.sum([*counts.values()], axis=0), rng),
        "macro": paired_accuracy(_NAMES, strata, rng),
        "unpaired": unpaired + sum(map(len, waiting.values())),
        "shown_differently": other_frames,
        "sources": sources,
        "worse_sources": [name for name, group in sources.items() if _worse(group)],
    }
    return figures | {"conclusion": _conclusion(figures)}


def comparison_table(figures: Figures) -> Table:
    scores = (*reversed(_NAMES), "gain")
    rows = [
        [name, *cells(group, "episodes", "fixed", "broken", *scores)]
        for name, group in (*figures["sources"].items(), ("All, pooled", figures))
    ]
    rows.append(["All, macro", "", "", "", *cells(figures["macro"], *scores)])
    header = ("Source", "Episodes", "Fixed", "Broken", "Base", "New", "Gain")
    return Table("Balanced accuracy, with 95% intervals", header, rows)


def _key(row: Row) -> tuple[str, str, str]:
    return row["source"], row["id"], str(row.get("instruction"))


def _right(row: Row) -> bool:
    return row["outcome"] == ("pass" if row["success"] else "fail")


def _strata(counts: Counts) -> list[Counts]:
    return list(counts) if counts.sum(axis=1).all() else []


def paired(counts: Counts, rng: np.random.Generator) -> Figures:
    """What the new judge fixed and broke, and its gain if there are both classes."""
    _, fixed, broken, _ = map(int, counts.sum(axis=0))
    return {
        "episodes": int(counts.sum()),
        "fixed": fixed,
        "broken": broken,
        "mcnemar_p_value": mcnemar(fixed, broken),
        **paired_accuracy(_NAMES, _strata(counts), rng),
    }


def _worse(group: Figures) -> bool:
    return group["broken"] > group["fixed"] if group["gain"] is None else group["gain"] < 0


def _conclusion(figures: Figures) -> str:
    fixed, broken, p = figures["fixed"], figures["broken"], figures["mcnemar_p_value"]
    verdict = "it is right more often" if fixed > broken else "it is wrong more often"
    words = [
        f"The new judge fixed {fixed} and broke {broken} of {figures['episodes']} episodes "
        f"(exact McNemar {p_value(p)}): {verdict if p < ALPHA else 'that could be chance'}."
    ]
    macro = figures["macro"]
    if macro["gain"] is not None:
        # McNemar counts episodes, so it rewards a lean towards the commoner class.
        test = p_value(macro["gain_p_value"])
        words.append(f"The gain in macro balanced accuracy is {figure(macro, 'gain')}, {test}.")
    words.append(f"Sources that got worse: {', '.join(figures['worse_sources']) or 'none'}.")
    if figures["unpaired"]:
        words.append(f"Left out, since only one run has them: {figures['unpaired']}.")
    if figures["shown_differently"]:
        words.append(
            f"Views, frames or task differ in {figures['shown_differently']} of the pairs."
        )
    return " ".join(words)
