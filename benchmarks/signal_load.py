"""What fast signals cost a real node: `python benchmarks/signal_load.py SECONDS`.

Seven joints come at 500 Hz and a wrench at 1 kHz, during one attempt of that length. Then the
gripper misses some grasps, and each verdict is timed at the client.
"""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import os
import time

import numpy as np
import psutil
from geometry_msgs.msg import WrenchStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

from guardian_ros.ros.spinning import helper_node
from guardian_ros.ros.tools.process import local_context, node_process

PARAMETERS = {
    "allow_guess": False,
    "runtime": "cpu",
    "max_frame_age_s": 5.0,
    "signals": ["gripper", "joints", "wrench"],
    "signal.gripper.topic": "joint_states",
    "signal.gripper.joint": "finger",
    "signal.gripper.role": "gripper",
    "signal.gripper.open": 0.04,
    "signal.joints.topic": "joint_states",
    "signal.wrench.topic": "wrench",
}


def publish(namespace, sent):
    with local_context() as context:
        node = helper_node("robot", context, namespace)
        joints = JointState(name=[*"abcdef", "finger"], velocity=[0.1] * 7, effort=[1.0] * 7)
        force = WrenchStamped()
        topics = [
            node.create_publisher(type(message), topic, qos_profile_sensor_data)
            for message, topic in ((joints, "joint_states"), (force, "wrench"))
        ]
        began = time.monotonic()
        for tick in itertools.count():
            time.sleep(max(0, began + tick / 1000 - time.monotonic()))
            joints.header.stamp = force.header.stamp = node.get_clock().now().to_msg()
            force.wrench.force.z, sent.value = float(tick), tick
            topics[1].publish(force)
            if tick % 2:
                joints.position = [tick / 1000] * 6 + [1e-5 * (1 + tick % 7)]
                topics[0].publish(joints)


def measure(seconds, verdicts):
    with contextlib.ExitStack() as stack:
        node = stack.enter_context(node_process(PARAMETERS, stack.enter_context(local_context())))
        spawn = multiprocessing.get_context("spawn")
        sent = spawn.RawValue("q", 0)
        robot = spawn.Process(target=publish, args=(node.namespace, sent), daemon=True)
        robot.start()
        stack.callback(robot.kill)
        process, client = psutil.Process(node.pid), node.client
        attempt = next(filter(None, (client.begin("grasp the cup") for _ in range(30))))
        began, used, first = time.monotonic(), sum(process.cpu_times()[:2]), sent.value
        memory = []
        for _ in range(10):
            time.sleep(seconds / 10)
            memory.append(round(process.memory_info().rss / 1e6))
        elapsed_s = time.monotonic() - began
        cpu, rate = (
            (sum(process.cpu_times()[:2]) - used) / elapsed_s,
            (sent.value - first) / elapsed_s,
        )
        found, waits = [], []
        for _ in range(1 + verdicts):
            began = time.perf_counter()
            found.append(client.verify(attempt).category)
            waits.append(1000 * (time.perf_counter() - began))
            attempt = client.begin("grasp the cup")
            time.sleep(0.5)
    return {
        "wrench_hz": round(rate),
        "share_of_a_core": round(cpu, 3),
        "memory_mb": memory,
        "categories": sorted(set(found)),
        "long_attempts_verdict_ms": round(waits[0], 1),
        "verdict_ms, median and p95": np.quantile(waits[1:], [0.5, 0.95]).round(1).tolist(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--verdicts", type=int, default=40)
    args = parser.parse_args()
    os.environ.setdefault("ROS_DOMAIN_ID", str(20 + os.getpid() % 80))
    print(json.dumps(measure(args.seconds, args.verdicts)))
