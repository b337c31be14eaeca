"""One process of a LoRA run, on PEFT and Accelerate. Its argument is a `LoraRun` as JSON."""

import json
import random
import sys
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from accelerate import Accelerator
from peft.helpers import disable_input_dtype_casting
from tqdm import tqdm

from guardian_ros.core.errors import GuardianError, SetupError
from guardian_ros.episodes import Episode, read_folder
from guardian_ros.research.lora.examples import Example, ExportedTower, example
from guardian_ros.research.lora.method import LoraRun
from guardian_ros.research.lora.pairing import paired
from guardian_ros.runtimes.cpu import cpu_has
from guardian_ros.runtimes.source import Source
from guardian_ros.runtimes.torch_runtime import TorchRuntime

_BATCH = 4  # Episodes to an update, in each process. One at a time, so that nothing is padded.
_OUTCOME_WEIGHT = 2.0  # Of that one token, against the mean of the whole reply.
_TARGETS = r".*(language|text)_model.*\.(q|k|v|o|gate|up|down)_proj"


def run(job: LoraRun) -> None:
    if not hasattr(torch.optim, "Muon"):
        raise SetupError(f"LoRA needs PyTorch 2.9 or later, and this is {torch.__version__}.")
    accelerator = Accelerator(gradient_accumulation_steps=_BATCH)
    transformers.set_seed(job.seed)
    source = Source.named(job.model)
    on_cpu = accelerator.device.type == "cpu"
    halves = not on_cpu or cpu_has("bf16")
    runtime = TorchRuntime(source, "bf16" if halves else "fp32", job.threads)
    base, tower = runtime.network, None
    # In these families an image is nothing but its embeddings.
    if on_cpu and base.config.model_type in ("smolvlm", "idefics3", "internvl"):
        tower = ExportedTower(source, job)
    elif not on_cpu:
        base.gradient_checkpointing_enable({"use_reentrant": False})
    config = peft.LoraConfig(r=job.rank, lora_alpha=2 * job.rank, target_modules=_TARGETS)
    model = peft.get_peft_model(base, config)
    config.base_model_name_or_path = job.model
    episodes = [row for row in read_folder(Path(job.episodes)) if isinstance(row, Episode)]
    # What tells two episodes apart is a faint part of the gradient, which Muon scales up.
    optimizer = torch.optim.Muon(
        [p for p in model.parameters() if p.requires_grad],
        job.rate,
        weight_decay=0,
        momentum=0.9,
        adjust_lr_fn="match_rms_adamw",
    )
    rng = random.Random(job.seed)  # The same in each process, which then takes its share.
    pairs = [pair for _ in range(job.epochs) for pair in paired(episodes, rng)]
    loader = torch.utils.data.DataLoader([n for pair in pairs for n in pair], batch_size=2)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    order = [n for pair in loader for n in pair.tolist()]
    model.train()
    bar = tqdm(order, desc="Training", mininterval=5, disable=not accelerator.is_main_process)
    with disable_input_dtype_casting(model):  # Autocast does it, with fewer copies.
        for step, index in enumerate(bar):
            episode, done = episodes[index], step / len(order)
            wanted = {"answer": False, "dropout": rng.random() < 0.5, "reasoning": True}[job.style]
            taught = example(
                runtime, episode, think=wanted and bool(episode.reasoning), tower=tower
            )
            for group in optimizer.param_groups:  # A short warm-up, then straight down to zero.
                group["lr"] = job.rate * min(20 * (step + 1) / len(order), 1 - done)
            with accelerator.accumulate(model):
                with torch.autocast(accelerator.device.type, torch.bfloat16, enabled=halves):
                    loss = _loss(model, taught)
                accelerator.backward(loss)
                if accelerator.sync_gradients:
                    accelerator.clip_grad_norm_(model.parameters(), 1.0)
                optimizer.step()
                optimizer.zero_grad()
            bar.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
    if accelerator.is_main_process:
        accelerator.unwrap_model(model).save_pretrained(job.out, save_embedding_layers=False)
        Path(job.out, "README.md").unlink(missing_ok=True)  # PEFT's empty model card.
    accelerator.end_training()


def _loss(model: Any, taught: Example) -> torch.Tensor:
    logits = model(**taught.inputs, use_cache=False, logits_to_keep=len(taught.reply)).logits[0]
    each = torch.nn.functional.cross_entropy(
        logits.float(), taught.reply.to(logits.device), reduction="none"
    )
    return each.mean() + _OUTCOME_WEIGHT * each[taught.outcome]


if __name__ == "__main__":
    try:
        run(LoraRun(**json.loads(sys.argv[1])))
    except GuardianError as error:
        sys.exit(f"guardian: {error}")
