"""The method `lora`: Guardian's fine-tuning of the language model, with the vision tower frozen."""

import argparse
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
from guardian_ros.episodes import EpisodeWriter
from guardian_ros.judges.vlm.finetuned import MODEL
from guardian_ros.runtimes.gpu import find_gpu
from guardian_ros.runtimes.load import source_for
from guardian_ros.teach.methods.base import Learned, TrainingSet

SYNTHETIC: Final = 1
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

    def check(self) -> None:
        if not (1 <= self.epochs <= 100 and 1 <= self.rank <= 256 and 0 < self.rate <= 0.1):
            raise InputError("LoRA takes 1 to 100 epochs, rank 1 to 256 and a rate up to 0.1.")


def add_arguments(group: "argparse._ArgumentGroup") -> None:
    group.add_argument(
        "--lora-style",
        choices=STYLES,
        default=LoraRun.style,
        help="Teach the answer only (default); reasoning half the time, and not asked for later; "
        "or reasoning first.",
    )
    for name, what in (("epochs", "Passes"), ("rank", "The rank"), ("rate", "The learning rate")):
        default = getattr(LoraRun, name)
        group.add_argument(
            f"--lora-{name}", type=type(default), default=default, help=f"{what} ({default})."
        )


def train(training_set: TrainingSet) -> Learned:
    settings, options = training_set.settings, training_set.options
    if not importlib.util.find_spec("peft"):
        raise SetupError(
            "LoRA needs the 'torch' extra: pip install '.[torch]' in the source folder."
        )
    if (settings.prompt, settings.crop, settings.server_url) != ("auto", "none", ""):
        raise InputError(
            "LoRA trains a local model on whole frames: unset prompt, crop and server_url."
        )
    episodes = [*training_set.episodes, *training_set.plans]
    if options.lora_style != "answer" and 2 * sum(bool(e.reasoning) for e in episodes) < len(
        episodes
    ):
        raise InputError(
            f"--lora-style {options.lora_style} needs 'reasoning' in at least half the episodes. "
            "`guardian synthesize` can write it with a model server."
        )
    source = source_for(settings, None if settings.runtime == "cpu" else find_gpu())
    cache = cache_root(settings)
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="lora-", dir=cache) as scratch:
        job = LoraRun(
            model=str(source.folder or source.name),
            episodes=scratch,
            out=str(training_set.folder / MODEL),
            cache=str(cache),
            threads=settings.threads,
            seed=training_set.seed,
            **{n: getattr(options, f"lora_{n}") for n in ("style", "epochs", "rank", "rate")},
        )
        job.check()
        writer = EpisodeWriter(Path(scratch))
        for n, e in enumerate(episodes):
            writer.append(
                str(n), e.question(), success=e.success, category=e.category, reasoning=e.reasoning
            )
        _launch(job)
    prompt = THINKING if job.style == "reasoning" else SHORT
    pinned = {"prompt": prompt, "plan_prompt": prompt, "crop": "none"}
    return Learned(job.model, {"settings": pinned, "style": job.style, "epochs": job.epochs})


def _launch(job: LoraRun) -> None:
    """Accelerate starts a process for each GPU, or follows the user's `accelerate config`."""
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--main_process_ip=127.0.0.1"]
    done = subprocess.run(
        [*launcher, "--module", "guardian_ros.teach.methods.lora.trainer", json.dumps(asdict(job))],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        stdout=sys.__stderr__,
        check=False,
    )
    if done.returncode:
        raise SetupError("Training failed; its error is above. Nothing was replaced.")
