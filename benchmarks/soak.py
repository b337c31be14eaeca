"""A long shift over real DDS: `python benchmarks/soak.py [ATTEMPTS] [--taught]`.

Four planners use one node, which watches, records and diagnoses, while every kind of trouble comes
in turn. The judge says which pictures it was shown, so freshness is checked from the pixels and
not from the node's own stamps. It is scripted or, with `--taught`, a goal judge that is taught the
drawn cell of `test/table.py`, and then each PASS is checked against what its pictures showed.

Buffers move the node's memory by megabytes, which hides a slow leak. So its heap is also weighed
at rest, with the buffers empty, around each fifth of a calm spell. A leak is steady and a pool
grows in steps, so the growth is the median slope between those weights. A last spell leaks on
purpose, to show what the weighing can see.
"""

import argparse
import collections
import contextlib
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from ros_rig import PATIENCE_S, until  # isort: skip

import numpy as np
import psutil
import table
from damage import scene
from fakes import numbered
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from PIL.Image import fromarray
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from scipy.stats import theilslopes
from sensor_msgs.msg import Image, JointState

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Frame, View
from guardian_ros.episodes import EpisodeWriter
from guardian_ros.msg import Progress, Verdict
from guardian_ros.ros.client import Client
from guardian_ros.ros.messages import from_message, to_image, to_time
from guardian_ros.ros.spinning import Spinner, helper_node
from guardian_ros.ros.tools.process import local_context, node_process
from guardian_ros.sensing.buffer import MAX_FRAMES
from guardian_ros.srv import LoadJudge

PLANNERS, MAX_AGE_S = 4, 0.5
SIZES = ((160, 120), (192, 144))
NOISE = np.random.default_rng(0).integers(0, 2, 2**18, np.uint8)
CALM_ATTEMPTS, PARTS = 650, 5
SIGNAL_FAULTS = {
    "signal drops": lambda tick: [],
    "signal is not finite": lambda tick: [float("nan")],
    "signal has two publishers": lambda tick: [0.0, tick] * 2,
}
VANISHING_CLIENT = """
import os, sys, threading
from guardian_ros.ros.client import Client
client = Client(namespace=sys.argv[1], connect_s=60)
client.begin("never verified")
attempt = client.begin(sys.argv[2], task="dawdle")
threading.Timer(0.1, os._exit, [0]).start()
client.verify(attempt)
"""


class Cell:
    """Four cameras, and a scripted judge."""

    cameras, rate_hz, timeout_s, judge = ("front", "left", "right", "wrist"), 30, 2.0, ""

    def __init__(self):
        self.scenes = [[scene(0, 5 * n, *size[::-1]) for n in range(19)] for size in SIZES]

    def frame_at(self, tick, size):
        return stamped(self.scenes[size][tick % len(self.scenes[size])], tick)

    def may_pass(self, start, end):
        return True


class TaughtCell(Cell):
    """One camera. At each tick the block lies where it starts, in the tray, or beside it."""

    cameras, rate_hz, timeout_s = ("top",), 10, 15.0

    def __init__(self, folder):
        self.places = random.Random(0).choices(("start", "tray", "beside"), (12, 5, 3), k=251)
        frames = [
            table.frames(1000 + n, place, lit=place == "tray")[1]
            if place != "start"
            else table.frames(1000 + n)[0]
            for n, place in enumerate(self.places)
        ]
        self.scenes = [[resized(frame, size) for frame in frames] for size in range(len(SIZES))]
        writer, rng = EpisodeWriter(folder / "demos"), random.Random(0)
        for seed in range(10):
            (view,) = table.run(seed).views
            shown = [
                Frame.of(frame.time_s, stamped(resized(frame.read(), 0), rng.randrange(2**20)))
                for frame in view.frames
            ]
            writer.append(f"e{seed}", Question("", table.PUT, (View("top", frames=shown),)))
        self.judge = str(folder / "judge")
        teach = ["teach", folder / "demos", "--demos", "--out", self.judge, "--threads=1"]
        teach += ["--ignore=top=0,0,0.1,0.1"]  # The tick's number.
        subprocess.run([sys.executable, "-m", "guardian_ros", *teach], stdout=2, check=True)

    def may_pass(self, start, end):
        first, last = (self.places[tick % len(self.places)] for tick in (start, end))
        return first != "tray" and last == "tray"


