"""`guardian teach` from end to end, for every method: learn, test, and install or reject."""

import contextlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault
from guardian_ros.episodes import Episode
from guardian_ros.evaluate.corpus import Selection
from guardian_ros.evaluate.statistics import Figures, rate
from guardian_ros.judges.manifest import REPORT, SUMMARY, Manifest, previous_of
from guardian_ros.judges.wrappers.calibration import Calibrated
from guardian_ros.teach import folder, gate
from guardian_ros.teach.asking import judgements
from guardian_ros.teach.baseline import MOST_ASKED, Baseline, balanced
from guardian_ros.teach.methods.base import Job, Method, Taught
from guardian_ros.teach.methods.from_examples import Goal
from guardian_ros.teach.report import PAGE, write_report
from guardian_ros.teach.trial import ALL, Trial, Tried

VERSION: Final = 2
"""Of the figures."""


@dataclass(frozen=True, kw_only=True)
class TeachOptions:
    """What to teach from, and how. See `guardian teach --help`.

    Attributes:
        add: Keep what the judge at `out` knows. `selection` may then have no paths.
        force: Install the judge even if it fails its test.
    """

    selection: Selection
    out: Path
    method: Method = field(default_factory=Goal)
    add: bool = False
    force: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)
    baseline_episodes: int | None = None


def teach(options: TeachOptions, settings: Settings) -> Figures:
    """Write the judge and return its test's figures. Unless it is `installed`, `out` is untouched.

    Raises:
        GuardianError: The episodes will not do, or a model cannot be made ready.
    """
    began, out = time.monotonic(), options.out.expanduser().resolve()
    with folder.workshop(out) as new:
        base = Manifest.read(out) if options.add else None
        if base and not base.tasks:
            raise InputError(
                f"{out} was taught by the method {base.method}, which keeps no examples to add to. "
                "Teach it again from the old episodes and the new ones, without --add."
            )
        baseline, untaught = Baseline(out, settings), replace(settings, judge="")
        (new / REPORT).mkdir()
        job = Job(
            selection=options.selection,
            settings=untaught,
            folder=new,
            base=base,
            aliases=options.aliases,
        )
        taught = options.method.teach(job)
        figures = _test(taught, baseline, options, untaught)
        installed = figures["deploy"] or options.force
        home = out if installed else folder.rejected_of(out)
        figures |= {
            "installed": installed,
            "out": str(options.out),
            "judge": str(home),
            "report": str(home / REPORT / PAGE),
            "previous": str(previous_of(out)) if installed and any(out.glob("*")) else None,
            "seconds": round(time.monotonic() - began, 1),
        }
        replace(taught.manifest, objections=figures["objections"]).save()
        write_report(new / REPORT, figures, taught.cards)
        (new / SUMMARY).write_text(json.dumps(figures, indent=2, allow_nan=False), encoding="utf-8")
        (folder.install if installed else folder.reject)(new, out)
    return figures


def _test(taught: Taught, baseline: Baseline, options: TeachOptions, settings: Settings) -> Figures:
    new, old = taught.manifest, baseline.manifest
    sample = {f"sample {e.source} {e.id}": e for e in taught.sample if new.knows(e.instruction)}
    unseen = {
        key: episode
        for key, episode in baseline.examples.items()
        if key not in taught.episodes and new.tasks and new.knows(episode.instruction)
    }
    sample = balanced(sample, MOST_ASKED)
    inherited = {} if options.add else balanced(unseen, MOST_ASKED)
    trials, compared = _with_more(taught, sample, inherited, options.method, settings)
    baseline.ask({**taught.episodes, **sample}, list(sample), options.baseline_episodes)
    comparison = baseline.compare(compared)
    corrected = {k for k, outcome in baseline.outcomes.items() if options.add and outcome == "pass"}
    tasks = [gate.task_figures(trial, corrected) for trial in trials]
    objections = _of_all(tasks, "objections") + [comparison["conclusion"]] * comparison["worse"]
    lost = [text for text in old.instructions.samples() if not new.knows(text)] if old else []
    notes = list(taught.notes)
    if sample:
        notes.append(
            f"{len(sample)} labelled attempts are of the recording's random sample, so the judge "
            "is tested on them and does not learn from them."
        )
    if lost:
        notes.append(f"It does not know what the judge before it knew: {'; '.join(lost)}.")
    failures = sum(task["held_out"]["failure"]["of"] for task in tasks)
    return {
        "version": VERSION,
        "method": new.method,
        "deploy": not objections,
        "measured": all(task["measured"] for task in tasks),
        "conclusion": gate.conclusion(tasks, objections),
        "objections": objections,
        "requests": _of_all(tasks, "requests"),
        "notes": notes,
        "suspects": [suspect["id"] for task in tasks for suspect in task["suspects"]],
        **rate("false_pass_rate", sum(task["failures_passed"] for task in tasks), failures),
        "tasks": tasks,
        "lost_tasks": lost,
        "baseline": comparison,
        **taught.figures,
    }


def _with_more(
    taught: Taught,
    sample: Mapping[str, Episode],
    inherited: Mapping[str, Episode],
    method: Method,
    settings: Settings,
) -> tuple[list[Trial], list[Tried]]:
    """The trials with the verdicts on these episodes too, and every verdict to compare.

    The old judge's examples may be of a cell that has changed since. So its successes are only
    compared, and what the new judge finds unfamiliar among them is left out.
    """
    new, trials = taught.manifest, dict(taught.trials)
    episodes, only_compared = {**sample, **inherited}, []
    if episodes:
        with contextlib.closing(Calibrated(method.load(new, settings), new.calibration)) as judge:
            found = judgements(judge, episodes, settings, "Testing")
        for key, episode in episodes.items():
            if key in inherited and found[key].fault == Fault.UNFAMILIAR:
                continue
            tried = Tried.of(episode, key, found[key].outcome.value)
            if key in inherited and episode.success:
                only_compared.append(tried)
            else:
                task = new.task_of(episode.instruction) or ALL
                trials[task] = replace(trials[task], tried=[*trials[task].tried, tried])
    every = [tried for trial in trials.values() for tried in trial.tried]
    return list(trials.values()), every + only_compared


def _of_all(tasks: list[Figures], key: str) -> list[str]:
    """With several tasks, each sentence names its own."""
    return [
        f"'{task['instruction']}': {sentence}" if len(tasks) > 1 else sentence
        for task in tasks
        for sentence in task[key]
    ]
