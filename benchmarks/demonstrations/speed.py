"""The goal judge's time, load and size: `speed.py CELL [--peers]`. It prints a line for each row.

CELL has episodes of one camera under `demos/` and `rollouts/`. The stall is the time from the end
frames to the outcome, once the start frames have been prepared. All that is compared takes turns
on the same frames. A second camera is the first one's mirror image.
"""

import argparse
import contextlib
import functools
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from common import episodes_in, teach_folder
from PIL import Image

from guardian_ros import Settings
from guardian_ros.core.cache import cache_root
from guardian_ros.core.request import Request
from guardian_ros.core.settings import Camera
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import Frame, View
from guardian_ros.episodes import EpisodeWriter
from guardian_ros.judges.goal.arithmetic import on_one_thread
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.manifest import TASKS, Manifest
from guardian_ros.runtimes.export.graph import Graph
from guardian_ros.runtimes.patch_encoder import GOAL, PatchEncoder, squared
from guardian_ros.runtimes.session import Session
from guardian_ros.runtimes.source import Source
from guardian_ros.sensing.stamps import Encoded
from guardian_ros.teach.methods.base import DINOV2
from guardian_ros.verifier.events import Progressed
from guardian_ros.verifier.threads import LiveVerifier

SETTINGS = Settings(runtime="cpu")
CORES = os.sched_getaffinity(0)
PARTS = ("verdict", "watching", "label", "tasks")
CAMERA_HZ, WATCH_HZ = 30, 10
ROUNDED_OPERATIONS = 12 * 24 * 257 * 384**2  # Of DINOv2-small's twelve layers.
FLOAT_OPERATIONS = 12 * 4 * 257**2 * 384


def show(row, **figures):
    print(json.dumps({"row": row, **figures}), flush=True)


def seconds(work, *given):
    time.sleep(0.02)  # For the threads of whatever ran before to stop spinning.
    began = time.perf_counter()
    work(*given)
    return time.perf_counter() - began


def quartiles(values, digits=2):
    return np.quantile(values, [0.25, 0.5, 0.75]).round(digits).tolist()


def noisy(pixels, seed):
    noise = np.random.default_rng(seed).integers(-2, 3, pixels.shape)
    return np.clip(pixels + noise, 0, 255).astype(np.uint8)


def in_two_cameras(episode, *, whole):
    """Both of 640 x 480."""
    [view] = episode.views
    frames = view.frames if whole else (view.frames[0], view.frames[-1])
    large = [(f.time_s, np.asarray(Image.fromarray(f.read()).resize((640, 480)))) for f in frames]
    views = (
        View(name, frames=[Frame.of(time_s, p[:, ::way].copy()) for time_s, p in large])
        for name, way in (("left", 1), ("right", -1))
    )
    return replace(episode.question(), views=tuple(views), signals=())


