"""A long shift over real DDS: `python benchmarks/soak.py [ATTEMPTS]`.

Four planners use one node, which watches, records and diagnoses, while every kind of trouble comes
in turn. The judge is scripted, and says which pictures it was shown, so freshness is checked from
the pixels and not from the node's own stamps.
"""

import collections
import contextlib
import itertools
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from ros_rig import PATIENCE_S, SCRIPTED_NODE, until  # isort: skip

import numpy as np
import psutil
from damage import scene
from fakes import numbered
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, JointState

from guardian_ros.msg import Progress, Verdict
from guardian_ros.ros.client import Client
from guardian_ros.ros.messages import from_message, to_image, to_time
from guardian_ros.ros.spinning import Spinner, helper_node
from guardian_ros.ros.tools.process import local_context, node_process
from guardian_ros.sensing.buffer import MAX_FRAMES
from guardian_ros.srv import LoadJudge

CAMERAS = ("front", "left", "right", "wrist")
PLANNERS, RATE_HZ = 4, 30
TIMEOUT_S, MAX_AGE_S = 2.0, 0.5
SIZES = ((120, 160), (144, 192))
SCENES = [[scene(0, 5 * n, *size) for n in range(19)] for size in SIZES]
NOISE = np.random.default_rng(0).integers(0, 2, 2**18, np.uint8)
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
attempt = client.begin("dawdle")
threading.Timer(0.1, os._exit, [0]).start()
client.verify(attempt)
"""


def frame_at(tick, size):
    """A camera's picture, which shows its tick's number.

    The scenes repeat, and the node rightly takes a start frame that looks like the last end frame
    for that very frame. So the number has to be a visible change. And without a sensor's noise,
    the node would take the camera for a decoded video, and wait for a freeze to end.
    """
    pixels = SCENES[size][tick % len(SCENES[size])]
    noise = NOISE[tick % 2**16 :][: pixels.size].reshape(pixels.shape)
    return numbered(pixels ^ noise, tick)


class World:
    """The cameras, a signal and `/clock`, at 30 Hz. Each sample shows its tick's number."""

    def __init__(self, node):
        self.ticks = 0
        self.dropped = self.frozen = None
        self.offset_s, self.sizes = 0.0, dict.fromkeys(CAMERAS, 0)
        self._clock = node.create_publisher(Clock, "clock", 10)
        self._cameras = {
            name: node.create_publisher(Image, name, qos_profile_sensor_data) for name in CAMERAS
        }
        self._joints = node.create_publisher(JointState, "joints", qos_profile_sensor_data)
        self.signal_fault = None
        self._shown = {}
        node.create_timer(1 / RATE_HZ, self._tick)

    def _tick(self):
        tick = self.ticks = self.ticks + 1
        now = round((100_000 + time.monotonic() + self.offset_s) * 1e9)
        self._clock.publish(Clock(clock=to_time(now)))
        for position in SIGNAL_FAULTS.get(self.signal_fault, lambda tick: [tick])(float(tick)):
            joints = JointState(name=["tick"], position=[position])
            joints.header.stamp = to_time(now)
            self._joints.publish(joints)
        for name, publisher in self._cameras.items():
            if name != self.frozen:
                self._shown[name] = frame_at(tick, self.sizes[name])
            if name != self.dropped:
                publisher.publish(to_image(self._shown[name], now))


