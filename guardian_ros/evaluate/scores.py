"""FailBench's protocol: balanced accuracy for each source, averaged, beside a control."""

import math
from array import array
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from guardian_ros.core.verdict import Outcome
from guardian_ros.episodes import Episode
from guardian_ros.evaluate import statistics
from guardian_ros.evaluate.cache import TimedJudgement
from guardian_ros.evaluate.statistics import Figures, agreement, paired_accuracy, rate

Rows = NDArray[Any]

_CODES: Final = {Outcome.FAIL: 0, Outcome.PASS: 1, Outcome.UNKNOWN: 2}
_NONE: Final = 3  # No label, or no control.
_COLUMNS: Final = (
    *("source", "category", "label"),
    *("outcome", "p", "control", "control_p", "outcome_s", "named"),
)


class Scores:
    """Keeps nine numbers for each episode, and turns them into figures."""

    def __init__(self) -> None:
        self._numbers = array("d")
        self._sources: dict[str, int] = {}
        self._categories: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._numbers) // len(_COLUMNS)

    def add(self, episode: Episode, answer: TimedJudgement, control: TimedJudgement | None) -> None:
        judgement = answer.judgement
        p, control_p = judgement.p_success, control.judgement.p_success if control else None
        self._numbers.extend(
            (
                self._sources.setdefault(episode.source, len(self._sources)),
                self._categories.setdefault(episode.category, len(self._categories)),
                _NONE if episode.success is None else episode.success,
                _CODES[judgement.outcome],
                math.nan if p is None else p,
                _CODES[control.judgement.outcome] if control else _NONE,
                math.nan if control_p is None else control_p,
                answer.outcome_s,
                judgement.category == episode.category,
            )
        )

    def figures(self) -> Figures:
        """Figures that the episodes cannot support, such as accuracy with one class, are None."""
        rng = np.random.default_rng(0)
        rows = self._rows()
        labelled = rows[rows["label"] != _NONE]
        sources, strata = {}, []
        for name, number in sorted(self._sources.items()):
            part = rows[rows["source"] == number]
            sources[name] = _group(part, "", rng)
            strata += _strata(part)
        figures = _group(rows, "pooled_", rng)
        names = ("macro_balanced_accuracy", "control_macro_balanced_accuracy")
        macro = paired_accuracy(names, strata, rng)
        figures |= {key if "macro" in key else f"macro_{key}": v for key, v in macro.items()}
        # Pooled, the area also reflects which sources are hard and which get high probabilities.
        by_source = [labelled[labelled["source"] == n] for n in self._sources.values()]
        figures |= _aurocs(by_source, "macro_", rng)
        success = labelled["label"] == 1
        figures |= statistics.calibration(success, labelled["p"])
        figures["thresholds"] = statistics.thresholds(success, labelled["p"])
        figures["categories"] = self._by_category(labelled[~success])
        if (labelled["control"] == _NONE).all():
            for group in (figures, *sources.values()):
                group |= {key: None for key in group if "control" in key or "gain" in key}
        return figures | {"macro_sources": len(strata) // 2, "sources": sources}

    def against_control(self) -> Figures:
        """Only balanced accuracy: macro or, if no source has both classes, pooled."""
        rows = self._rows()
        strata = [s for n in self._sources.values() for s in _strata(rows[rows["source"] == n])]
        names = ("balanced_accuracy", "control_balanced_accuracy")
        figures = paired_accuracy(names, strata or _strata(rows), np.random.default_rng(0))
        return {"episodes": rows.size, **figures, "beaten": statistics.gains(figures, "gain")}

    def _rows(self) -> Rows:
        return np.frombuffer(self._numbers, dtype=[(name, "d") for name in _COLUMNS])

    def _by_category(self, failures: Rows) -> Figures:
        found = {}
        for name, number in sorted(self._categories.items()):
            part = failures[failures["category"] == number]
            if name and part.size:
                found[name] = {
                    "failures": part.size,
                    **rate("recall", np.sum(part["outcome"] == 0), part.size),
                    **rate("named_rate", int(part["named"].sum()), part.size),
                }
        return found


def _strata(rows: Rows) -> list[NDArray[np.int64]]:
    """The successes and the failures; nothing unless there are both. UNKNOWN is never right."""
    classes = [rows[rows["label"] == label] for label in (0, 1)]
    if not all(part.size for part in classes):
        return []
    return [agreement(c["outcome"] == c["label"], c["control"] == c["label"]) for c in classes]


def _aurocs(groups: list[Rows], prefix: str, rng: np.random.Generator) -> Figures:
    figures: Figures = {}
    for name, column in ((f"{prefix}auroc", "p"), (f"control_{prefix}auroc", "control_p")):
        figures |= statistics.auroc(name, ((g["label"] == 1, g[column]) for g in groups), rng)
    return figures


def _group(rows: Rows, prefix: str, rng: np.random.Generator) -> Figures:
    labelled = rows[rows["label"] != _NONE]
    success = labelled["label"] == 1
    good, bad = labelled[success], labelled[~success]
    names = (f"{prefix}balanced_accuracy", f"control_{prefix}balanced_accuracy")
    accuracy = paired_accuracy(names, _strata(rows), rng)
    median_s, slow_s = np.quantile(rows["outcome_s"], [0.5, 0.95])
    return {
        "episodes": rows.size,
        "successes": good.size,
        "failures": bad.size,
        "unlabelled": rows.size - labelled.size,
        "verdicts": {str(o): int(np.sum(rows["outcome"] == code)) for o, code in _CODES.items()},
        **{(prefix + key if key.startswith("gain") else key): v for key, v in accuracy.items()},
        **rate("accuracy", np.sum(labelled["outcome"] == labelled["label"]), labelled.size),
        "majority_baseline": max(good.size, bad.size) / labelled.size if labelled.size else None,
        **rate("false_pass_rate", np.sum(bad["outcome"] == 1), bad.size),
        **rate("false_fail_rate", np.sum(good["outcome"] == 0), good.size),
        **rate("unknown_rate", np.sum(rows["outcome"] == 2), rows.size),
        "control_unknown": int(np.sum(rows["control"] == 2)),
        "with_probability": int(np.sum(~np.isnan(labelled["p"]))),
        **_aurocs([labelled], "", rng),
        "calibration_error": statistics.calibration(success, labelled["p"])["calibration_error"],
        "latency_s": {"median": float(median_s), "p95": float(slow_s)},
    }