class Cell:
    def __init__(self, args, home):
        self.args, self.home = args, home
        self.demos = episodes_in(args.cell / "demos")[: args.demos]
        self.rollouts = episodes_in(args.cell / "rollouts")
        self.encoder = PatchEncoder(Source.named(DINOV2), "cpu", cache_root(SETTINGS), 0, GOAL)
        (home / "encoders").symlink_to(cache_root(SETTINGS) / "encoders")
        chosen = [f"--episode={episode.id}" for episode in self.demos]
        took_s = self.teach(args.cell / "demos", "one", "--demos", *chosen)
        frames = sum(len(episode.views[0].frames) for episode in self.demos)
        show("teaching, with no frame cached", demos=len(self.demos), frames=frames, s=took_s)

    def teach(self, source, name, *flags):
        words = (f"--cache-dir={self.home}", "--no-signals", *flags)
        return teach_folder(source, self.home / name, *words)["seconds"]

    def written(self, name, questions, *, success=True):
        writer = EpisodeWriter(self.home / name, "jpg")
        for number, question in enumerate(questions):
            writer.append(f"{name}-{number}", question, success=success)
        return writer.folder

    @functools.cached_property
    def two(self):
        """The folder of a judge of two cameras. It has not seen the last demonstration."""
        clips = (in_two_cameras(episode, whole=True) for episode in self.demos[:-1])
        self.teach(self.written("clips", clips), "two")
        return str(self.home / "two")

    def verdict(self):
        one, two = (
            load_judge(replace(SETTINGS, judge=str(own))) for own in (self.home / "one", self.two)
        )
        chosen = np.random.default_rng(0).permutation(len(self.rollouts))[: self.args.rounds]
        peers, rows = self.fastest_peers() if self.args.peers else {}, []
        for episode in (self.rollouts[n] for n in chosen):
            question = episode.question()
            end, row = question.views[0].end, {}
            row["stall"] = stall_s(one, question)
            row["stall for each of two views"] = (
                stall_s(two, in_two_cameras(episode, whole=False)) / 2
            )
            row["whole verdict"] = seconds(next, one.aside().stream(question, Stop()))
            row["encoder"] = seconds(self.encoder.encode, squared(end), Stop())
            row |= {name: seconds(score, end) for name, score in peers.items()}
            with holding_a_core():
                row["stall, a core held"] = stall_s(one, question)
                row |= {f"{name}, a core held": seconds(own, end) for name, own in peers.items()}
            rows.append(row)
        times = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        for name, own in times.items():
            others = [] if name.startswith(tuple(peers)) else peers
            idle = name.removesuffix(", a core held")
            ratios = {f"over {o}": quartiles(own / times[o]) for o in (*others, idle) if o != name}
            show(name, ms=quartiles(1000 * own, 1), **ratios)
        rounded, floats = peak_rates(self.home, 127 if self.encoder.precision == "int8" else 64)
        floor_s = (ROUNDED_OPERATIONS / rounded + FLOAT_OPERATIONS / floats) / len(CORES)
        show(
            "the encoder's share of the peak",
            share=round(floor_s / np.median(times["encoder"]), 2),
            precision=self.encoder.precision,
            cores=len(CORES),
            giga_operations_a_core={"int8": round(rounded / 1e9), "fp32": round(floats / 1e9)},
        )

    def fastest_peers(self):
        import speed_peers

        ends, fastest = [e.question().views[0].end for e in self.demos], {}
        frame = self.rollouts[0].question().views[0].end
        for name, model in speed_peers.models(ends).items():
            each = speed_peers.runtimes(model, str(self.home / f"{name}.onnx"), frame)
            turns = [[seconds(score, frame) for score in each.values()] for _ in range(8)]
            ms = dict(zip(each, (1000 * np.median(turns[1:], axis=0)).round(1), strict=True))
            show(
                f"{name}'s runtimes", ms=ms, scores=[round(own(frame), 3) for own in each.values()]
            )
            fastest[name] = each[min(ms, key=ms.get)]
        return fastest

    def watching(self):
        question = in_two_cameras(self.demos[-1], whole=True)
        films = {view.name: [frame.read() for frame in view.frames] for view in question.views}
        moving = {name: own + own[-2:0:-1] for name, own in films.items()}
        still = {name: [own[len(own) // 2]] for name, own in films.items()}
        for row, film, cores in (
            ("watching, on one core", moving, {min(CORES)}),
            ("watching, on all cores", moving, CORES),
            ("watching a still scene", still, CORES),
        ):
            os.sched_setaffinity(0, cores)  # New threads inherit it.
            try:
                show(row, **watch(self.two, question.subtask, film, self.args.seconds))
            finally:
                os.sched_setaffinity(0, CORES)

    def label(self):
        """The cell's successes are used again, with other noise, until they are enough."""
        shutil.copytree(self.home / "one", self.home / "many")
        good = itertools.cycle(e.question() for e in self.rollouts if e.success)
        more = (
            replace(
                q, views=tuple(View(v.name, noisy(v.start, n), noisy(v.end, n)) for v in q.views)
            )
            for n, q in zip(range(self.args.many - len(self.demos)), good, strict=False)
        )
        self.teach(self.written("more", more), "many", "--add")
        failure = next(episode for episode in self.rollouts if not episode.success)
        label = self.written("label", [failure.question()], success=False)
        show("one more label", demos=self.args.many, s=self.teach(label, "many", "--add"))

    def tasks(self):
        """Copies of the one task, each under another instruction."""
        taught, folder = Manifest.open(self.home / "one"), self.home / "tasks"
        [(key, instruction)] = taught.tasks.items()
        tasks = {f"{key}-{n}": f"{instruction} {n}" for n in range(self.args.many)}
        for own in tasks:
            shutil.copytree(taught.folder / TASKS / key, folder / TASKS / own)
        replace(taught, folder=folder, details={**taught.details, "tasks": tasks}).sealed().save()
        sizes = [(path.suffix, path.stat().st_size) for path in folder.rglob("*.*")]
        arrays = sum(size for suffix, size in sizes if suffix == ".safetensors")
        disk = {"MB": round(sum(size for _, size in sizes) / 1e6), "arrays": round(arrays / 1e6)}
        command = [sys.executable, __file__, self.args.cell, f"--memory-of={folder}"]
        used = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        show("many tasks", tasks=len(tasks), disk=disk, memory=json.loads(used))


def stall_s(judge, question):
    judge = judge.aside()
    judge.prepare(question.with_timeline(question.timeline.at_start()), Stop())
    return seconds(next, judge.stream(question, Stop()))


@contextlib.contextmanager
def holding_a_core():
    spin = f"import os; os.sched_setaffinity(0, [{min(CORES)}]); print(flush=True)\nwhile 1: pass"
    with subprocess.Popen([sys.executable, "-Sc", spin], stdout=subprocess.PIPE) as other:
        try:
            other.stdout.readline()
            yield
        finally:
            other.kill()


def peak_rates(home, levels, side=1024):
    """One core's operations a second in a large matrix product, in 8 bits and in FP32."""
    matrix = np.random.default_rng(0).integers(levels, size=(side, side), dtype=np.uint8)
    with (home / "peak.weights").open("wb") as file:
        g = Graph(file, "fp32")
        x = g.input("x", matrix.shape, np.uint8)
        g.output("y", g.op("MatMulInteger", x, g.constant(matrix, np.int8)), matrix.shape, np.int32)
        g.save(home / "peak.onnx")
    session, floats = Session(home / "peak.onnx", threads=1), matrix.astype(np.float32)
    with on_one_thread():
        products = (lambda: session.run({"x": matrix}, Stop()), lambda: floats @ floats)
        return [2 * side**3 / min(seconds(own) for _ in range(10)) for own in products]


def watch(judge, subtask, films, duration_s):
    """Through the node's own rules and threads. Each look finds a film's next frame."""
    copies = {n: [[noisy(p, seed) for seed in range(3)] for p in own] for n, own in films.items()}
    cameras = tuple(map(Camera, films))
    settings = replace(SETTINGS, judge=judge, cameras=cameras, watch_hz=WATCH_HZ)
    looks, ticks = [], itertools.count()

    def play(play_s):
        for tick in itertools.islice(ticks, round(play_s * CAMERA_HZ)):
            for name, own in copies.items():
                live.add_frame(name, Encoded.of(own[tick // 3 % len(own)][tick % 3]))
            time.sleep(-time.monotonic() % (1 / CAMERA_HZ))

    with LiveVerifier(settings, load_judge(settings)) as live:
        live.events.listen(Progressed, lambda event: looks.append(event.progress.fault))
        play(0.1)
        live.started(Request("watched", subtask))
        play(1 + duration_s / 5)
        looks.clear()
        began, used = time.perf_counter(), time.process_time()
        play(duration_s)
        passed_s, used = time.perf_counter() - began, time.process_time() - used
    rate_hz, cores = round(looks.count("") / passed_s, 1), round(used / passed_s, 2)
    return {"rate_hz": rate_hz, "cores": cores, "faults": sorted({*looks} - {""})}


def memory_of(args):
    """In a process of its own, which gives a verdict on every task."""
    question, me = episodes_in(args.cell / "rollouts")[0].question(), psutil.Process()
    used = {"imports": me.memory_info().rss}
    judge = load_judge(replace(SETTINGS, judge=args.memory_of))
    used["loaded"] = me.memory_info().rss
    for instruction in Manifest.named(args.memory_of).tasks.values():
        assert "deviation" in judge.decide(replace(question, subtask=instruction), 600).details
    used["all judged"] = me.memory_info().rss
    print(json.dumps({name: round(size / 1e6) for name, size in used.items()}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cell", type=Path)
    add("--peers", action="store_true", help="This needs anomalib and openvino.")
    add("--only", nargs="*", choices=PARTS, default=PARTS, help="Teaching is always timed.")
    add("--demos", type=int, default=10)
    add("--rounds", type=int, default=30, help="Of the verdict.")
    add("--seconds", type=float, default=10, help="Of each watching.")
    add("--many", type=int, default=100, help="Demonstrations for a label, and tasks.")
    add("--memory-of", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.memory_of:
        memory_of(args)
    else:
        with tempfile.TemporaryDirectory() as folder:
            cell = Cell(args, Path(folder))
            for part in args.only:
                getattr(cell, part)()
