"""The taught judge for many instructions: a small head on a frozen encoder. It needs no PyTorch."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Final

import numpy as np
from cachetools import LRUCache

from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Fault, Judgement, Outcome, undecided, untaught
from guardian_ros.judges.base import Judge, explains
from guardian_ros.judges.head import patch_features
from guardian_ros.judges.head.familiarity import Familiarity
from guardian_ros.judges.head.reading import read_outputs
from guardian_ros.judges.head.vocabulary import Vocabulary
from guardian_ros.judges.manifest import Manifest
from guardian_ros.runtimes.arrays import load_arrays
from guardian_ros.runtimes.export.checkpoint import Floats
from guardian_ros.runtimes.feature_cache import Encode, digest_of_frame
from guardian_ros.runtimes.graphs import on_best_device, open_graph
from guardian_ros.runtimes.patch_encoder import GRID, PatchEncoder
from guardian_ros.runtimes.source import Source

GRAPH: Final = "head.onnx"
ARRAYS: Final = "arrays.safetensors"
VOCABULARY: Final = "vocabulary.json"

_FRAMES_KEPT = 32


@dataclass(frozen=True)
class _Seen:
    channels: Floats
    mean_feature: Floats


class HeadJudge(Judge):
    """PASS above the calibration's upper threshold, and otherwise FAIL with its likeliest cause.

    Args:
        encoding: Gives the function that encodes frames, so that teaching can cache them.

    Raises:
        GuardianError: The encoder is not the one that was taught on, or does not run on `device`.
    """

    reads_signals = False

    def __init__(
        self,
        taught: Manifest,
        settings: Settings,
        device: str,
        encoding: Callable[[PatchEncoder], Encode] = lambda encoder: encoder.encode,
    ) -> None:
        cache, folder = cache_root(settings), taught.folder
        source = Source.named(taught.encoder)
        encoder = PatchEncoder(source, device, cache, settings.threads)
        if encoder.digest != taught.details["encoder_digest"]:
            raise InputError(
                f"The judge {folder} was taught on other weights than {taught.encoder} has here. "
                "Restore that encoder, or teach the judge again."
            )
        self._encode = encoding(encoder)
        self._taught, self._explain = taught, settings.explain
        self._vocabulary = Vocabulary.from_json((folder / VOCABULARY).read_bytes())
        arrays = load_arrays(folder / ARRAYS)
        self._projection = arrays.pop("projection")
        self._familiarity = Familiarity.of_arrays(arrays)
        shape = (2, len(taught.cameras), GRID**2, patch_features.CHANNELS)
        start, end = np.random.default_rng(0).random(shape, np.float32)
        example = {"start": start, "end": end, "cues": self._vocabulary.encode("")}
        self._session = open_graph(folder / GRAPH, device, example, cache, settings.threads)
        self._seen: LRUCache[str, _Seen] = LRUCache(_FRAMES_KEPT)
        self.name = f"head {taught.digest[:8]} over {source.title} on {device} fp32"
        self.fingerprint = f"{taught.digest} {device} {taught.calibration} {settings.explain}"

    def prepare(self, question: Question, stop: Stop) -> None:
        for view in question.views:
            self._see(view.start, stop)

    def before(self, question: Question) -> Judgement | None:
        why = self._vocabulary.novelty(question.subtask)
        return untaught(why, self.name) if why else None

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        ends = [view.end for view in question.views if view.end is not None]
        if len(ends) != len(self._taught.cameras):
            raise Undecided(Fault.BAD_REQUEST, "A subtask needs a start and an end frame a view.")
        names = [view.name for view in question.views]
        before = [self._see(view.start, stop) for view in question.views]
        after = [self._see(frame, stop) for frame in ends]
        inputs = {
            "start": np.stack([seen.channels for seen in before]),
            "end": np.stack([seen.channels for seen in after]),
            "cues": self._vocabulary.encode(question.subtask),
        }
        outputs = self._session.run(inputs, stop)
        if not all(np.isfinite(value).all() for value in outputs.values()):
            raise Undecided(Fault.MODEL_ERROR, "The head's outputs are not finite.")
        taught = self._taught.details["categories"]
        reading = read_outputs(outputs, question.subtask, self._vocabulary, names, taught)
        details = {"head_p_success": f"{reading.p_success:.6g}"}
        unknown = self.before(question)
        if unknown is None and (why := self._strange(names, before, after)):
            unknown = undecided(Fault.UNFAMILIAR, why, self.name)
        if unknown is not None:
            yield replace(unknown, details={**details, **unknown.details})
            return
        if reading.instead:
            details["seen_instead"] = reading.instead
        passed = self._taught.calibration.outcome(reading.p_success) is Outcome.PASS
        explain = explains(self._explain, passed=passed)
        reasoning, evidence = reading.explain(passed=passed) if explain else ("", ())
        yield Judgement(
            outcome=Outcome.PASS if passed else Outcome.FAIL,
            p_success=reading.p_success,
            category="" if passed else reading.category,
            reasoning=reasoning,
            judge=self.name,
            evidence=evidence,
            seen_instead=reading.instead,
            details=details,
        )

    def aside(self) -> Judge:
        other = copy.copy(self)
        other._seen = LRUCache(_FRAMES_KEPT)
        return other

    def close(self) -> None:
        for name in ("_session", "_encode"):
            vars(self).pop(name, None)

    def _strange(self, names: list[str], before: list[_Seen], after: list[_Seen]) -> str:
        strange = [
            name
            for n, name in enumerate(names)
            if max(self._familiarity.distance(n, s[n].mean_feature) for s in (before, after)) > 1
        ]
        if not strange:
            return ""
        return f"It was taught nothing like what these views show: {', '.join(strange)}."

    def _see(self, frame: Pixels, stop: Stop) -> _Seen:
        digest = digest_of_frame(frame)
        if digest not in self._seen:
            features = self._encode(frame, stop)
            channels = patch_features.channels_of(
                features, patch_features.colours_of(frame), self._projection
            )
            self._seen[digest] = _Seen(channels, features.mean(axis=0))
        return self._seen[digest]


def load(taught: Manifest, settings: Settings) -> Judge:
    judge, fallback = on_best_device(settings, lambda device: HeadJudge(taught, settings, device))
    judge.name += fallback
    return judge
