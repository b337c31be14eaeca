"""The head in PyTorch.

It describes what happened, and the description is then compared with the instruction. The
network sees the instruction's pattern but never its slot words, so it has to read "red" and
"cube" from the frames, and one success teaches it every wrong colour and shape at once.
"""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import ImageColor
from torch import Tensor, nn
from torch.nn import functional

from guardian_ros.judges.head.patch_features import CHANNELS, HUES, SHAPE_CHANNELS, colours_of
from guardian_ros.judges.head.reading import CATEGORIES
from guardian_ros.judges.head.vocabulary import PHRASES, Vocabulary
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.patch_encoder import GRID

_WIDTH = 32
_LOOKS = 4  # How many places the action's outcome is read from, in each view.
_COLOUR_GAIN = 8  # Makes hues the quickest way to tell words apart.
_KEY_GAIN = 0.3  # Keeps attention from settling before there is anything to attend to.
_HIDDEN = 64
_DILATIONS = (1, 2)
_WAVES = 4
_HINTS = 4
_SHAPE_GAIN = 0.5
_NOISE = 0.3
_DROPOUT = 0.15


def places() -> Tensor:
    """Smooth functions of a patch's position, shape (patches, _WAVES ** 2 - 1)."""
    waves = np.cos(np.pi * np.outer((np.arange(GRID) + 0.5) / GRID, np.arange(_WAVES)))
    return torch.tensor(np.kron(waves, waves)[:, 1:], dtype=torch.float32)


