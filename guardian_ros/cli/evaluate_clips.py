"""`guardian evaluate-clips`: diagnoses against timed reference events, beside a single prompt."""

import argparse
import contextlib
import json
from pathlib import Path

from guardian_ros.cli.episode_options import loaded_judge
from guardian_ros.cli.options import JUDGING, TAXONOMY, add_settings, settings_from
from guardian_ros.cli.output import report
from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError
from guardian_ros.core.files import replacing
from guardian_ros.core.notices import progress
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Skipped
from guardian_ros.episodes.skips import Skips
from guardian_ros.evaluate.cache import AnswerCache
from guardian_ros.evaluate.tables import figure, printable
from guardian_ros.judges.load import would_guess
from guardian_ros.research.diagnose.baseline import single_prompt
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.examiner import Examiner
from guardian_ros.research.diagnose.pipeline import Case
from guardian_ros.research.diagnose.references import INDEX, Reference, read_references
from guardian_ros.research.diagnose.scoring import ClipResult, gain, score, tables
from guardian_ros.research.diagnose.taxonomy import Taxonomy
from guardian_ros.runtimes.load import load_runtime


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("clips", type=Path, metavar="FOLDER", help="A clips.jsonl, or its folder.")
    add("--out", type=Path, metavar="JSONL", help="Also write each clip's diagnosis here.")
    add("--pixels-only", action="store_true", help="Look only for faults of the picture.")
    add("--no-baseline", action="store_true", help="Leave out the single prompt.")
    add_settings(parser, JUDGING - {"explain", "reasoning"} | TAXONOMY)


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    taxonomy = Taxonomy.load(settings.taxonomy)
    references, skips = [], Skips()
    for row in read_references(args.clips, taxonomy):
        if isinstance(row, Skipped):
            skips.add(Skipped(printable(row.where), printable(row.reason)))
        else:
            references.append(row)
    if not references:
        raise InputError(f"{args.clips} has no usable clip. {skips.rows[0] if skips.rows else ''}")
    if args.out and args.out.resolve() in (args.clips.resolve(), args.clips.resolve() / INDEX):
        raise InputError("--out would replace the list of clips.")
    ours: list[ClipResult] = []
    baseline: list[ClipResult] = []
    with contextlib.ExitStack() as stack:
        out = stack.enter_context(replacing(args.out)) if args.out else None
        judge = None if args.pixels_only else stack.enter_context(loaded_judge(settings))
        runtime = None
        if judge and not args.no_baseline and not would_guess(settings):
            runtime = judge.runtime or stack.enter_context(
                contextlib.closing(load_runtime(settings))
            )
            cache = stack.enter_context(contextlib.closing(AnswerCache(cache_root(settings))))
        for reference in progress(references, "Clip"):
            try:
                case = Case(_clip(reference, settings), taxonomy)
            except InputError as error:
                skips.add(Skipped(printable(reference.id), printable(str(error))))
                continue
            found = case.diagnose(Examiner(judge, settings) if judge else None)
            ours.append(ClipResult(reference.events, found.events, not found.not_examined))
            if out:
                out.write(json.dumps({"id": reference.id, **found.to_dict()}) + "\n")
            if runtime:
                events = single_prompt(case, runtime, cache)
                baseline.append(ClipResult(reference.events, events or (), events is not None))
        if not ours:
            raise InputError(f"No clip could be read. {skips.rows[-1]}")
    skips.sum_up()
    arms = {"diagnose": score(ours)} | ({"single_prompt": score(baseline)} if baseline else {})
    difference = gain(ours, baseline) if baseline else {}
    figures = {"judge": found.judge, "skipped": len(skips.rows), **arms, **difference}
    said = [f"{len(ours)} clips, diagnosed by {found.judge}.", *tables(arms)]
    if runtime:
        said.append(f"Gain in F1 over one prompt to {runtime.model}: {figure(figures, 'f1_gain')}")
    return report(args, figures, *said)


def _clip(row: Reference, settings: Settings) -> Clip:
    return Clip.of_videos(row.videos, row.instruction, row.steps, settings, generated=row.generated)