def resized(pixels, size):
    return np.asarray(fromarray(pixels).resize(SIZES[size]))


def stamped(pixels, tick):
    """A camera's picture, which shows its tick's number.

    The scenes repeat, and the node rightly takes a start frame that looks like the last end frame
    for that very frame. So the number has to be a visible change. And without a sensor's noise,
    the node would take the camera for a decoded video, and wait for a freeze to end.
    """
    noise = NOISE[tick % 2**16 :][: pixels.size].reshape(pixels.shape)
    return numbered(pixels ^ noise, tick)


class World:
    """The cameras, a signal and `/clock`. Each sample shows its tick's number."""

    def __init__(self, node, cell):
        self.ticks, self.quiet = 0, False
        self.dropped = self.frozen = self.signal_fault = None
        self.offset_s, self.sizes = 0.0, dict.fromkeys(cell.cameras, 0)
        self._cell, self._shown = cell, {}
        self._clock = node.create_publisher(Clock, "clock", 10)
        self._cameras = {
            name: node.create_publisher(Image, name, qos_profile_sensor_data) for name in self.sizes
        }
        self._joints = node.create_publisher(JointState, "joints", qos_profile_sensor_data)
        node.create_timer(1 / cell.rate_hz, self._tick)

    def wait(self, seconds):
        """A busy machine has fewer ticks in a second, so it waits longer."""
        last = self.ticks + seconds * self._cell.rate_hz
        until(lambda: self.ticks >= last)

    def _tick(self):
        tick = self.ticks = self.ticks + 1
        now = round((100_000 + time.monotonic() + self.offset_s) * 1e9)
        self._clock.publish(Clock(clock=to_time(now)))
        if self.quiet:
            return
        for position in SIGNAL_FAULTS.get(self.signal_fault, lambda tick: [tick])(float(tick)):
            joints = JointState(name=["tick"], position=[position])
            joints.header.stamp = to_time(now)
            self._joints.publish(joints)
        for name, publisher in self._cameras.items():
            if name != self.frozen:
                self._shown[name] = self._cell.frame_at(tick, self.sizes[name])
            if name != self.dropped:
                publisher.publish(to_image(self._shown[name], now))


