"""A head on public footage: `python benchmarks/labs.py FOLDER [--by instruction]`.

By lab, FOLDER holds `real/` and `success_only/`, and each lab in `real/` is left out in turn. By
instruction, it holds one source, and a fifth of its instructions is left out in turn. Only the
first view is used. A deployed head may call these unfamiliar; here it is made to answer.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

from guardian_ros import Settings
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.episodes import read_folder
from guardian_ros.evaluate.cache import TimedJudgement
from guardian_ros.evaluate.controls import start_twice
from guardian_ros.evaluate.scores import Scores
from guardian_ros.judges.manifest import Manifest
from guardian_ros.teach.methods.head.method import Head
from guardian_ros.teach.methods.trained.method import TrainingSet
from guardian_ros.teach.synthesis.subtasks import synthesize

SAME_LAB = {"pi0_wild": "ricl", "rvt2": "rvt"}
SETTINGS = Settings(threads=1)


def read(folder, most):
    return [
        replace(e, views=(replace(e.views[0], moving=False),), extra={"group": e.source})
        for index in sorted(folder.rglob("episodes.jsonl"))
        for e in list(read_folder(index))[:most]
    ]


def forced(judge, question):
    p = float(judge.decide(question, 600).details["head_p_success"])
    outcome = Outcome.PASS if p > 0.5 else Outcome.FAIL
    return TimedJudgement(Judgement(outcome=outcome, p_success=p), 0.0, True)


def leave_out(head, test, rest, scores):
    with tempfile.TemporaryDirectory() as name:
        episodes = rest + synthesize(rest, head.synthetic)
        training_set = TrainingSet(episodes=episodes, settings=SETTINGS, folder=Path(name))
        learned = vars(head.train(training_set))
        taught = Manifest(folder=Path(name), method="head", cameras=["main"], **learned)
        judge = head.load(taught, SETTINGS)
        for episode in test:
            question = episode.question()
            scores.add(episode, forced(judge, question), forced(judge, start_twice(question)))


def by_lab(folder, most):
    """Each scored episode with its fold, and the episodes that are only for teaching."""
    folds = [(SAME_LAB.get(e.source, e.source), e) for e in read(folder / "real", most)]
    return folds, read(folder / "success_only", most)


def by_instruction(folder, most):
    episodes = [replace(e, extra={"group": e.instruction}) for e in read(folder, most)]
    texts = sorted({e.instruction for e in episodes})
    return [(texts.index(e.instruction) % 5, e) for e in episodes], []


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--by", choices=("lab", "instruction"), default="lab")
    parser.add_argument("--episodes", type=int, help="Take only the first so many of each source.")
    parser.add_argument("--steps", type=int, default=400)
    args = parser.parse_args()
    folds, extra = (by_lab if args.by == "lab" else by_instruction)(args.folder, args.episodes)
    scores = Scores()
    for out in sorted({fold for fold, _ in folds}):
        test = [e for fold, e in folds if fold == out]
        leave_out(Head(args.steps), test, [e for fold, e in folds if fold != out] + extra, scores)
    print(json.dumps(scores.figures()))
