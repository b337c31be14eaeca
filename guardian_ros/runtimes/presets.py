"""Short names for models."""

from typing import Final

SMOLVLM: Final = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
QWEN_8B: Final = "Qwen/Qwen3-VL-8B-Instruct"
QWEN_4B: Final = "Qwen/Qwen3-VL-4B-Instruct"

PRESETS: Final = {
    "smolvlm": SMOLVLM,
    "guardian": "paulpacaud/guardian-thinking",
    "internvl3": "OpenGVLab/InternVL3-8B-hf",
    "qwen3-vl": QWEN_8B,
}

REVISIONS: Final = {"facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
"""Hub models that are held at one commit: every taught judge depends on these exact weights."""
