"""Linear probes on labs that they never saw: `python benchmarks/probes.py FOLDER`.

FOLDER is as for `labs.py`. Each probe is a logistic regression on one description of the
first view's start and end, fitted with each lab left out in turn.
"""

import argparse
import functools
import json
from pathlib import Path

import numpy as np
import torch
import transformers
from labs import SETTINGS, by_lab
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from guardian_ros.core.cache import cache_root
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.evaluate.cache import TimedJudgement
from guardian_ros.evaluate.scores import Scores
from guardian_ros.evaluate.tables import figure
from guardian_ros.runtimes.feature_cache import cached
from guardian_ros.runtimes.patch_encoder import PatchEncoder, squared
from guardian_ros.runtimes.source import Source
from guardian_ros.teach.methods.base import DINOV2

SIGLIP = "google/siglip2-base-patch16-224"
SHOWN = ("macro_balanced_accuracy", "control_macro_balanced_accuracy", "macro_auroc")


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


@functools.cache
def dinov2():
    cache = cache_root(SETTINGS)
    encode = cached(PatchEncoder(Source.named(DINOV2), "cpu", cache, 1), cache)
    return lambda frame: unit(encode(frame, Stop()))


@functools.cache
def siglip(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return transformers.AutoModel.from_pretrained(name), tokenizer


def amount_of_change(start, end, _):
    alike = dinov2()(start) @ dinov2()(end).T
    moved, came, went = 1 - np.diag(alike), 1 - alike.max(0), 1 - alike.max(1)
    return np.quantile([moved, came, went, moved - came], [0.5, 0.9, 0.99], axis=1).ravel()


def direction_of_change(start, end, _):
    return (dinov2()(end) - dinov2()(start)).mean(0)


@torch.inference_mode()
def nearer_to_the_words(start, end, instruction):
    model, tokenizer = siglip(args.siglip)
    pixels = torch.tensor(np.array([squared(start), squared(end)])).permute(0, 3, 1, 2) / 127.5 - 1
    words = tokenizer(
        instruction.lower(), padding="max_length", max_length=64, truncation=True
    ).input_ids
    return np.diff(model(torch.tensor([words]), pixels).logits_per_text[0].numpy())


def answer(p):
    return TimedJudgement(
        Judgement(outcome=Outcome.PASS if p > 0.5 else Outcome.FAIL, p_success=p), 0, True
    )


def probe(describe, folds):
    labs, episodes = np.array([lab for lab, _ in folds]), [e for _, e in folds]
    labels = np.array([e.success for e in episodes])
    rows = np.array([describe(e.views[0].start, e.views[0].end, e.instruction) for e in episodes])
    start = episodes[0].views[0].start
    still = describe(start, start, "")  # Each description is the same for any frame shown twice.
    scores = Scores()
    for lab in sorted(set(labs)):
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced"))
        model.fit(rows[labs != lab], labels[labs != lab])
        for n in np.flatnonzero(labs == lab):
            scores.add(episodes[n], *map(answer, model.predict_proba([rows[n], still])[:, 1]))
    figures = scores.figures()
    return {name: figure(figures, name) for name in SHOWN} | {"p": figures["macro_gain_p_value"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--episodes", type=int, help="Take only the first so many of each source.")
    parser.add_argument("--siglip", default=SIGLIP, help="A hub id or a folder.")
    args = parser.parse_args()
    folds, _ = by_lab(args.folder, args.episodes)
    for describe in (amount_of_change, direction_of_change, nearer_to_the_words):
        print(json.dumps({"probe": describe.__name__, **probe(describe, folds)}), flush=True)
