"""A success classifier as LeRobot's users train one: a small network on a frozen ResNet-18.

Each demonstration's last frame is a success. Frames of its first three quarters, and the ends of
recorded failures, are not. It sees every camera at 128 x 128, and passes above one half.
It needs `pip install timm`.
"""

import numpy as np
import timm
import torch
from PIL import Image

from guardian_ros.core.verdict import Judgement, Outcome

MEAN, SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
SHARES = (0, 0.25, 0.5, 0.75)


class ResNetClassifier:
    def __init__(self, episodes):
        torch.manual_seed(0)
        self.backbone = timm.create_model("resnet18.a1_in1k", True, num_classes=0).eval()
        examples = [(self.features(e.views, 1), e.success) for e in episodes]
        examples += [(self.features(e.views, s), False) for e in episodes for s in SHARES]
        inputs = torch.stack([features for features, _ in examples])
        labels = torch.tensor([float(success) for _, success in examples])
        self.network = torch.nn.Sequential(
            torch.nn.Linear(inputs.shape[1], 256),
            torch.nn.Dropout(0.1),
            torch.nn.LayerNorm(256),
            torch.nn.ReLU(),
            torch.nn.Linear(256, 1),
        )
        loss = torch.nn.BCEWithLogitsLoss(pos_weight=(1 - labels).sum() / labels.sum())
        optimiser = torch.optim.AdamW(self.network.parameters(), 1e-3, weight_decay=0.01)
        for _ in range(300):
            optimiser.zero_grad()
            loss(self.network(inputs)[:, 0], labels).backward()
            optimiser.step()
        self.network.eval()

    @torch.no_grad()
    def features(self, views, share):
        frames = (view.frames[int(share * (len(view.frames) - 1))].read() for view in views)
        small = np.stack([Image.fromarray(frame).resize((128, 128)) for frame in frames])
        pixels = torch.tensor((small / 255 - MEAN) / SPREAD).float().permute(0, 3, 1, 2)
        return self.backbone(pixels).flatten()

    @torch.no_grad()
    def decide(self, question, timeout_s):
        p = torch.sigmoid(self.network(self.features(question.views, 1))).item()
        return Judgement(outcome=Outcome.PASS if p > 0.5 else Outcome.FAIL, p_success=p)
