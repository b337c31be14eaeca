"""The judge that a new one would replace, and how the two do on the same episodes.

Neither is asked about an episode that it learned from: its held-out verdict stands for that one.
"""

import contextlib
import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

import numpy as np

from guardian_ros.core.errors import GuardianError
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode
from guardian_ros.episodes.kept import stored
from guardian_ros.episodes.sample import verdict_in
from guardian_ros.evaluate.comparison import paired
from guardian_ros.evaluate.statistics import Figures
from guardian_ros.judges.base import Judge
from guardian_ros.judges.load import load_judge, load_taught
from guardian_ros.judges.manifest import MANIFEST, TASKS, Manifest
from guardian_ros.judges.wrappers.calibration import Calibrated
from guardian_ros.teach.asking import judgements
from guardian_ros.teach.trial import Trial, Tried

MOST_ASKED: Final = 200
MOST_ASKED_OF_A_MODEL: Final = 30

_CHANCE: Final = 0.3  # Three verdicts put wrong, and none put right, are just enough.

_log = logging.getLogger(__name__)


class Baseline:
    """The judge at `out`, or else the settings' judge, or else a model that they name.

    One that cannot be used must not cost the teaching, so nothing is then compared.

    Attributes:
        manifest: None unless it is a taught judge.
        examples: Those that it keeps, by key.
        outcomes: What it is known to say, by the episode's key.
    """

    def __init__(self, out: Path, settings: Settings) -> None:
        self._settings, self._problem = settings, ""
        self._name = "the node, when they were recorded"
        self.manifest: Manifest | None = None
        self.examples: dict[str, Episode] = {}
        self.outcomes: dict[str, str] = {}
        named = str(out) if (out / MANIFEST).exists() else settings.judge
        try:
            if named:
                self._read(Manifest.named(named, settings.cache_dir))
        except GuardianError as error:
            self._name, self._problem = named, str(error)
            _log.warning("The new judge cannot be compared with the old one. %s", error)

    def ask(self, episodes: Mapping[str, Episode], sample: Sequence[str], most: int | None) -> None:
        """Add to `outcomes`. With no judge, the node's recorded verdicts on `sample` are taken."""
        settings, taught = self._settings, self.manifest
        if not (taught or settings.server_url or settings.model.strip().lower() != "auto"):
            self.outcomes = {k: str(verdict_in(episodes[k].extra).get("outcome")) for k in sample}
            return
        if most is None:
            most = MOST_ASKED if taught and taught.is_small else MOST_ASKED_OF_A_MODEL
        new = {
            key: episode
            for key, episode in episodes.items()
            if key not in self.examples and key not in self.outcomes
            if not taught or taught.knows(episode.instruction)
        }
        if self._problem or not (asked := balanced(new, most)):
            return
        _log.info("Testing the judge that this one would replace.")
        try:
            with contextlib.closing(self._load()) as judge:
                found = judgements(judge, asked, settings, "Baseline")
                self._name = judge.name
        except GuardianError as error:
            self._problem = str(error)
        else:
            self.outcomes |= {key: judgement.outcome.value for key, judgement in found.items()}

    def compare(self, tried: Sequence[Tried]) -> Figures:
        """It has a `conclusion`, and `worse` says whether that rejects the new judge."""
        counts = np.zeros((2, 4), np.int64)
        for new in tried:
            if new.recorded and new.key in self.outcomes:
                old = replace(new, outcome=self.outcomes[new.key])
                counts[int(new.kind == "success"), 2 * (not new.right) + (not old.right)] += 1
        if self._problem or not counts.any():
            why = self._problem or "They were tested on no episode in common."
            return {
                "base_judge": self._name if self.manifest or self._problem else None,
                "error": why,
                "worse": False,
                "conclusion": f"It was not compared with the judge that it would replace. {why}",
            }
        figures = paired(counts, np.random.default_rng(0))
        if figures["gain"] is None:
            worse = figures["broken"] > figures["fixed"] and figures["mcnemar_p_value"] < _CHANCE
        else:
            worse = figures["gain"] < 0 and figures["gain_p_value"] < _CHANCE
        said = (
            f"It is {'worse than' if worse else 'not shown to be worse than'} the judge that it "
            f"would replace ({self._name}): of {figures['episodes']} held-out episodes, it puts "
            f"{figures['fixed']} right and {figures['broken']} wrong."
        )
        return figures | {
            "base_judge": self._name,
            "both_right": int(counts[:, 0].sum()),
            "worse": worse,
            "conclusion": said,
        }

    def _read(self, taught: Manifest) -> None:
        self.manifest, self._name = taught, f"{taught.method} {taught.digest[:8]}"
        for home in (taught.folder / TASKS / key for key in taught.tasks):
            self.examples |= stored(home)
            if trial := Trial.open(home):
                self.outcomes |= {one.key: one.outcome for one in trial.tried if one.recorded}
        # A method that keeps no examples knows an episode by the digest of the original.
        for key, example in self.examples.items():
            if key in self.outcomes and "origin" in example.extra:
                self.outcomes[example.extra["origin"]] = self.outcomes[key]

    def _load(self) -> Judge:
        settings = replace(self._settings, explain="never", judge="")
        if self.manifest:
            return Calibrated(load_taught(self.manifest, settings), self.manifest.calibration)
        return load_judge(settings)


def balanced(episodes: Mapping[str, Episode], count: int) -> dict[str, Episode]:
    """`count` at random, from the two classes by turns."""
    keys = random.Random(0).sample(list(episodes), len(episodes))
    classes = ([key for key in keys if episodes[key].success is label] for label in (True, False))
    ranked = sorted(pair for own in classes for pair in enumerate(own))
    return {key: episodes[key] for _, key in ranked[:count]}