class Soak:
    def __init__(self, process, context):
        self.process, self.context = process, context
        self.node = helper_node("soak", context, process.namespace)
        self.world = World(self.node)
        self.counts = collections.defaultdict(collections.Counter)
        self.violations, self.usage = [], []
        self.attempts, self.latest_s, self.oldest_s = 0, 0.0, 0.0
        self.latest_trouble = "none"
        self.done, self._others_may_go = threading.Event(), threading.Event()
        self._others_may_go.set()
        self._failed = collections.defaultdict(set)
        self._began = {}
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
                    self._others_may_go.wait(PATIENCE_S)
                    if self.done.is_set():
                        return
                    subtask = "work" if episode % 3 else "fail"
                    self._attempt(client, subtask, f"{number}-{episode}")

    def _attempt(self, client, subtask, episode, lasting_s=0.0):
        began, first_tick = time.monotonic(), self.world.ticks
        receipt = client.begin(subtask, episode_id=episode)
        begun_s = time.monotonic() - began
        self._began[receipt.attempt_id] = first_tick
        time.sleep(lasting_s)
        ended, last_tick = time.monotonic(), self.world.ticks
        verdict = client.verify(receipt, timeout_s=TIMEOUT_S)
        waited_s = max(begun_s, time.monotonic() - ended)
        if verdict.fault == "unavailable":
            self.violations.append(f"Unanswered: {verdict.reasoning}")
        elif verdict.fault:
            time.sleep(0.3)
        else:
            self._check_frames(verdict, first_tick, last_tick)
            again = client.verify(receipt, timeout_s=TIMEOUT_S)
            if not again.fault and again.retries_used != verdict.retries_used:
                self.violations.append(f"Asking twice counted twice: {again}")
        with self._lock:
            self.attempts += 1
            self.latest_s = max(self.latest_s, waited_s - TIMEOUT_S)
            self.counts["verdicts"][verdict.fault or verdict.outcome.value] += 1

    def _check_frames(self, verdict, first_tick, last_tick):
        ticks = json.loads(verdict.details["ticks"])
        # A retry's cameras start where its first try's did, so that is when they had to be fresh.
        first_tick = self._began.get(verdict.details.get("retry_of"), first_tick)
        for start, end in ticks:
            age_s = max(first_tick - start, last_tick - end) / RATE_HZ
            self.oldest_s = max(self.oldest_s, age_s)
            if end <= start or age_s > 2 * MAX_AGE_S or len(ticks) != len(CAMERAS) + 1:
                self.violations.append(f"{self.latest_trouble}: {ticks} is {age_s:.2f} s old.")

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

    def trouble(self, rng, clean_up):
        """One of each kind, with a calm spell after each, and a long one at the end."""
        world, camera = self.world, rng.choice(CAMERAS)
        kinds = {
            "camera drops": lambda: self._for_a_while("dropped", camera),
            "camera freezes": lambda: self._for_a_while("frozen", camera),
            "camera changes size": lambda: world.sizes.update({camera: 1 - world.sizes[camera]}),
            **{name: partial(self._for_a_while, "signal_fault", name) for name in SIGNAL_FAULTS},
            "clock jumps back": lambda: self._jump(-rng.uniform(1, 30)),
            "clock jumps on": lambda: self._jump(rng.uniform(1, 30)),
            "clock jumps with a camera down": lambda: self._for_a_while("dropped", camera, -1.0),
            "model hangs": lambda: self._attempt(self.process.client, "hang", ""),
            "judge changes": self._change_judge,
            "one long attempt": self._watch_alone,
            "client vanishes": self._vanish,
            "deactivated": lambda: self._change("deactivate", "activate"),
        }
        if clean_up:
            cycle = ("deactivate", "cleanup", "configure", "activate")
            kinds["cleaned up"] = lambda: self._change(*cycle)
        memory = []
        for name, cause in rng.sample(list(kinds.items()), len(kinds)):
            self.latest_trouble = name
            cause()
            self.counts["troubles"][name] += 1
            self._recover()
            memory.append(self._memory_mb())
        # Rounds can be compared only when the frame buffers, which some troubles empty, are full.
        full, threads = world.ticks + MAX_FRAMES, self._threads()
        while world.ticks < full:
            self._recover()
        lasting = threads & self._threads()  # A deadline's timer comes and goes. A leak stays.
        self.usage.append((self.attempts, max(*memory, self._memory_mb()), len(lasting)))

    def _memory_mb(self):
        return round(psutil.Process(self.process.pid).memory_info().rss / 1e6)

    def _threads(self):
        return {thread.id for thread in psutil.Process(self.process.pid).threads()}

    def _recover(self):
        passes = self.counts["verdicts"]["pass"]
        until(lambda: self.counts["verdicts"]["pass"] > passes + 20)

    def _for_a_while(self, state, camera, jump_s=0.0):
        setattr(self.world, state, camera)
        time.sleep(2 * MAX_AGE_S)
        self._jump(jump_s)
        time.sleep(2 * MAX_AGE_S)
        setattr(self.world, state, None)

    def _jump(self, seconds):
        self.world.offset_s += seconds

    def _vanish(self):
        command = [sys.executable, "-c", VANISHING_CLIENT, self.process.namespace]
        subprocess.run(command, check=False, timeout=PATIENCE_S)

    def _change_judge(self):
        until(self._judges.service_is_ready)
        reply = self._judges.call_async(LoadJudge.Request())
        until(reply.done)
        assert reply.result().accepted, reply.result().message

    def _watch_alone(self):
        """Only the newest attempt is watched, so the other planners wait. A camera drops midway."""
        self._others_may_go.clear()
        time.sleep(MAX_AGE_S)
        dropping = threading.Timer(1, self._for_a_while, ("dropped", CAMERAS[0]))
        dropping.start()
        self._attempt(self.process.client, "work", "", 1.5 + 4 * MAX_AGE_S)
        dropping.join()
        self._others_may_go.set()

    def _change(self, *names):
        for name in names:
            request = ChangeState.Request(transition=Transition(label=name))
            reply = self._lifecycle.call_async(request)
            until(reply.done)
            assert reply.result().success, name


