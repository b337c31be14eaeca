"""What `model: auto` means on this machine."""

from dataclasses import dataclass
from typing import Final

import psutil

from guardian_ros.runtimes.budget import BUILD, Memory, Weights
from guardian_ros.runtimes.gpu import Gpu
from guardian_ros.runtimes.presets import QWEN_4B, QWEN_8B, SMOLVLM

CANDIDATES: Final = {QWEN_8B: Weights(16.3e9, 15.2e9), QWEN_4B: Weights(8.9e9, 8.05e9)}
"""In FP16. Best first, by FailBench's scores (0.68 and 0.65). The 2B model scored only 0.53."""
SPARE: Final = 0.38
"""The share of the weights that is added for the KV caches and the engines' workspace."""

_SYSTEM_SHARE = 4 * 2**30  # Of the host's memory, for the system and the robot's other nodes.


@dataclass(frozen=True)
class Choice:
    model: str
    why: str


def room_for_a_model(gpu: Gpu) -> Memory:
    """It goes by all the memory, not by what is free, so that each start makes the same choice."""
    if gpu.integrated:
        return Memory(gpu.memory - _SYSTEM_SHARE)
    return Memory(max(0, psutil.virtual_memory().total - _SYSTEM_SHARE), gpu.memory)


def choose_model(gpu: Gpu | None, runtime: str = "auto") -> Choice:
    """The best judge that fits `gpu` under the setting `runtime`, or the CPU when it is None."""
    if gpu is None:
        return Choice(SMOLVLM, "it runs on the CPU, where larger models are too slow")
    # A workstation that cannot build the engines runs the same model on CUDA. A Jetson needs them.
    builds = runtime == "tensorrt" or (runtime == "auto" and gpu.integrated)
    stages = (BUILD, "tensorrt") if builds else ("cuda",)
    room = room_for_a_model(gpu)
    found = f"the {room} that {gpu.name} has for a model"
    for model, weights in CANDIDATES.items():
        if all(room.holds(weights.need(stage, gpu, SPARE)) for stage in stages):
            return Choice(model, f"it is the best published judge that fits {found}")
    return Choice(SMOLVLM, f"Qwen3-VL-4B does not fit {found}; an INT4 model behind server_url may")
