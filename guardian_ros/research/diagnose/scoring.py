"""Scores reported events against reference ones, as RoboGaze does."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from scipy.optimize import linear_sum_assignment

from guardian_ros.evaluate.statistics import (
    RESAMPLES,
    Figures,
    Floats,
    estimate,
    percentiles,
    rate,
    ratio,
)
from guardian_ros.evaluate.tables import Table, cells
from guardian_ros.research.diagnose.diagnosis import SOURCES, Event

LEAST_IOU: Final = 0.3
LEAST_SIMILARITY: Final = 0.5
_SAME_DIMENSION: Final = 1.25

Similarity = Callable[[Event, Event], float]


@dataclass(frozen=True)
class ClipResult:
    """One clip. Unless it was wholly `examined`, an empty `found` does not count as clean."""

    true: Sequence[Event]
    found: Sequence[Event]
    examined: bool


def similarity(one: Event, other: Event) -> float:
    """1 for the same type, and otherwise the share of their descriptions' words in common."""
    if one.type == other.type:
        return 1.0
    a, b = ({*re.findall(r"\w{4,}", event.description.lower())} for event in (one, other))
    return len(a & b) / max(1, len(a | b))


def match(
    true: Sequence[Event], found: Sequence[Event], alike: Similarity = similarity
) -> list[tuple[Event, Event]]:
    """The best one-to-one pairs, of those that are near enough in time and in meaning."""
    weights = np.zeros((len(true), len(found)))
    for row, column in np.ndindex(weights.shape):
        one, other = true[row], found[column]
        iou, likeness = one.span.iou(other.span), alike(one, other)
        if iou >= LEAST_IOU and likeness >= LEAST_SIMILARITY:
            bonus = _SAME_DIMENSION if one.dimension == other.dimension else 1.0
            weights[row, column] = iou * likeness * bonus
    pairs = zip(*linear_sum_assignment(weights, maximize=True), strict=True)
    return [(true[row], found[column]) for row, column in pairs if weights[row, column]]


def score(results: Sequence[ClipResult]) -> Figures:
    """The figures for all events, for each dimension, and for each source. Clips are resampled."""
    rng = np.random.default_rng(0)
    clean = [result for result in results if not result.true]
    dimensions = sorted({e.dimension for result in results for e in (*result.true, *result.found)})
    matched = [other for result in results for _, other in match(result.true, result.found)]
    found = [event for result in results for event in result.found]

    def within(name: str, events: Sequence[Event]) -> list[Event]:
        return [event for event in events if event.dimension == name]

    return {
        "clips": len(results),
        "clean_clips": len(clean),
        "not_wholly_examined": sum(not result.examined for result in results),
        **_events(results, rng),
        **ratio("any_type_f1", *_f1_parts(results, lambda *_: 1.0), rng),
        **rate("clean_accuracy", sum(r.examined and not r.found for r in clean), len(clean)),
        "dimensions": {
            name: _events(
                [ClipResult(within(name, r.true), within(name, r.found), True) for r in results],
                rng,
            )
            for name in dimensions
        },
        "sources": {
            name: {
                "found": sum(event.source == name for event in found),
                "matched": sum(event.source == name for event in matched),
            }
            for name in SOURCES
        },
    }


def gain(ours: Sequence[ClipResult], baseline: Sequence[ClipResult]) -> Figures:
    """The difference in F1 on the same clips."""
    parts = np.array([_f1_parts(ours), _f1_parts(baseline)])

    def difference(clips: Floats) -> float:
        counts, totals = clips.sum(axis=2).T
        return float(np.subtract(*(counts / np.maximum(totals, 1))))

    draws = np.random.default_rng(0).integers(len(ours), size=(RESAMPLES, len(ours)))
    resampled = np.array([difference(parts[:, :, draw]) for draw in draws])
    return estimate("f1_gain", difference(parts), percentiles(resampled))


def tables(arms: dict[str, Figures]) -> list[Table]:
    """For each arm's `score`, by the arm's name."""
    events, dimensions, sources = [], [], []
    for arm, own in arms.items():
        rates = ("f1", "any_type_f1", "temporal_iou", "clean_accuracy")
        events.append((arm, *cells(own, *rates, "not_wholly_examined")))
        for name, part in own["dimensions"].items():
            row = cells(part, "true", "found", "f1", "temporal_iou")
            dimensions.append((f"{arm}: {name}", *row))
        for name, part in own["sources"].items():
            if part["found"]:
                sources.append((f"{arm}: {name}", *cells(part, "found", "matched")))
    header = ("", "F1", "F1, any type", "Temporal IoU", "Clean clips right", "Not wholly examined")
    return [
        Table("Events", header, events),
        Table("By dimension", ("", "True", "Found", "F1", "Temporal IoU"), dimensions),
        Table("By source", ("", "Found", "Matched"), sources),
    ]


def _events(results: Sequence[ClipResult], rng: np.random.Generator) -> Figures:
    ious = [[a.span.iou(b.span) for a, b in match(r.true, r.found)] for r in results]
    sums, counts = np.array([(sum(each), len(each)) for each in ious], float).reshape(-1, 2).T
    return {
        "true": sum(len(result.true) for result in results),
        "found": sum(len(result.found) for result in results),
        "matched": int(counts.sum()),
        **ratio("f1", *_f1_parts(results), rng),
        **ratio("temporal_iou", sums, counts, rng),
    }


def _f1_parts(
    results: Sequence[ClipResult], alike: Similarity = similarity
) -> tuple[Floats, Floats]:
    """Each clip's share of F1's numerator and of its denominator."""
    return (
        np.array([2.0 * len(match(r.true, r.found, alike)) for r in results]),
        np.array([float(len(r.true) + len(r.found)) for r in results]),
    )
