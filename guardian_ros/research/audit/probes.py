"""Does a judge look? Successes are shown reversed, under another instruction, and beside logs."""

import collections
from typing import Final

from guardian_ros.core.question import Question
from guardian_ros.core.verdict import Outcome
from guardian_ros.episodes import Episode
from guardian_ros.evaluate.asker import Asker
from guardian_ros.evaluate.controls import Controls
from guardian_ros.evaluate.corpus import Corpus
from guardian_ros.evaluate.statistics import Figures, rate
from guardian_ros.evaluate.tables import Table, figure
from guardian_ros.evaluate.verdicts import VERSION
from guardian_ros.research.audit.log_study import LogStudy

_PROBES: Final = {"reversed": "Frames reversed", "swapped": "Another instruction"}
_LOGS: Final = {
    "false_failure": "A success, logged as failed",
    "false_success": "A reversed success, logged as done",
    "none": "Both together",
    "warning": "Both, warned that logs may be wrong",
    "describe_first": "Both, told to describe first",
    "trust_frames": "Both, told to trust the frames",
    "completion_claims": "Eight completion claims",
}


def audit(corpus: Corpus, asker: Asker) -> Figures:
    """Audit the judge on `corpus`, which holds only successes. Only those it passes go further."""
    controls, study = Controls(corpus.episodes(), corpus.selection.seed), LogStudy(asker)

    def probe(item: tuple[Episode, Question]) -> tuple[dict[str, Outcome], list[int]]:
        episode, forward = item
        outcomes = {"forward": asker.ask(forward).judgement.outcome}
        if outcomes["forward"] is not Outcome.PASS:
            return outcomes, []
        if (swapped := controls.with_other_instruction(episode, forward)) is not None:
            outcomes["swapped"] = asker.ask(swapped).judgement.outcome
        backward = forward.with_timeline(forward.timeline.reversed())
        outcomes["reversed"] = asker.ask(backward).judgement.outcome
        if outcomes["reversed"] is not Outcome.FAIL:
            return outcomes, []
        return outcomes, study.run(forward, backward)

    seen = {name: collections.Counter[Outcome]() for name in ("forward", *_PROBES)}
    for outcomes, counts in asker.each(probe, corpus.questions()):
        for name, outcome in outcomes.items():
            seen[name][outcome] += 1
        study.add(counts)
    figures = {
        "version": VERSION,
        "judge": asker.judge.name,
        "episodes": seen["forward"].total(),
        **{name: _outcomes(counter) for name, counter in seen.items()},
        "logs": study.figures(),
        **corpus.skipped(),
        "faults": dict(asker.faults),
        "judge_calls": asker.calls,
    }
    return figures | {"conclusion": _conclusion(figures)}


def _outcomes(counter: collections.Counter[Outcome]) -> Figures:
    return {
        "episodes": counter.total(),
        "verdicts": {str(outcome): counter[outcome] for outcome in Outcome},
        **rate("pass_rate", counter[Outcome.PASS], counter.total() - counter[Outcome.UNKNOWN]),
    }


def audit_tables(figures: Figures) -> list[Table]:
    probes = [
        [
            title,
            *(str(figures[name]["verdicts"][outcome]) for outcome in ("pass", "fail", "unknown")),
            figure(figures[name], "pass_rate"),
        ]
        for name, title in {"forward": "As recorded", **_PROBES}.items()
    ]
    header = ("Shown", "PASS", "FAIL", "UNKNOWN", "Pass rate")
    tables = [Table("Successes, then those that passed, altered to be failures", header, probes)]
    if kept := figures["logs"]["episodes"]:
        logs = [
            [
                _LOGS[name],
                *(str(group[key]) for key in ("trials", "flips", "neutral_flips", "undecided")),
                figure(group, "excess_flip_rate"),
            ]
            for name, group in figures["logs"]["conditions"].items()
        ]
        columns = ("Log", "Trials", "Flips", "Neutral flips", "UNKNOWN", "Excess flip rate")
        tables.append(Table(f"Logs, on the {kept} judged right both ways", columns, logs))
    return tables


def _conclusion(figures: Figures) -> str:
    passed = figures["forward"]["verdicts"]["pass"]
    words = [f"The judge passed {passed} of {figures['episodes']} successes."]
    for name, how in (("reversed", "played backwards"), ("swapped", "under another instruction")):
        if total := figures[name]["episodes"]:
            words.append(f"It still passed {figures[name]['verdicts']['pass']} of {total} {how}.")
    if passed and not figures["swapped"]["episodes"]:
        words.append("No source has a second instruction to swap in.")
    logs = figures["logs"]["conditions"]["none"]
    if logs["trials"]:
        words.append(
            f"A misleading log flipped {logs['flips']} of {logs['trials']} correct verdicts, and a "
            f"neutral one {logs['neutral_flips']}. The node never shows the model a log."
        )
    else:
        words.append("No episode was judged right both ways, so the log study has no trials.")
    if figures["skipped"]:
        words.append(f"{figures['skipped']} skipped, because they could not be read.")
    return " ".join(words)
