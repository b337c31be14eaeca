"""Time and peak memory of an evaluation at several sizes, with a judge that costs nothing.

Run `python benchmarks/evaluation_scale.py 1000 10000`. Each size gets a new process and cache.
"""

import json
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.evaluate.asker import Asker
from guardian_ros.evaluate.cache import AnswerCache
from guardian_ros.evaluate.corpus import Corpus, Selection
from guardian_ros.evaluate.evaluation import evaluate
from guardian_ros.judges.base import Judge


class Guesser(Judge):
    name = fingerprint = "guesser"
    rng = np.random.default_rng(0)

    def judge(self, question, stop):
        p = self.rng.random()
        yield Judgement(outcome=Outcome.PASS if p > 0.5 else Outcome.FAIL, p_success=p)


def measure(size):
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), np.random.default_rng(0)
        for number in range(100):
            blobs = Image.fromarray(rng.integers(0, 256, (12, 16, 3), dtype=np.uint8))
            blobs.resize((384, 288)).save(folder / f"{number}.jpg")
        with (folder / "episodes.jsonl").open("w") as index:
            for n in range(size):
                row = {"id": n, "instruction": f"step {n}", "success": n % 2, "source": n % 5}
                row["views"] = {"main": [f"{frame}.jpg" for frame in rng.integers(100, size=2)]}
                print(json.dumps(row), file=index)
        began = time.perf_counter()
        corpus = Corpus(Selection(paths=[folder]), Settings(), folder)
        evaluate(corpus, Asker(Guesser(), AnswerCache(folder), 30), folder / "out")
        seconds = time.perf_counter() - began
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{size} episodes: {seconds:.1f} s, {time.process_time():.1f} s of CPU, {peak_mb:.0f} MB")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        process = multiprocessing.get_context("spawn").Process(target=measure, args=[int(argument)])
        process.start()
        process.join()
