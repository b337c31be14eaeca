"""What the console costs: its pages on a long recording, and the node's stall while it is watched.

    python benchmarks/console.py pages 100 1000000
    python benchmarks/console.py stall --rounds 5 --verdicts 10

Both use real Chromium. A page's time runs from opening its address until its content and its
pictures are there. The stall is the time that a planner waits for a verdict of the cell's judge.
"""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from guardian_ros.bench.scenes import Scenes
from guardian_ros.core.request import Report, Request
from guardian_ros.core.timeline import Frame, Timeline, View
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.outputs.recorder import Recording

PAGES = {
    "live": ".verdict",
    "show": ".choices",
    "history": ".attempts",
    "history?page=200": "main > section .row > *",
    "history?hours=24&shown=wrong": "main > section .row > *",
    "history?search=job-77": "main > section .row > *",
    "review": ".choices",
    "teach": "table",
}
PICTURES = "() => [...document.images].every((i) => i.complete || i.loading === 'lazy')"
TASKS = 20
CLIP_FRAMES = 2


@contextlib.contextmanager
def console(*words):
    command = [sys.executable, "-m", "guardian_ros", "console", "--port=0", "--json", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["address"], psutil.Process(process.pid)
        finally:
            process.terminate()


@contextlib.contextmanager
def chromium():
    with sync_playwright() as driver:
        path = shutil.which("chromium") or shutil.which("google-chrome")
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu"])


def record(folder, count):
    """One attempt as the node saves it, and then copies with other ids, tasks and verdicts."""
    rng, question = np.random.default_rng(0), Scenes().question(3)
    clips = tuple(
        View(v.name, frames=[Frame.of(n / 5, v.end if n else v.start) for n in range(CLIP_FRAMES)])
        for v in question.views
    )
    verdict = Request("a", question.subtask).verdict(Judgement(outcome=Outcome.PASS))
    Recording(folder, 10**9).save("first", Report(verdict, Timeline(clips)))
    row, now = json.loads((folder / "episodes.jsonl").read_text()), time.time()
    with (
        (folder / "episodes.jsonl").open("w") as rows,
        (folder / "labels.jsonl").open("w") as given,
    ):
        for n in range(count):
            when = time.gmtime(now - 10 * (count - n))
            name = f"{time.strftime('%Y%m%dT%H%M%SZ', when)}-{n:08x}"
            row["verdict"] |= {"attempt_id": f"try-{n}", "episode_id": f"job-{n // TASKS}"}
            chance = rng.beta(3, 1)
            row["verdict"] |= {"outcome": "pass" if chance > 0.5 else "fail", "p_success": chance}
            print(json.dumps(row | {"id": name, "instruction": f"task {n % TASKS}"}), file=rows)
            if rng.random() < 0.2:
                label = {"version": 1, "id": name, "success": rng.random() < chance}
                print(json.dumps(label), file=given)


def rss_mb(process):
    return round(process.memory_info().rss / 1e6)


def label_times(address):
    """Each is a label, its undoing, and the next attempt's id."""
    with httpx.Client(base_url=f"{address}api/", timeout=60, trust_env=False) as site:
        for name in site.get("review").json()["ids"][:20]:
            began = time.monotonic()
            given = site.post("label", json={"id": name, "success": True}).json()["label"]
            undoing = {"id": name, "success": None, "replacing": given["serial"]}
            site.post("label", json=undoing).raise_for_status()
            site.get("review").raise_for_status()
            yield time.monotonic() - began


def pages(args):
    with chromium() as browser:
        for count in args.attempts:
            with tempfile.TemporaryDirectory() as folder:
                record(Path(folder, "recording"), count)
                os.environ["XDG_CACHE_HOME"], starts = folder, []
                for _ in range(2):  # The first makes the index.
                    with console(f"{folder}/recording", "--no-node") as (address, process):
                        httpx.get(f"{address}api/state", timeout=60, trust_env=False)
                        starts.append([round(sum(process.cpu_times()[:2]), 1), rss_mb(process)])
                with console(f"{folder}/recording", "--no-node") as (address, process):
                    seconds, used = ({name: [] for name in PAGES} for _ in range(2))
                    page = browser.new_page()
                    page.set_default_timeout(300_000)
                    for name in [*PAGES] * args.visits:
                        page.goto("about:blank")
                        began, before = time.monotonic(), sum(process.cpu_times()[:2])
                        page.goto(f"{address}#{name}")
                        page.wait_for_selector(PAGES[name])
                        page.wait_for_function(PICTURES)
                        seconds[name].append(time.monotonic() - began)
                        used[name].append(sum(process.cpu_times()[:2]) - before)
                    page.close()
                    found = {
                        "attempts": count,
                        "slowest_s": {n: round(max(s), 2) for n, s in seconds.items()},
                        "median_s": {n: round(statistics.median(s), 2) for n, s in seconds.items()},
                        "most_console_cpu_s": {n: round(max(s), 2) for n, s in used.items()},
                        "slowest_label_s": round(max(label_times(address)), 3),
                        "rss_mb": rss_mb(process),
                        "first_and_second_start_cpu_s_and_mb": starts,
                        "index_mb": sum(f.stat().st_size for f in Path(folder).rglob("*.sqlite*"))
                        // 10**6,
                    }
                    print(json.dumps(found), flush=True)


def stall(args):
    """Rounds with no browser and with two alternate, so that a drift falls on both."""
    from guardian_ros.plans.reader import read_plan
    from guardian_ros.ros.tools.playback import Playback
    from guardian_ros.ros.tools.process import local_context, node_process
    from guardian_ros.sim.cameras import Cameras
    from guardian_ros.sim.cell import Cell
    from guardian_ros.sim.parameters import CAMERA_PARAMETERS, CAMERAS, PARAMETERS

    cell = Cell(0, plan_failures=0)
    step = read_plan(cell.plan()).steps[0]
    with contextlib.closing(Cameras(cell.world)) as rendered:
        start = [frame.repeat(2, 0).repeat(2, 1) for frame in rendered.frames().values()]
        cell.run(step, "")
        end = [frame.repeat(2, 0).repeat(2, 1) for frame in rendered.frames().values()]
    stalls = {0: [], 2: []}
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        context = stack.enter_context(local_context())
        own = {"judge": "cell", "allow_guess": False, "record_dir": f"{folder}/recording"}
        node = stack.enter_context(node_process(PARAMETERS | CAMERA_PARAMETERS | own, context))
        topics = [CAMERA_PARAMETERS[f"camera.{name}.topic"] for name in CAMERAS]
        cameras = stack.enter_context(Playback(context, node.namespace, topics, args.rate))
        address, _ = stack.enter_context(console(f"--node={node.namespace}/guardian"))
        ours = set(psutil.Process().children(recursive=True))
        browser = stack.enter_context(chromium())

        def verdict():
            cameras.show(start)
            time.sleep(args.settle / 10)
            attempt = node.client.begin(step.phrase)
            time.sleep(args.settle / 5)
            cameras.show(end)
            began = time.monotonic()
            if (found := node.client.verify(attempt)).fault:
                raise SystemExit(f"The node gave no verdict: {found.reasoning}")
            return time.monotonic() - began

        verdict()
        for watchers in [0, 2] * args.rounds:
            opened = [browser.new_page() for _ in range(watchers)]
            for page in opened:
                page.goto(f"{address}#live")
                page.wait_for_selector("canvas", timeout=300_000)
            # A tablet draws with its own processor, so these give way to everything else.
            for process in set(psutil.Process().children(recursive=True)) - ours:
                with contextlib.suppress(psutil.Error, OSError):
                    for thread in process.threads():
                        os.sched_setscheduler(thread.id, os.SCHED_IDLE, os.sched_param(0))
            time.sleep(args.settle)  # The console lets go of the cameras after five seconds.
            stalls[watchers] += [verdict() for _ in range(args.verdicts)]
            for page in opened:
                page.close()
    rng = np.random.default_rng(0)
    none, two = (np.median(rng.choice(s, (2000, len(s))), axis=1) for s in stalls.values())
    medians = [statistics.median(found) for found in stalls.values()]
    found = {"none_s": medians[0], "two_browsers_s": medians[1], "ratio": medians[1] / medians[0]}
    interval = np.quantile(two / none, [0.025, 0.975]).round(3).tolist()
    print(json.dumps({k: round(v, 3) for k, v in found.items()} | {"ratio_interval": interval}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    part = parts.add_parser("pages")
    part.add_argument("attempts", type=int, nargs="+")
    part.add_argument("--visits", type=int, default=3)
    part.set_defaults(run=pages)
    part = parts.add_parser("stall")
    part.add_argument("--rounds", type=int, default=5)
    part.add_argument("--verdicts", type=int, default=10, help="In each half of a round.")
    part.add_argument("--rate", type=float, default=15, help="Of three 512 x 512 cameras, in Hz.")
    part.add_argument("--settle", type=float, default=7, help="Seconds before each half.")
    part.set_defaults(run=stall)
    arguments = parser.parse_args()
    arguments.run(arguments)
