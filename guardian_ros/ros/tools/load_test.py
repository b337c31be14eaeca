"""What a real node costs while four cameras stream to it."""

import logging
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import numpy as np
import psutil
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from guardian_ros.core.errors import SetupError
from guardian_ros.core.pixels import Pixels
from guardian_ros.ros.spinning import spinning, wait_until
from guardian_ros.ros.tools.playback import Playback
from guardian_ros.ros.tools.process import COMMAND, NodeProcess, local_context, node_process

CAMERAS: Final = ("left", "right", "wrist", "front")
RATE_HZ: Final = 30.0
VERDICTS: Final = 3
_PATIENCE_S: Final = 300.0

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NodeLoad:
    """Four 640 x 480 `rgb8` cameras at 30 Hz, best effort, with the large-image profile.

    Attributes:
        intake_cpu: The fraction of one core that the whole node uses while an attempt is open and
            the scene moves. It includes watching for the scene to come to rest.
        frames_received: The fraction of all frames that arrived, during verdicts too.
        peak_rss_mb: From start-up to the last of the verdicts, in units of 10^6 bytes.
        rate_hz: The rate of each camera that was reached while `intake_cpu` was measured.
    """

    intake_cpu: float
    frames_received: float
    peak_rss_mb: float
    rate_hz: float


def measure_node(
    parameters: Mapping[str, Any], seconds: float, command: Sequence[str] = COMMAND
) -> NodeLoad:
    """Start a node with `parameters` and our own cameras, and time its intake for `seconds`.

    Raises:
        SetupError: The node did not start, or did not judge.
    """
    ours = {k: v for k, v in parameters.items() if not k.startswith("camera.")}
    ours |= {"cameras": CAMERAS, **{f"camera.{name}.topic": name for name in CAMERAS}}
    with (
        local_context() as context,
        node_process(ours, context, command, profile=False) as node,
        Playback(context, node.namespace, CAMERAS, RATE_HZ) as cameras,
        spinning("guardian_load", context, node.namespace) as listener,
    ):
        return _measure(node, cameras, _Health(listener.node), seconds)


class _Health:
    """The node's own diagnostics."""

    def __init__(self, node: Node) -> None:
        self._messages: list[DiagnosticArray] = []
        node.create_subscription(DiagnosticArray, "diagnostics", self._messages.append, 1)

    def total(self, key: str) -> int:
        """The sum of `key` over the statuses of a message that is written after this call."""
        count = len(self._messages)
        _wait(lambda: len(self._messages) >= count + 2)
        pairs = (pair for status in self._messages[-1].status for pair in status.values)
        return sum(int(pair.value) for pair in pairs if pair.key == key)


def _measure(node: NodeProcess, cameras: Playback, health: _Health, seconds: float) -> NodeLoad:
    process = psutil.Process(node.pid)
    cameras.show(*_moving_scenes())
    for number in range(VERDICTS):
        attempt = node.client.begin("push the block to the right")
        _wait(lambda: health.total("jobs") == 0)  # The start frames have been read.
        if number == 0:
            _log.info("Timing the node's intake for %g s", seconds)
            began, used, sent = time.monotonic(), sum(process.cpu_times()[:2]), cameras.sent
            time.sleep(seconds)
            elapsed_s = time.monotonic() - began
            cpu = (sum(process.cpu_times()[:2]) - used) / elapsed_s
            rate_hz = (cameras.sent - sent) / len(CAMERAS) / elapsed_s
        verdict = node.client.verify(attempt, timeout_s=_PATIENCE_S)
        if verdict.fault:
            raise SetupError(f"The node gave no verdict under load: {verdict.reasoning}")
    cameras.show(())
    status = Path(f"/proc/{node.pid}/status").read_text()
    peak_kib = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    return NodeLoad(cpu, health.total("received") / cameras.sent, peak_kib * 1024 / 1e6, rate_hz)


def _moving_scenes() -> list[list[Pixels]]:
    """A loop of a block that crosses each camera's own backdrop, under sensor noise."""
    random = np.random.default_rng(0)
    backdrops = [
        random.integers(40, 200, (6, 8, 3), np.uint8).repeat(80, 0).repeat(80, 1) for _ in CAMERAS
    ]
    scenes = []
    for step in range(37):
        noise = random.integers(0, 9, backdrops[0].shape, np.uint8)
        scenes.append([backdrop + noise for backdrop in backdrops])
        for pixels in scenes[-1]:
            pixels[200:280, 15 * step : 15 * step + 80] = (240, 20, 20)
    return scenes


def _wait(condition: Callable[[], bool]) -> None:
    if not wait_until(condition, _PATIENCE_S):
        raise SetupError(f"The node did not settle in {_PATIENCE_S:g} s.")
