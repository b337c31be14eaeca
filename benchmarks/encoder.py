"""The time for one frame of the goal judge's encoder, beside the head's: `encoder.py [FRAMES]`."""

import json
import sys
import time

import numpy as np

from guardian_ros import Settings
from guardian_ros.core.cache import cache_root
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.patch_encoder import FULL, GOAL, PatchEncoder
from guardian_ros.runtimes.source import Source
from guardian_ros.teach.methods.base import DINOV2


def seconds(encoder, frame):
    began = time.perf_counter()
    encoder.encode(frame, Stop())
    return time.perf_counter() - began


if __name__ == "__main__":
    source, cache = Source.named(DINOV2), cache_root(Settings())
    encoders = [PatchEncoder(source, "cpu", cache, 0, recipe) for recipe in (GOAL, FULL)]
    shape = (int(sys.argv[1]) if sys.argv[1:] else 100, 224, 224, 3)
    frames = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    times = np.array([[seconds(encoder, frame) for encoder in encoders] for frame in frames])
    goal_ms, head_ms = (1000 * np.median(times, axis=0)).round(1).tolist()
    ratios = np.quantile(times[:, 0] / times[:, 1], (0.25, 0.5, 0.75)).round(2).tolist()
    found = {"precision": encoders[0].precision, "goal_ms": goal_ms, "head_ms": head_ms}
    print(json.dumps(found | {"ratio_quartiles": ratios}))
