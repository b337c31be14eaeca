"""Trains I-FailSense's heads. `judge.py` serves them without PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from guardian_ros.research.failsense.judge import BLOCKS, EPSILON, QUERIES

_WIDTH = 128
_BATCH = 16
_EPOCHS = 15
_DROPOUT = 0.2


class Head(nn.Module):
    """Pools tokens by a learned mix of an MLP's score and attention, then residual blocks.

    Attention to a learned query is linear in its keys, so each query is one row of `queries`.
    """

    def __init__(self, mean: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("spread", spread)
        self.project = nn.Linear(len(mean), _WIDTH)
        self.score = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, 1))
        self.queries, self.values = nn.Linear(_WIDTH, QUERIES), nn.Linear(_WIDTH, _WIDTH)
        self.mix = nn.Parameter(torch.zeros(1))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Linear(_WIDTH, _WIDTH),
                nn.BatchNorm1d(_WIDTH, EPSILON),
                nn.ReLU(),
                nn.Dropout(_DROPOUT),
                nn.Linear(_WIDTH, _WIDTH),
            )
            for _ in range(BLOCKS)
        )
        self.out = nn.Linear(_WIDTH, 1)

    def forward(self, states: Tensor, padding: Tensor) -> Tensor:
        """Logits (batch,), from states (batch, tokens, hidden) and where they are padding."""

        def pooled(scores: Tensor, values: Tensor) -> Tensor:
            shares = scores.masked_fill(padding[..., None], -torch.inf).softmax(dim=1)
            grouped = values.reshape(*scores.shape, -1)
            return torch.einsum("btg,btgc->bgc", shares, grouped).flatten(1)

        tokens = self.project((states - self.mean) / self.spread)
        x = torch.lerp(
            pooled(self.queries(tokens), self.values(tokens)),
            pooled(self.score(tokens), tokens),
            self.mix.sigmoid(),
        )
        for block in self.blocks:
            x = x + block(x)
        return self.out(x)[:, 0]


def fit_heads(files: Sequence[Path], labels: Sequence[bool], out: Path, seed: int) -> nn.ModuleList:
    """Fit one head to each layer in `files`, which hold (layers, tokens, hidden), and save them."""
    torch.manual_seed(seed)
    sample, padding = _batch([files[n] for n in torch.randperm(len(files))[: 2 * _BATCH]])
    heads = nn.ModuleList(
        Head(layer[~padding].mean(dim=0), layer[~padding].std(dim=0) + 0.01) for layer in sample
    )
    targets = torch.tensor(labels, dtype=torch.float32)
    loss_of = nn.BCEWithLogitsLoss(pos_weight=(1 - targets).sum() / targets.sum())
    batches = max(1, len(files) // _BATCH)  # Even in size, since batch norm cannot take one.
    optimizer = torch.optim.AdamW(heads.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=_EPOCHS * batches)
    for _ in range(_EPOCHS):
        for chosen in torch.randperm(len(files)).tensor_split(batches):
            layers, padding = _batch([files[n] for n in chosen])
            optimizer.zero_grad()
            for head, layer in zip(heads, layers, strict=True):
                loss_of(head(layer, padding), targets[chosen]).backward()
            optimizer.step()
            schedule.step()
    save_file(heads.state_dict(), out)
    return heads.eval()


def _batch(files: Sequence[Path]) -> tuple[Tensor, Tensor]:
    """States (layers, batch, tokens, hidden), and where they are padding (batch, tokens)."""
    states = [torch.from_numpy(np.load(file)).float().transpose(0, 1) for file in files]
    padded = nn.utils.rnn.pad_sequence(states, batch_first=True).permute(2, 0, 1, 3)
    lengths = torch.tensor([len(each) for each in states])
    return padded, torch.arange(padded.shape[2]) >= lengths[:, None]