def soak(attempts, rounds, folder):
    """Run until there have been that many attempts, and that many rounds of every trouble."""
    parameters = {
        "model": "soak",
        "cameras": CAMERAS,
        **{f"camera.{name}.topic": name for name in CAMERAS},
        "signals": ["joints"],
        "signal.joints.topic": "joints",
        "use_sim_time": True,
        "timeout_s": TIMEOUT_S,
        "max_frame_age_s": MAX_AGE_S,
        "record_dir": str(folder),
        "diagnose": True,
    }
    command = (*SCRIPTED_NODE, "--ros-args", "-r", "/clock:=clock", "--log-level", "warn", "--")
    with contextlib.ExitStack() as stack:
        context = stack.enter_context(local_context())
        process = stack.enter_context(node_process(parameters, context, command))
        run, rng, began = Soak(process, context), random.Random(0), time.monotonic()
        stack.callback(Spinner(run.node).close)
        pool = stack.enter_context(ThreadPoolExecutor(PLANNERS))
        stack.callback(run.done.set)
        planners = [pool.submit(run.plan, number) for number in range(PLANNERS)]
        until(lambda: run.counts["verdicts"]["pass"])
        while run.attempts < attempts or len(run.usage) < rounds:
            # A clean-up would hide a leak that it frees, so the last third has none.
            run.trouble(rng, len(run.usage) < rounds or run.attempts < attempts * 2 / 3)
    for planner in planners:
        planner.result()
    warm = np.array(run.usage[len(run.usage) // 3 :])
    return {
        "attempts": run.attempts,
        "minutes": round((time.monotonic() - began) / 60, 1),
        **run.counts,
        "violations": run.violations,
        "oldest_frame_s": round(run.oldest_s, 3),
        "latest_past_deadline_s": round(run.latest_s, 3),
        "memory_growth_mb": int(warm[-1, 1] - warm[0, 1]),
        "thread_growth": int(warm[-1, 2] - warm[0, 2]),
        "attempts, the most MB, and the lasting threads, in each round": run.usage,
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        result = soak(int(sys.argv[1]) if sys.argv[1:] else 10_000, 3, Path(name))
    print(json.dumps(result))
    sys.exit(bool(result["violations"]))
