"""Reasoning built from measurements, for a model whose own prose cannot be trusted."""

import dataclasses

from guardian_ros.core.question import Question
from guardian_ros.core.verdict import Judgement, Region
from guardian_ros.sensing.change import change_of


def with_evidence(judgement: Judgement, question: Question) -> Judgement:
    """`judgement` with what the model answered and where each view changed."""
    said = f"The model answered {'yes' if judgement.passed else 'no'}"
    if judgement.p_success is not None:
        said += f" (P(success) {judgement.p_success:.2f})"
    findings: list[str] = []
    regions: list[Region] = []
    for view in question.views:
        if view.end is None:
            continue
        change = change_of(view.name, view.start, view.end)
        if change is None:
            findings.append(f"nothing changed in the {view.name} view")
            continue
        share = "under 1%" if change.fraction < 0.01 else f"{change.fraction:.0%}"
        finding = f"{share} of the {view.name} view changed"
        if view.moving:
            findings.append(f"{finding} (the camera moves)")
        else:
            findings.append(f"{finding}, around the {change.region.place}")
            regions.append(change.region)
    measured = f" Measured from start to end: {'; '.join(findings)}." if findings else ""
    return dataclasses.replace(judgement, reasoning=f"{said}.{measured}", evidence=tuple(regions))