class ByCamera(nn.Module):
    """A linear layer for fixed cameras and another for moving ones, on (views, rows, inputs)."""

    def __init__(self, moving: Sequence[bool], inputs: int, outputs: int, gain: float = 1) -> None:
        super().__init__()
        self.register_buffer("kinds", torch.tensor(moving).long())
        self.weight = nn.Parameter(torch.randn(2, inputs, outputs) * gain * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(2, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = (part.index_select(0, self.kinds) for part in (self.weight, self.bias))
        return torch.baddbmm(bias, x.flatten(1, -2), weight).unflatten(1, x.shape[1:-1])


class Network(nn.Module):
    def __init__(self, moving: Sequence[bool], vocabulary: Vocabulary) -> None:
        super().__init__()
        words, colours = [*vocabulary.slots], vocabulary.colours()
        self.register_buffer("places", places())
        keys = _WIDTH + self.places.shape[1] + _HINTS
        self.patch = ByCamera(moving, 3 * SHAPE_CHANNELS + _HINTS, _WIDTH)
        self.place = nn.Parameter(torch.zeros(len(moving), self.places.shape[1], _WIDTH))
        self.convolutions = nn.ModuleList(
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=step, dilation=step) for step in _DILATIONS
        )
        self.cues = nn.Parameter(torch.randn(len(vocabulary.cues), _WIDTH))
        self.look = ByCamera(moving, _WIDTH, _LOOKS * keys, 0.3)
        self.find = ByCamera(moving, _WIDTH, 2 * keys, 0.1)
        self.action = ByCamera(moving, (_LOOKS + 2) * _WIDTH, _HIDDEN)
        self.asked = nn.Linear(_WIDTH, _HIDDEN)
        self.outcome = nn.Linear(_HIDDEN, 1 + len(CATEGORIES), bias=False)
        self.trust = ByCamera(moving, 2 * _WIDTH, 2, 0.1)
        self.shape = ByCamera(moving, CHANNELS - 2 * HUES, len(words), 0.1)
        hues = np.zeros((len(words), 2 * HUES), np.float32)
        for colour in colours:
            hues[words.index(colour)] = _hues_named(colour)
        self.colour = nn.Parameter(torch.tensor(hues.T.copy()))
        # Shapes would only let it learn by heart which scene had which colour.
        self.register_buffer("by_shape", torch.tensor(_SHAPE_GAIN * ~hues.any(axis=1)).float())
        with torch.no_grad():  # It starts by looking where colour left, and where colour came.
            self.find.bias.view(2, 2, keys)[..., -_HINTS:] = torch.eye(2).repeat(1, 2) * 3

    def forward(self, start: Tensor, end: Tensor, cues: Tensor) -> tuple[Tensor, ...]:
        """Ask each clip several instructions.

        Args:
            start, end: Shape (views, clips, patches, CHANNELS).
            cues: Shape (clips, instructions, 1 + PHRASES, cues).

        Returns:
            For each view and clip, `outcome` (instructions, 1 + categories) and `words`
            (instructions, PHRASES, words + 1), whose sums over the views are the scores. The last
            word is "nothing". Then `looks` and `finds`, which say where each was read.
        """
        views, (clips, asks) = len(start), cues.shape[:2]
        hints = _hints(start, end)
        scene = self._scene(start, end, hints)
        keys = (
            torch.cat([scene, self.places.expand(views, clips, -1, -1), hints], -1).mT * _KEY_GAIN
        )
        text = (cues @ self.cues).expand(views, -1, -1, -1, -1)
        pattern, phrases = text[..., 0, :], (text[..., 1:, :] + text[..., :1, :]).flatten(2, 3)
        shown = torch.ones(views, clips, 1, 1)
        if self.training and views > 1:  # Each view has to be of use without the others.
            shown = (torch.rand_like(shown) > _DROPOUT).float()

        looks = (self.look(pattern).view(views, clips, asks * _LOOKS, -1) @ keys).softmax(-1)
        peaks = scene.max(2, keepdim=True).values.expand(-1, -1, asks, -1)
        seen = torch.cat([(looks @ scene).view(views, clips, asks, -1), peaks, pattern], -1)
        action = functional.gelu(self.action(functional.dropout(seen, _DROPOUT, self.training)))
        outcome = self.outcome(action * shown * self.asked(pattern).sigmoid())

        queries = self.find(phrases).view(views, clips, asks * PHRASES * 2, -1)
        finds = (queries @ keys).view(views, clips, asks * PHRASES, -1).softmax(-1)
        before, after = finds.chunk(2, -1)
        thing = before @ start + after @ end
        trust, nothing = self.trust(torch.cat([(before + after) @ scene, phrases], -1)).chunk(2, -1)
        shape = self.shape(functional.dropout(thing[..., : -2 * HUES], _DROPOUT, self.training))
        colour = thing[..., -2 * HUES :] @ self.colour
        words = (shape * self.by_shape + colour * _COLOUR_GAIN) * trust.sigmoid()
        words = (torch.cat([words, nothing], -1) * shown).unflatten(2, (asks, PHRASES))
        return outcome, words, looks, finds

    def _scene(self, start: Tensor, end: Tensor, hints: Tensor) -> Tensor:
        """What is at and around each patch, and how it changed. It is not told the hues."""
        before, after = start[..., :SHAPE_CHANNELS], end[..., :SHAPE_CHANNELS]
        x = self.patch(torch.cat([before, after, (after - before).abs(), hints], -1))
        x = x + (self.places @ self.place)[:, None]
        if self.training:
            x = x + _NOISE * torch.randn(x.shape[1:])
        grid = functional.gelu(x).view(-1, GRID, GRID, _WIDTH).permute(0, 3, 1, 2)
        for convolution in self.convolutions:
            grid = grid + functional.gelu(convolution(grid))
        return functional.layer_norm(grid.permute(0, 2, 3, 1).reshape(x.shape), (_WIDTH,))


def _hints(start: Tensor, end: Tensor) -> Tensor:
    """How strongly coloured each patch was and is, and how much colour it lost and gained."""
    hues = end[..., -2 * HUES :] - start[..., -2 * HUES :]
    gained = hues.relu().sum(-1, keepdim=True)
    return torch.cat(
        [start[..., :1], end[..., :1], gained - hues.sum(-1, keepdim=True), gained], -1
    )


def _hues_named(word: str) -> Floats:
    """Where learning starts for an English colour name: its hue."""
    patch = np.full((1, 1, 3), ImageColor.getrgb(word), np.uint8)
    return np.sqrt(colours_of(patch)[0, : 2 * HUES])
