"""Listen to the configured signals, and say what would keep the node from using them."""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from rclpy.context import Context

from guardian_ros.bench.checkup import Finding
from guardian_ros.core.errors import Undecided
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Fault
from guardian_ros.ros.node.topics import mismatch, signal_type, subscribe, topic_of
from guardian_ros.ros.spinning import DISCOVERY_S, spinning, wait_until
from guardian_ros.sensing.signals.buffer import DOUBLED, SignalBuffer
from guardian_ros.sensing.signals.checks import checked, position_of
from guardian_ros.sensing.signals.collector import signal_of
from guardian_ros.sensing.signals.messages import read_signal
from guardian_ros.sensing.stamps import Moment


def check_signals(
    settings: Settings, seconds: float, context: Context | None = None
) -> list[Finding]:
    """Listen for `seconds` after discovery."""
    with spinning("guardian_signal_check", context) as spinner:
        node = spinner.node
        buffers = [SignalBuffer(source, settings.max_frame_age_s) for source in settings.signals]
        topics = [topic_of(node, source) for source in settings.signals]
        wait_until(lambda: all(map(node.count_publishers, topics)), DISCOVERY_S)
        subscribed = []
        for buffer, topic in zip(buffers, topics, strict=True):
            publishers = node.get_publishers_info_by_topic(topic)
            buffer.mismatch = mismatch(buffer.source, publishers)
            if publishers and not buffer.mismatch:
                subscribe(node, buffer.source, signal_type(publishers), partial(_take, buffer))
                subscribed.append(buffer)
        # A driver has to discover the subscription in its turn.
        wait_until(lambda: all(one.received for one in subscribed), DISCOVERY_S)
        time.sleep(seconds)
        spinner.stop()
        return [found for b in buffers for found in _findings(b, settings.max_frame_age_s)]


def _now() -> Moment:
    return Moment(time.time_ns(), time.monotonic())


def _take(buffer: SignalBuffer, message: Any) -> None:
    try:
        buffer.add(read_signal(message), _now())
    except Undecided as error:
        buffer.reject(error)


def _findings(buffer: SignalBuffer, max_age_s: float) -> Iterator[Finding]:
    source, topic = buffer.source, f"signal {buffer.source.name}"
    try:
        if len(buffer.samples) < 2 or _now().steady - buffer.heard > max_age_s:
            raise buffer.fault(_now(), "now", max_age_s)
        if buffer.doubled > -math.inf:
            raise Undecided(Fault.BAD_SIGNAL, DOUBLED)
        rows = [row for row in buffer.samples if len(row.value) == len(buffer.channels)]
        samples = checked(signal_of(buffer, rows, rows[0].taken).read(), source)
    except Undecided as error:
        yield Finding(topic, "problem", str(error))
        return
    first, last = buffer.samples[0].arrived.steady, buffer.heard
    facts = f"{source.topic}: {(len(buffer.samples) - 1) / (last - first):.0f} Hz"
    if not source.role:
        yield Finding(topic, "ok", f"{facts}, {len(samples.channels)} channels")
        return
    positions = position_of(samples, source)
    yield Finding(topic, "ok", f"{facts}, from {positions.min():.4g} to {positions.max():.4g}")
    if not np.ptp(positions):
        # At rest a gripper is still, but a driver that reads nothing gives exactly zero.
        dead = source.role == "gripper" and positions[0] == 0 == source.closed
        cure = "Open and close the gripper during this check."
        words = f"It never moves from {positions[0]:g}. {cure}"
        yield Finding(topic, "problem" if dead else "note", words)
