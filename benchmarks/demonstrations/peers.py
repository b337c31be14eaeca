"""Other ways to judge an end frame, for `cells.py --peers`. They need `pip install anomalib`.

AnomalyDINO and PatchCore are anomalib's own models, at 224 x 224, with the successes' ends as
their memory. They have no threshold of their own. It is set on a third of the successes that are
held out: two deviations above their mean or, given failures, where it is right most often.
"""

import functools
import hashlib
from unittest import mock

import numpy as np
import torch
from anomalib.models.image.anomaly_dino import torch_model as anomaly_dino
from anomalib.models.image.patchcore.torch_model import PatchcoreModel
from PIL import Image
from resnet import MEAN, SPREAD, ResNetClassifier
from scipy.special import expit
from transformers import AutoModel

from guardian_ros.core.verdict import Judgement, Outcome

torch.set_num_threads(1)


class Remembering(torch.nn.Module):
    """A feature extractor that sees each picture once."""

    patch_size = 14

    def __init__(self, extract):
        super().__init__()
        self.extract, self.known = extract, {}

    def forward(self, pixels):
        if (key := hashlib.sha256(pixels.numpy().tobytes()).digest()) not in self.known:
            self.known[key] = {name: own.half() for name, own in self.extract(pixels).items()}
        return {name: own.float() for name, own in self.known[key].items()}


@functools.cache
def anomaly_dino_model():
    """Its backbone's weights come from the makers' own repository, as the goal judge's do."""
    dino = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    features = Remembering(lambda x: {"blocks.11": dino(x).last_hidden_state[:, 1:]})
    with mock.patch.object(anomaly_dino, "TimmFeatureExtractor", return_value=features):
        model = anomaly_dino.AnomalyDINOModel()
    return model, model.fit


@functools.cache
def patchcore_model():
    model = PatchcoreModel(["layer2", "layer3"], "wide_resnet50_2.racm_in1k")
    model.feature_extractor = Remembering(model.feature_extractor.eval().forward)
    return model, lambda: model.subsample_embedding(0.1)


class AnomalyDetector:
    def __init__(self, load, episodes):
        self.model, self.finish = load()
        good, bad = ([e for e in episodes if e.success is own] for own in (True, False))
        self.remember([e for n, e in enumerate(good) if n % 3])
        passing, failing = (
            np.array([self.score(e.views) for e in some]) for some in (good[::3], bad)
        )
        self.limit = passing.mean() + 2 * passing.std(ddof=1)
        if bad:
            ordered = np.sort([*passing, *failing])
            between = (ordered[1:] + ordered[:-1]) / 2
            self.limit = max(between, key=lambda t: (passing < t).mean() + (failing >= t).mean())
        self.remember(good)

    @torch.no_grad()
    def remember(self, episodes):
        self.model.train()
        for episode in episodes:
            self.model(pixels_of(episode.views))
        self.finish()
        self.model.eval()

    @torch.no_grad()
    def score(self, views):
        return float(self.model(pixels_of(views)).pred_score)

    def decide(self, question, timeout_s):
        p = float(expit(1 - self.score(question.views) / self.limit))
        return Judgement(outcome=Outcome.PASS if p > 0.5 else Outcome.FAIL, p_success=p)


def pixels_of(views):
    [view] = views
    small = np.asarray(Image.fromarray(view.frames[-1].read()).resize((224, 224)))
    return torch.tensor((small / 255 - MEAN) / SPREAD).float().permute(2, 0, 1)[None].contiguous()


PEERS = {
    "AnomalyDINO": functools.partial(AnomalyDetector, anomaly_dino_model),
    "PatchCore": functools.partial(AnomalyDetector, patchcore_model),
    "ResNet-18": ResNetClassifier,
}
