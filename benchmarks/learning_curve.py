"""Accuracy by the episodes taught: `python benchmarks/learning_curve.py FOLDER TEST 50 100`.

Each is taught from that many consecutive episodes of FOLDER, and scored on TEST as by `cell.py`.

The number of training steps for 100 to 500 episodes was changed after seeing a score.
"""

import argparse
import json
import tempfile
from pathlib import Path

from cell import on_episodes

from guardian_ros import Settings
from guardian_ros.episodes import EpisodeWriter, read_folder
from guardian_ros.evaluate.corpus import Selection
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.wrappers.calibration import Calibrated
from guardian_ros.teach.methods.head.method import Head
from guardian_ros.teach.pipeline import TeachOptions, teach

SETTINGS = Settings(threads=1)


def taught_from(episodes, head, folder):
    writer = EpisodeWriter(folder / "episodes", "png")
    for e in episodes:
        writer.append(e.id, e.question(), success=e.success, category=e.category, **e.extra)
    selection, out = Selection(paths=[writer.folder]), folder / "judge"
    teach(TeachOptions(selection=selection, out=out, method=head, force=True), SETTINGS)
    manifest = Manifest.open(out)
    return Calibrated(head.load(manifest, SETTINGS), manifest.calibration)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--skip", type=int, default=0, help="Begin after so many episodes.")
    parser.add_argument("--successes", action="store_true", help="Teach only their successes.")
    parser.add_argument("--steps", type=int)
    args = parser.parse_args()
    for size in args.sizes:
        block = list(read_folder(args.folder))[args.skip :][:size]
        block = [e for e in block if e.success or not args.successes]
        with tempfile.TemporaryDirectory() as name:
            judge = taught_from(block, Head(args.steps), Path(name))
            print(json.dumps({"episodes": len(block), **on_episodes(judge, args.test)}), flush=True)
