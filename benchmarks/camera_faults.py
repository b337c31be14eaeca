"""Faults drawn onto real videos: `python benchmarks/camera_faults.py FOLDER`.

Each fault fills a random 20% to 50% of each MP4 in FOLDER, which is then compressed again. A fault
that is missed or misnamed scores 0. The control is the videos as they are.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))  # The tests draw the same faults.

import numpy as np
from damage import BY_TYPE, film, shake, spoilt

from guardian_ros import Settings
from guardian_ros.episodes.video import VideoFrames, length_s
from guardian_ros.evaluate.statistics import ratio
from guardian_ros.evaluate.tables import figure
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.diagnosis import Span
from guardian_ros.research.diagnose.pipeline import Case
from guardian_ros.research.diagnose.taxonomy import Taxonomy


def events_in(path):
    clip = Clip.of_videos({"front": path}, "work", (), Settings())
    return Case(clip, Taxonomy.load()).diagnose(None).events


def trial(path, kind, damage, rng):
    frames = [frame.read() for frame in VideoFrames(path)]
    rate = len(frames) / length_s(path)
    count = round(rng.uniform(0.2, 0.5) * len(frames))
    first = rng.integers(len(frames) - count + 1)
    with tempfile.TemporaryDirectory() as folder:
        spoiled = spoilt(frames, damage, first, first + count)
        events = events_in(film(Path(folder, "spoilt.mp4"), spoiled, rate))
    true = Span(first / rate, (first + count) / rate)
    iou = max((event.span.iou(true) for event in events if event.type == kind), default=0.0)
    return iou, len(events) - bool(iou)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--videos", type=int, help="Take only the first so many.")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    paths = sorted(args.folder.glob("*.mp4"))[: args.videos]
    rng = np.random.default_rng(args.seed)
    print(json.dumps({"videos": len(paths), "untouched": sum(len(events_in(p)) for p in paths)}))
    for kind, damages in (BY_TYPE | {"camera_instability": (shake,)}).items():
        ious, extra = np.array([trial(p, kind, d, rng) for p in paths for d in damages]).T
        mean = figure(ratio("iou", ious, np.ones(len(ious)), rng), "iou")
        row = {"trials": len(ious), "iou": mean, "least": ious.min(), "extra_events": extra.sum()}
        print(json.dumps({kind: row}), flush=True)
