"""One watched attempt as plain values."""

from collections.abc import Sequence

from guardian_ros.core.progress import Progress
from guardian_ros.episodes import Episode
from guardian_ros.evaluate.statistics import Figures


def summary_of(episode: Episode, course: Sequence[Progress]) -> Figures:
    """What happens after it is first done is no longer warned of: a robot would have stopped."""
    done = next((progress for progress in course if progress.done), None)
    before = [p for p in course if done is None or p.elapsed_s < done.elapsed_s]
    warned = next((progress for progress in before if progress.warning), None)
    faults = [progress for progress in course if progress.fault]
    return {
        "id": episode.id,
        "source": episode.source,
        "instruction": episode.instruction,
        "success": episode.success,
        "duration_s": round(course[-1].elapsed_s, 3),
        "done_s": round(done.elapsed_s, 3) if done else None,
        "warning_s": round(warned.elapsed_s, 3) if warned else None,
        "warning": warned.warning if warned else "",
        "reasoning": warned.reasoning if warned else "",
        "suspended": [round(progress.elapsed_s, 3) for progress in faults],
        "fault": faults[0].fault if faults else "",
        "fault_reason": faults[0].reasoning if faults else "",
        "progress": [
            [round(p.elapsed_s, 3), round(p.share, 3)] for p in course if p.share is not None
        ],
    }


def in_words(summary: Figures) -> str:
    parts = []
    if summary["warning"]:
        kind = summary["warning"].replace("_", " ")
        parts.append(f"Warned at {summary['warning_s']:.1f} s: {kind}. {summary['reasoning']}")
    if summary["done_s"] is not None:
        parts.append(f"Done at {summary['done_s']:.1f} s of {summary['duration_s']:.1f}.")
    elif len(summary["progress"]) > 1:
        parts.append(f"Never done. It ended at {summary['progress'][-1][1]:.0%} of the way.")
    if summary["fault"]:
        parts.append(f"Not watched at {summary['suspended'][0]:.1f} s. {summary['fault_reason']}")
    return " ".join(parts)
