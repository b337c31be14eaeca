"""Fits the head. A success needs the action to have worked and every slot word to be seen."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from guardian_ros.core.notices import progress
from guardian_ros.episodes import Episode
from guardian_ros.evaluate.statistics import Floats
from guardian_ros.judges.head.patch_features import CHANNELS, GREYS, HUES
from guardian_ros.judges.head.reading import CATEGORIES
from guardian_ros.judges.head.vocabulary import Vocabulary
from guardian_ros.teach.methods.head.clips import Clips
from guardian_ros.teach.methods.head.network import Network

_BATCH = 16
_RATE = 6e-3
_DECAY = 0.1
_MADE_CLIPS = 0.15  # How often a reversed or frozen clip is drawn, against a recorded one.
_MADE_ASKS = 0.5  # The weight of another instruction on a clip's frames.
_VIEW_LOSS = 0.2  # The weight of each view having to name the words by itself.
_MOST_WORDS = 8
_COMPONENT_DROPOUT = 0.2
_COMPONENTS = slice(2 + GREYS, -2 * HUES)
# These failures lie in the action, whatever was named.
_BAD_ACTIONS = ("no_gripper_close", "imprecise_grasp_or_push", "no_progress")


@dataclass(frozen=True)
class _Asks:
    """One row for each instruction. All but `cues` have a column for each of its slot words.

    Attributes:
        phrase, word: The word's place in the network's `words`.
        rivals: Which words it competes with.
        real: False for the padding.
    """

    cues: Tensor
    phrase: Tensor
    word: Tensor
    rivals: Tensor
    real: Tensor


def train_network(clips: Clips, vocabulary: Vocabulary, steps: int, seed: int) -> Network:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    first = clips.episodes[0][0]
    network = Network([v.moving for v in first.views], vocabulary)
    optimiser = torch.optim.AdamW(
        network.parameters(), _RATE, (0.9, 0.98), weight_decay=_DECAY, foreach=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda n: min((n + 1) / 30, 1 - n / steps)
    )
    texts = sorted({e.instruction for sharing in clips.episodes for e in sharing})
    asks, rows = _asks(texts, vocabulary), {text: n for n, text in enumerate(texts)}
    patterns = {text: vocabulary.pattern(text) for text in texts}
    # The loss on words already covers every swap within a pattern.
    others = [
        [e for e in rest if patterns[e.instruction] != patterns[own.instruction] or e.success]
        for own, *rest in clips.episodes
    ]
    chances = _chances([sharing[0] for sharing in clips.episodes], patterns)
    channels = torch.from_numpy(clips.channels)
    for _ in progress(range(steps), "Training"):
        drawn = rng.choice(len(chances), _BATCH, p=chances)
        batch, weights = [], []
        for n in drawn:
            own = clips.episodes[n][0]
            batch += [own, others[n][rng.integers(len(others[n]))] if others[n] else own]
            weights += [1.0, _MADE_ASKS * bool(others[n])]
        start, end = channels[torch.from_numpy(clips.frames[drawn].T.copy())].float()
        kept = torch.ones(len(start), _BATCH, 1, CHANNELS)
        kept[..., _COMPONENTS] = functional.dropout(kept[..., _COMPONENTS], _COMPONENT_DROPOUT)
        start, end = start.mul_(kept), end.mul_(kept)
        asked = torch.tensor([rows[e.instruction] for e in batch])
        outcome, words, *_ = network(start, end, asks.cues[asked].unflatten(0, (_BATCH, 2)))
        losses = _losses(outcome.sum(0).flatten(0, 1), words.flatten(1, 2), asks, asked, batch)
        optimiser.zero_grad()
        (losses * torch.tensor(weights)).mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return network.eval()


def _chances(episodes: Sequence[Episode], patterns: dict[str, tuple[str, ...]]) -> Floats:
    """How often to draw each clip. Rare kinds of step and of failure are drawn more often."""
    kinds = [(patterns[e.instruction][:2], e.success, e.synthetic) for e in episodes]
    counts = collections.Counter(kinds)
    chances = np.array([counts[kind] ** -0.3 * (_MADE_CLIPS if kind[2] else 1) for kind in kinds])
    return chances / chances.sum()


def _asks(texts: Sequence[str], vocabulary: Vocabulary) -> _Asks:
    columns = {word: n for n, word in enumerate(vocabulary.slots)}
    phrase, word = np.zeros((2, len(texts), _MOST_WORDS), np.int64)
    rivals = np.zeros((len(texts), _MOST_WORDS, len(columns) + 1), bool)
    rivals[..., -1] = True  # "Nothing" is every word's rival.
    word[:] = len(columns)
    for row, text in enumerate(texts):
        named = [(n, w) for n, found in enumerate(vocabulary.phrases(text)) for w in found.words]
        for k, (n, name) in enumerate(named[:_MOST_WORDS]):
            phrase[row, k], word[row, k] = n, columns[name]
            rivals[row, k, vocabulary.rivals(name)] = True
    cues = np.array([vocabulary.encode(text) for text in texts])
    return _Asks(*map(torch.from_numpy, (cues, phrase, word, rivals, word < len(columns))))


def _log_seen(words: Tensor, asks: _Asks, asked: Tensor) -> Tensor:
    """The log probability that all of an instruction's slot words are what is seen."""
    scores = words[..., torch.arange(len(asked))[:, None], asks.phrase[asked], :]
    shares = scores.masked_fill(~asks.rivals[asked], -1e4).log_softmax(-1)
    chosen = asks.word[asked].expand(shares.shape[:-1])[..., None]
    return shares.gather(-1, chosen).sum((-1, -2))


def _losses(
    outcome: Tensor, words: Tensor, asks: _Asks, asked: Tensor, batch: Sequence[Episode]
) -> Tensor:
    """A failure is blamed on the action or the words if its category says, and else on either."""
    success = torch.tensor([bool(e.success) for e in batch])
    bad = torch.tensor(
        [
            e.category in _BAD_ACTIONS or e.extra.get("synthetic") in ("repaired", "reversed")
            for e in batch
        ]
    )
    wrong = torch.tensor([e.category == "wrong_object" and not e.synthetic for e in batch])
    worked, seen = functional.logsigmoid(outcome[:, 0]), _log_seen(words.sum(0), asks, asked)
    wrong &= asks.real[asked].any(-1)
    passing = -worked - seen - _VIEW_LOSS * _log_seen(words, asks, asked).mean(0)
    failing = torch.where(
        bad,
        _not(worked) + _not(worked + seen),
        torch.where(wrong, _not(seen) - 0.3 * worked, _not(worked + seen)),
    )
    kinds = [CATEGORIES.index(e.category) if e.category in CATEGORIES else -100 for e in batch]
    naming = functional.cross_entropy(outcome[:, 1:], torch.tensor(kinds), reduction="none")
    return torch.where(success, passing, failing + 0.5 * naming)


def _not(log_p: Tensor) -> Tensor:
    """The loss when something of that log probability should not have been so."""
    return -torch.log(-torch.expm1(log_p.clamp(max=0) - 1e-6))