class Soak:
    def __init__(self, process, context, cell, scales):
        self.process, self.cell, self._scales = process, cell, scales
        self.node = helper_node("soak", context, process.namespace)
        self.world = World(self.node, cell)
        self.counts = collections.defaultdict(collections.Counter)
        self.violations = []
        self.attempts, self.latest_s, self.oldest_s = 0, 0.0, 0.0
        self.latest_trouble = "none"
        self.done, self.leaking = threading.Event(), False
        self._turns = threading.Semaphore(PLANNERS)
        self._others_may_go = threading.Event()
        self._others_may_go.set()
        self._failed, self._starts = collections.defaultdict(set), collections.defaultdict(set)
        self._lock = threading.Lock()
        self._lifecycle = self.node.create_client(ChangeState, "guardian/change_state")
        self.node.create_subscription(Verdict, "guardian/verdicts", self._published, 1000)
        self._judges = self.node.create_client(LoadJudge, "guardian/load_judge")
        self.node.create_subscription(Progress, "guardian/progress", self._progressed, 1000)

    def plan(self, number):
        rng = random.Random(number)
        with Client(namespace=self.process.namespace, connect_s=PATIENCE_S) as client:
            assert client.wait_until_active(PATIENCE_S)
            for episode in itertools.count():
                for _ in range(rng.randint(1, 5)):
                    self._others_may_go.wait()
                    if self.done.is_set():
                        return
                    task = "leak" if self.leaking else "work" if episode % 3 else "fail"
                    with self._turns:
                        self._attempt(client, task, f"{number}-{episode}")

    def _attempt(self, client, task, episode, meanwhile=lambda: None):
        timeout_s = self.cell.timeout_s
        began, first_tick = time.monotonic(), self.world.ticks
        receipt = client.begin(table.PUT, task=task, episode_id=episode)
        begun_s = time.monotonic() - began
        if not receipt.fault:
            meanwhile()
        ended, last_tick = time.monotonic(), self.world.ticks
        verdict = client.verify(receipt, timeout_s=timeout_s)
        waited_s = max(begun_s, time.monotonic() - ended)
        if verdict.fault == "unavailable":
            self.violations.append(f"Unanswered: {verdict.reasoning}")
        elif verdict.fault:
            time.sleep(0.3)
        else:
            self._check_frames(verdict, first_tick, last_tick)
            again = client.verify(receipt, timeout_s=timeout_s)
            if not again.fault and again.retries_used != verdict.retries_used:
                self.violations.append(f"Asking twice counted twice: {again}")
        with self._lock:
            self.attempts += 1
            self.latest_s = max(self.latest_s, waited_s - timeout_s)
            self.counts["verdicts"][verdict.fault or verdict.outcome.value] += 1

    def _check_frames(self, verdict, first_tick, last_tick):
        """A retry may begin with the very picture that a failed try of its episode began with."""
        ticks, cameras = json.loads(verdict.details["ticks"]), self.cell.cameras
        inherited = self._starts[verdict.episode_id] if "retry_of" in verdict.details else ()
        for name, (start, end) in zip((*cameras, "joints"), ticks, strict=True):
            early = 0 if (name, start) in inherited else first_tick - start
            age_s = max(early, last_tick - end) / self.cell.rate_hz
            self.oldest_s = max(self.oldest_s, age_s)
            if end <= start or age_s > 2 * MAX_AGE_S:
                self.violations.append(f"{self.latest_trouble}: {ticks} is {age_s:.2f} s old.")
        if not verdict.passed:
            starts = (start for start, _ in ticks)
            self._starts[verdict.episode_id].update(zip(cameras, starts, strict=False))
        elif not self.cell.may_pass(*ticks[0]):
            self.violations.append(f"{self.latest_trouble}: {ticks} is a false PASS.")

    def _published(self, message):
        verdict = from_message(message)
        if verdict.outcome == "fail":
            failed = self._failed[verdict.episode_id]
            twice = verdict.attempt_id in failed
            failed.add(verdict.attempt_id)
            if twice or verdict.retries_used > len(failed):
                self.violations.append(f"A retry was counted twice: {verdict}")

    def _progressed(self, message):
        self.counts["progress"][message.fault or ("done" if message.done else "running")] += 1
        if message.done and message.fault:
            self.violations.append(f"It was done while suspended: {message}")

    def trouble(self, rng):
        """One of each kind, with a short recovery after each. Returns the most MB in use."""
        world, camera, hold = self.world, rng.choice(self.cell.cameras), self._hold
        bad_signal = partial(hold, "signal_fault")
        kinds = {
            "camera drops": lambda: hold("dropped", camera, "stale_camera"),
            "camera freezes": lambda: hold("frozen", camera, "frozen_camera"),
            "camera changes size": lambda: world.sizes.update({camera: 1 - world.sizes[camera]}),
            "signal drops": lambda: bad_signal("signal drops", "stale_signal"),
            "signal is not finite": lambda: bad_signal("signal is not finite", "bad_signal"),
            "signal has two publishers": lambda: bad_signal("signal has two publishers"),
            "clock jumps back": lambda: self._jump(-rng.uniform(1, 30)),
            "clock jumps on": lambda: self._jump(rng.uniform(1, 30)),
            "clock jumps with a camera down": lambda: hold("dropped", camera, jump_s=-1.0),
            "model hangs": self._hang,
            "judge changes": self._change_judge,
            "one long attempt": self._watch_alone,
            "client vanishes": self._vanish,
            "deactivated": lambda: self._change("deactivate", "activate"),
            "cleaned up": lambda: self._change("deactivate", "cleanup", "configure", "activate"),
        }
        memory = []
        for name, cause in rng.sample(list(kinds.items()), len(kinds)):
            self.latest_trouble = name
            cause()
            self.counts["troubles"][name] += 1
            self._recover(20)
            memory.append(self._memory_mb())
        return max(memory)

    def calm(self, attempts, ticks=0):
        """A spell with no trouble, so that no clean-up or new judge can free what has leaked."""
        self.latest_trouble, threads = "none", self._threads()
        weighed = [self._weigh()]
        for wait in [0] * (PARTS - 1) + [ticks]:
            enough, full = weighed[-1][0] + attempts / PARTS, self.world.ticks + wait
            while self.attempts < enough or self.world.ticks < full:
                self._recover(10)
            memory = self._memory_mb()
            weighed.append(self._weigh())
        last, after = weighed[-1]
        counts, weights = zip(*weighed, strict=True)
        kinds = ("objects", "bytes")
        growth = {kind: theilslopes([own[kind] for own in weights], counts).slope for kind in kinds}
        return {
            "attempts": last,
            "most_mb": memory,
            # A deadline's timer comes and goes. A leaked thread stays.
            "lasting_threads": len(threads & self._threads()),
            "resting_mb": round(after["resident"] / 1e6),
            "heap_mb": round(after["bytes"] / 1e6, 2),
            **{f"{kind}_per_attempt": round(float(own), 2) for kind, own in growth.items()},
        }

    def settle(self):
        """Fill the stores that a clean-up or a new judge has emptied."""
        self._recover(200)

    def _weigh(self):
        """The attempts so far, and the heap once the node has no frames and no work."""
        with self._alone():
            self.world.quiet = True
            self.world.wait(MAX_AGE_S)
            self._jump(-5.0)  # This empties the buffers.
            self.world.wait(2 * MAX_AGE_S)
            os.kill(self.process.pid, signal.SIGUSR1)
            until(self._scales.exists)
            weight = json.loads(self._scales.read_text())
            self._scales.unlink()
            self.world.quiet = False
            return self.attempts, weight

    @contextlib.contextmanager
    def _alone(self):
        self._others_may_go.clear()
        try:
            with contextlib.ExitStack() as stack:
                for _ in range(PLANNERS):
                    stack.enter_context(self._turns)
                yield
        finally:
            self._others_may_go.set()

    def _memory_mb(self):
        return round(psutil.Process(self.process.pid).memory_info().rss / 1e6)

    def _threads(self):
        return {thread.id for thread in psutil.Process(self.process.pid).threads()}

    def _one_more(self, name, kind="verdicts"):
        """A condition that holds once the node has said this again."""
        before = self.counts[kind][name]
        return lambda: self.counts[kind][name] > before

    def _recover(self, judged):
        """Wait for that many verdicts that are not UNKNOWN, and a PASS among them."""
        verdicts, passed = self.counts["verdicts"], self._one_more("pass")
        last = verdicts["pass"] + verdicts["fail"] + judged
        while (now := verdicts["pass"] + verdicts["fail"]) <= last:
            until(lambda: verdicts["pass"] + verdicts["fail"] > now)
        until(passed)

    def _hold(self, state, value, fault=None, jump_s=0.0, kind="verdicts"):
        """Keep up a trouble for a while, and until the node has named its `fault`."""
        named = self._one_more(fault, kind) if fault else lambda: True
        setattr(self.world, state, value)
        self.world.wait(2 * MAX_AGE_S)
        self._jump(jump_s)
        self.world.wait(2 * MAX_AGE_S)
        until(named)
        setattr(self.world, state, None)

    def _jump(self, seconds):
        self.world.offset_s += seconds

    def _hang(self):
        timed_out = self._one_more("timeout")
        until(lambda: self._attempt(self.process.client, "hang", "") or timed_out())

    def _vanish(self):
        command = [sys.executable, "-c", VANISHING_CLIENT, self.process.namespace, table.PUT]
        subprocess.run(command, check=True, timeout=2 * PATIENCE_S)

    def _change_judge(self):
        until(self._judges.service_is_ready)
        reply = self._judges.call_async(LoadJudge.Request(judge=self.cell.judge))
        until(reply.done)
        assert reply.result().accepted, reply.result().message

    def _watch_alone(self):
        """Only the newest attempt is watched, so the other planners wait. A camera drops midway."""
        watched = threading.Event()

        def drop():
            self.world.wait(1)
            self._hold("dropped", self.cell.cameras[0], "stale_camera", kind="progress")
            self.world.wait(MAX_AGE_S)
            watched.set()

        with self._alone():
            until(lambda: self._attempt(self.process.client, "work", "", drop) or watched.is_set())

    def _change(self, *names):
        for name in names:
            request = ChangeState.Request(transition=Transition(label=name))
            reply = self._lifecycle.call_async(request)
            until(reply.done)
            assert reply.result().success, name

    def note_end(self, planner):
        if error := planner.exception():
            self.violations.append(f"A planner stopped: {error!r}")

    def log(self, *more):
        state = (self.latest_trouble, dict(self.counts["verdicts"]), self.violations)
        print(*state, *more, file=sys.stderr, flush=True)

    def close(self):
        self.done.set()
        self._others_may_go.set()


