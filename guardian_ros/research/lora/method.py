"""The method `lora`: Guardian's fine-tuning of the language model, with the vision tower frozen."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Final

from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError, SetupError
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode, EpisodeWriter
from guardian_ros.judges.vlm.finetuned import MODEL
from guardian_ros.teach.methods.base import option
from guardian_ros.teach.methods.trained.calibrate import local_model
from guardian_ros.teach.methods.trained.method import Learned, Trained, TrainingSet

STYLES: Final = ("answer", "dropout", "reasoning")
SHORT, THINKING = "guardian", "guardian-thinking"


@dataclass(frozen=True, kw_only=True)
class LoraRun:
    """What the trainer's processes are told. `episodes`, `out` and `cache` are folders."""

    model: str
    episodes: str
    out: str
    cache: str
    style: str = "answer"
    epochs: int = 3
    rank: int = 16
    rate: float = 1e-3
    threads: int = 0
    seed: int = 0


@dataclass(frozen=True)
class Lora(Trained):
    name = "lora"
    usual_synthetic = 1

    lora_style: str = option(
        LoraRun.style,
        "Teach the answer only (default); reasoning half the time, and not asked for later; or "
        "reasoning first.",
        choices=STYLES,
    )
    lora_epochs: int = option(LoraRun.epochs, f"Passes ({LoraRun.epochs}).", type=int)
    lora_rank: int = option(LoraRun.rank, f"The rank ({LoraRun.rank}).", type=int)
    lora_rate: float = option(LoraRun.rate, f"The learning rate ({LoraRun.rate}).", type=float)

    def __post_init__(self) -> None:
        epochs, rank, rate = self.lora_epochs, self.lora_rank, self.lora_rate
        if not (1 <= epochs <= 100 and 1 <= rank <= 256 and 0 < rate <= 0.1):
            raise InputError("LoRA takes 1 to 100 epochs, rank 1 to 256 and a rate up to 0.1.")

    def train(self, training_set: TrainingSet) -> Learned:
        settings, episodes = training_set.settings, [*training_set.episodes, *training_set.plans]
        _check(settings, episodes, self.lora_style)
        cache = cache_root(settings)
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="lora-", dir=cache) as scratch:
            job = LoraRun(
                model=local_model(settings),
                episodes=scratch,
                out=str(training_set.folder / MODEL),
                cache=str(cache),
                threads=settings.threads,
                seed=training_set.seed,
                style=self.lora_style,
                epochs=self.lora_epochs,
                rank=self.lora_rank,
                rate=self.lora_rate,
            )
            writer = EpisodeWriter(Path(scratch))
            for n, e in enumerate(episodes):
                truth = {"success": e.success, "category": e.category, "reasoning": e.reasoning}
                writer.append(str(n), e.question(), **truth)
            _launch(job)
        prompt = THINKING if job.style == "reasoning" else SHORT
        pinned = {"prompt": prompt, "plan_prompt": prompt, "crop": "none"}
        return Learned(job.model, {"settings": pinned, "style": job.style, "epochs": job.epochs})


def _check(settings: Settings, episodes: list[Episode], style: str) -> None:
    if not importlib.util.find_spec("peft"):
        raise SetupError(
            "LoRA needs the 'torch' extra: pip install '.[torch]' in the source folder."
        )
    if (settings.prompt, settings.crop, settings.server_url) != ("auto", "none", ""):
        raise InputError(
            "LoRA trains a local model on whole frames: unset prompt, crop and server_url."
        )
    if style != "answer" and 2 * sum(bool(e.reasoning) for e in episodes) < len(episodes):
        raise InputError(
            f"--lora-style {style} needs 'reasoning' in at least half the episodes. "
            "`guardian synthesize` can write it with a model server."
        )


def _launch(job: LoraRun) -> None:
    """Accelerate starts a process for each GPU, or follows the user's `accelerate config`."""
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--main_process_ip=127.0.0.1"]
    done = subprocess.run(
        [*launcher, "--module", "guardian_ros.research.lora.trainer", json.dumps(asdict(job))],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        stdout=sys.__stderr__,
        check=False,
    )
    if done.returncode:
        raise SetupError("Training failed; its error is above. Nothing was replaced.")
