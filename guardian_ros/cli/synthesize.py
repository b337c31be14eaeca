"""`guardian synthesize`: failures made from successes, written as an episode folder."""

import argparse
import collections
import contextlib
import dataclasses
import random
from pathlib import Path

from guardian_ros.cli.episode_options import add_selection, corpus_from
from guardian_ros.cli.options import SERVER, add_count, add_out, add_settings, settings_from
from guardian_ros.cli.output import report
from guardian_ros.core.errors import InputError
from guardian_ros.core.notices import progress
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode, EpisodeWriter, read_folder
from guardian_ros.episodes.readers.folder import INDEX
from guardian_ros.plans.reader import as_phrase
from guardian_ros.runtimes.load import load_runtime
from guardian_ros.teach.synthesis.llm_rewording import Writer
from guardian_ros.teach.synthesis.plans import as_plan, synthesize_plans
from guardian_ros.teach.synthesis.subtasks import synthesize


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_out(parser, "FOLDER", "For the episodes and those made from them. A rerun completes it.")
    add_count(parser, "--synthetic", 5, 100, "The most episodes to make from one success.")
    add_selection(parser)
    add_settings(parser, SERVER | {"model", "timeout_s", "cache_dir"})


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    if args.out.resolve() in ((p if p.is_dir() else p.parent).resolve() for p in args.paths):
        raise InputError(f"--out must not be {args.out}, which is being read. Name a new folder.")
    parents = _read(args, settings)
    made = synthesize(parents, args.synthetic, args.seed)
    made += synthesize_plans([e for e in parents if e.plan], args.synthetic, args.seed)
    if not made:
        raise InputError(
            f"Nothing could be made from these {len(parents)} labelled episodes. Record successes "
            "of several instructions, and mark them with `success`, or by --labels."
        )
    written = _write([*parents, *made], args.out, settings, args.seed)
    rules = collections.Counter(str(e.extra["synthetic"]) for e in made)
    figures = {"episodes": len(parents) + len(made), "synthetic": len(made), "rules": rules}
    categories = collections.Counter(e.category or "success" for e in made)
    figures |= {"categories": categories, "by_model": written, "out": str(args.out)}
    listed = ", ".join(f"{count} {rule}" for rule, count in rules.most_common())
    said = f"{len(parents)} recorded and {len(made)} synthetic episodes in {args.out}: {listed}."
    return report(args, figures, said)


def _read(args: argparse.Namespace, settings: Settings) -> list[Episode]:
    """The recorded, labelled episodes, and once each the plans that their rows carry."""
    corpus = corpus_from(args, settings, plans=None)
    found: dict[object, Episode] = {}
    for episode, _ in corpus.questions():
        if episode.success is not None and not episode.synthetic:
            episode = dataclasses.replace(episode, instruction=as_phrase(episode.instruction))
            found.setdefault((episode.source, episode.id, episode.instruction), episode)
            if not episode.plan and (plan := as_plan(episode)):
                found.setdefault((plan.source, plan.instruction, plan.plan), plan)
    return list(found.values())


def _write(episodes: list[Episode], out: Path, settings: Settings, seed: int) -> dict[str, int]:
    index = out / INDEX
    rows = read_folder(out) if index.is_file() and index.stat().st_size else ()
    present = {(row.source, row.id) for row in rows if isinstance(row, Episode)}
    with contextlib.ExitStack() as stack:
        model = None
        if settings.server_url:
            runtime = load_runtime(dataclasses.replace(settings, runtime="server"))
            model = Writer(stack.enter_context(contextlib.closing(runtime)), settings.timeout_s)
        writer = EpisodeWriter(out, "png")
        for episode in progress(
            [e for e in episodes if (e.source, e.id) not in present], "Writing"
        ):
            question = episode.question()
            if model:
                # Half of each class, or the wording alone would tell them apart.
                reword = random.Random(f"{seed} {episode.id}").random() < 0.5
                episode = model.improved(episode, question, reword=reword)
                if not episode.plan:
                    question = dataclasses.replace(question, subtask=episode.instruction)
            names = ("success", "source", "category", "reasoning")
            fields = {**episode.extra, **{name: getattr(episode, name) for name in names}}
            for key in ("kind", "plan") if episode.plan else ("signals", "signals_moved"):
                fields.pop(key, None)
            writer.append(episode.id, question, **fields)
    return dict(model.counts) if model else {}
