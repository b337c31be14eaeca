"""Teaching from chosen episodes through the real command, and scoring with intervals."""

import contextlib
import io
import json
import tempfile
from dataclasses import replace
from pathlib import Path

from guardian_ros import Settings
from guardian_ros.cli.main import main
from guardian_ros.core.cache import cache_root
from guardian_ros.episodes import EpisodeWriter
from guardian_ros.evaluate.cache import TimedJudgement
from guardian_ros.evaluate.corpus import Corpus, Selection
from guardian_ros.evaluate.scores import Scores
from guardian_ros.evaluate.tables import figure
from guardian_ros.judges.goal.judge import GoalJudge
from guardian_ros.judges.manifest import Manifest

SETTINGS = Settings(runtime="cpu", threads=1)


def episodes_in(folder):
    """Those with no label are taken as successes."""
    selection = Selection(paths=[folder], demonstrations=True)
    return list(Corpus(selection, SETTINGS, cache_root(SETTINGS)).episodes())


def teach(episodes, out, *flags):
    """The figures that `guardian teach` prints. It is given only the first and last frames."""
    with tempfile.TemporaryDirectory() as folder:
        writer = EpisodeWriter(Path(folder))
        for episode in episodes:
            writer.append(episode.id, episode.question(), success=episode.success)
        return teach_folder(folder, out, *flags)


def teach_folder(folder, out, *flags):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main(
            ["teach", "--force", str(folder), "--out", str(out), "--runtime=cpu", "--json", *flags]
        )
    figures = json.loads(printed.getvalue())
    if "error" in figures:
        raise SystemExit(figures["error"])
    return figures


def taught(episodes, *flags, source=None):
    """A judge of the cameras alone that caches features on disk, and its teaching's figures.

    Given their `source` folder, the episodes are demonstrations, and it gets their whole clips.
    """
    with tempfile.TemporaryDirectory() as folder:
        words = (Path(folder, "judge"), "--threads=1", "--no-signals", *flags)
        if source:
            figures = teach_folder(
                source, *words, "--demos", *(f"--episode={e.id}" for e in episodes)
            )
        else:
            figures = teach(episodes, *words)
        return caching_judge(Manifest.open(Path(folder, "judge"))), figures


def caching_judge(manifest):
    return GoalJudge(manifest, SETTINGS, "cpu", caching=True)


class Rows(dict):
    """The scores of each row of a table. UNKNOWN counts as wrong, and intervals are 95%."""

    def score(self, row, judge, episode, question, source):
        found = judge.decide(question, 600)
        answer = TimedJudgement(found, 0.0, True)
        self.setdefault(row, Scores()).add(replace(episode, source=source), answer, None)

    def print(self):
        for row, scores in self.items():
            found = scores.figures()
            names = (
                "macro_balanced_accuracy",
                "false_fail_rate",
                "false_pass_rate",
                "unknown_rate",
            )
            each = {s: figure(f, "balanced_accuracy") for s, f in found["sources"].items()}
            line = {"row": row, "episodes": len(scores), **{n: figure(found, n) for n in names}}
            print(json.dumps(line | {"exact": found[names[0]], "each": each}), flush=True)
