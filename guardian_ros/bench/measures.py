"""The benchmark's parts. Each gives some keys of its result."""

import itertools
import logging
import resource
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from guardian_ros.bench.peer import Peer
from guardian_ros.bench.scenes import NAMES, Scenes
from guardian_ros.bench.stall import measure_stall
from guardian_ros.core.errors import SetupError
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Fault, Judgement, Outcome
from guardian_ros.judges.base import Judge, Wrapper
from guardian_ros.judges.load import load_judge, load_taught
from guardian_ros.judges.manifest import Manifest
from guardian_ros.runtimes.cpu import cpu_has
from guardian_ros.runtimes.load import load_runtime

VIEWS = 3

_log = logging.getLogger(__name__)


class Bench:
    """Measures the judge of `settings` against `transformers` on the checkpoint `baseline`."""

    def __init__(self, settings: Settings, baseline: str, rounds: int) -> None:
        self._settings, self._baseline, self._rounds = settings, baseline, rounds
        self._spent_s: Mapping[str, float] = {}
        self.judge: Judge
        if settings.judge:  # It takes its own cameras and no others.
            taught = Manifest.of(settings)
            self.judge = _Deciding(load_taught(taught, settings))
            known = taught.instructions.samples() or [""]  # It would not look at any other.
            self._scenes = Scenes(names=taught.cameras, subtask=known[0])
            self._views = len(taught.cameras)
        else:
            runtime = load_runtime(settings)
            self.judge, self._spent_s = load_judge(settings, runtime), runtime.spent_s
            self._scenes, self._views = Scenes(), VIEWS
        first_judgement(self.judge, self._scenes.question(self._views))  # To warm up.

    def views(self) -> dict[str, Any]:
        """The stall by number of views, and peak memory. Run it before a baseline is loaded."""
        stalls = {}
        for views in range(1, len(NAMES) + 1):
            _log.info("Stall with %d of %d views", views, len(NAMES))
            stalls[str(views)] = _median(self._stall(views) for _ in range(min(3, self._rounds)))
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        return {"stall_by_views_s": stalls, "peak_memory_mb": round(peak_mb)}

    def stall(self, peer_url: str | None = None) -> dict[str, Any]:
        """Ours, ours judged ahead, the baseline and any peer by turns, so all meet one load."""
        peer = Peer(peer_url, self._settings, self.judge.runtime) if peer_url else None
        baseline = self._fastest_transformers()
        ours, ahead, theirs, stages = [], [], [], []
        for n in range(self._rounds):
            _log.info("Stall against transformers, round %d of %d", n + 1, self._rounds)
            before: dict[str, float] = {}
            ours.append(
                self._stall(self._views, at_finish=lambda b=before: b.update(self._spent_s))
            )
            stages.append({name: s - before[name] for name, s in self._spent_s.items()})
            ahead.append(self._stall(self._views, still_s=ours[-1]))
            question = self._scenes.question(self._views)
            began = time.perf_counter()
            first_judgement(baseline, question)
            theirs.append(time.perf_counter() - began)
            if peer:
                peer.measure(question)
        baseline.close()
        result: dict[str, Any] = {"baseline": baseline.name, "rounds": self._rounds}
        result["views"] = self._views
        for name, seconds in (("stall", ours), ("ahead_stall", ahead), ("baseline", theirs)):
            result[f"{name}_s"] = _median(seconds)
            result[f"{name}_p95_s"] = round(float(np.percentile(seconds, 95)), 4)
        for round_s, spent in zip(ours, stages, strict=True):
            spent["other"] = round_s - sum(spent.values())
        if peer:
            result["peer"] = peer.finish(result["stall_s"])
        return result | {
            "speedup": round(result["baseline_s"] / result["stall_s"], 2),
            "ahead_speedup": round(result["baseline_s"] / result["ahead_stall_s"], 2),
            "stages_s": {name: _median(spent[name] for spent in stages) for name in stages[0]},
        }

    def shift(self, questions: Iterable[Question] | None, samples: int) -> dict[str, Any]:
        """How far P(success) is from that of `transformers` in FP32, with its own processor."""
        reference = self._transformers("fp32")
        pairs: list[list[Judgement]] = []
        for question in itertools.islice(questions or Scenes(seed=1).mixed(), samples):
            _log.info("Shift against FP32, question %d of %d", len(pairs) + 1, samples)
            pairs.append([first_judgement(judge, question) for judge in (self.judge, reference)])
        reference.close()
        shifts = [
            abs(a.p_success - b.p_success)
            for a, b in pairs
            if a.p_success is not None and b.p_success is not None
        ]
        return {
            "shift_samples": len(pairs),
            "shift_mean": round(float(np.mean(shifts)), 4) if shifts else None,
            "shift_max": round(max(shifts), 4) if shifts else None,
            "outcomes_changed": sum(a.outcome is not b.outcome for a, b in pairs),
        }

    def _stall(self, views: int, **how: Any) -> float:
        return measure_stall(self._settings, self.judge, views, self._scenes, **how)

    def _fastest_transformers(self) -> Judge:
        """In the quickest precision that the hardware has, by a trial of each. It is warm."""
        timed = {}
        for precision in (precisions := native_precisions()):
            _log.info("Trying transformers in %s", precision)
            judge = self._transformers(precision)
            for _ in range(min(2, len(precisions))):  # The first warms up.
                began = time.perf_counter()
                first_judgement(judge, self._scenes.question(1))
                timed[precision] = time.perf_counter() - began
            if precision == precisions[-1] == min(timed, key=timed.__getitem__):
                return judge
            judge.close()  # A large model does not fit twice.
        judge = self._transformers(min(timed, key=timed.__getitem__))
        first_judgement(judge, self._scenes.question(1))
        return judge

    def _transformers(self, precision: str) -> Judge:
        settings = replace(
            self._settings, judge="", model=self._baseline, runtime="torch", precision=precision
        )
        return load_judge(settings, load_runtime(settings))


class _Deciding(Wrapper):
    """Drawn scenes are unfamiliar to a head, which does all its work before it says so."""

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        for found in super().judge(question, stop):
            strange = found.fault == Fault.UNFAMILIAR
            yield replace(found, outcome=Outcome.PASS, fault="") if strange else found


def native_precisions() -> tuple[str, ...]:
    """The formats that PyTorch need not emulate here, the likeliest to be quickest last."""
    from guardian_ros.runtimes.torch_runtime import has_cuda

    if has_cuda():
        return ("bf16", "fp16")
    return ("fp32", "bf16") if cpu_has("bf16") else ("fp32",)


def first_judgement(judge: Judge, question: Question, stop: Stop | None = None) -> Judgement:
    judgement = next(judge.stream(question, stop or Stop()))
    if judgement.outcome is Outcome.UNKNOWN:
        raise SetupError(f"{judge.name} gave no verdict to measure. {judgement.reasoning}")
    return judgement


def _median(seconds: Iterable[float]) -> float:
    return round(float(np.median(list(seconds))), 4)