def soak(attempts, rounds, folder, taught=False):
    """Spread that many attempts or more over that many rounds, each of every trouble and a calm."""
    cell, scales = TaughtCell(folder) if taught else Cell(), folder / "heap.json"
    parameters = {
        "judge": cell.judge,
        "threads": 1,
        "cameras": cell.cameras,
        **{f"camera.{name}.topic": name for name in cell.cameras},
        "signals": ["joints"],
        "signal.joints.topic": "joints",
        "use_sim_time": True,
        "timeout_s": cell.timeout_s,
        "max_frame_age_s": MAX_AGE_S,
        "record_dir": str(folder / "recording"),
        "diagnose": True,
    }
    # What a thread's own cache holds is free, but malloc would count it as in use.
    command = ["env", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0", sys.executable]
    command += [str(Path(__file__).with_name("soak_node.py")), str(scales)]
    command += ["--ros-args", "-r", "/clock:=clock", "--log-level", "warn", "--"]
    with contextlib.ExitStack() as stack:
        context = stack.enter_context(local_context())
        process = stack.enter_context(node_process(parameters, context, command))
        run, rng, began = Soak(process, context, cell, scales), random.Random(0), time.monotonic()
        stack.callback(Spinner(run.node).close)
        pool = stack.enter_context(ThreadPoolExecutor(PLANNERS))
        stack.callback(run.close)
        for number in range(PLANNERS):
            pool.submit(run.plan, number).add_done_callback(run.note_end)
        stack.callback(run.log)
        until(lambda: run.counts["verdicts"]["pass"])
        usage = []
        for number in range(1, rounds + 1):
            most_mb = run.trouble(rng)
            run.settle()
            # Rounds can be compared only when the frame buffers are full.
            left = max(CALM_ATTEMPTS, attempts * number // rounds - run.attempts)
            usage.append(found := run.calm(left, MAX_FRAMES))
            found["most_mb"] = max(most_mb, found["most_mb"])
            run.log(found)
        run.leaking = True
        leak = run.calm(CALM_ATTEMPTS)
    first, last = usage[rounds // 3], usage[-1]
    return {
        "attempts": run.attempts,
        "minutes": round((time.monotonic() - began) / 60, 1),
        **run.counts,
        "violations": run.violations,
        "oldest_frame_s": round(run.oldest_s, 3),
        "latest_past_deadline_s": round(run.latest_s, 3),
        "memory_growth_mb": last["resting_mb"] - first["resting_mb"],
        "thread_growth": last["lasting_threads"] - first["lasting_threads"],
        "rounds": usage,
        "with_a_leak": leak,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("attempts", nargs="?", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--taught", action="store_true", help="Use a real goal judge.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        result = soak(args.attempts, args.rounds, Path(name), args.taught)
    print(json.dumps(result))
    sys.exit(bool(result["violations"]))
