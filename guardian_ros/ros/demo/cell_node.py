"""The simulated cell as a node: its cameras, joints and wrist force, and a service to drive it."""

import random
import signal
import sys
import threading
import time
from dataclasses import replace
from functools import partial
from typing import Any, Final

import numpy as np
from geometry_msgs.msg import WrenchStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image, JointState

from guardian_ros.core.errors import GuardianError
from guardian_ros.plans.reader import read_plan
from guardian_ros.ros.messages import to_image, to_time
from guardian_ros.ros.spinning import new_context
from guardian_ros.sim.cameras import Cameras
from guardian_ros.sim.cell import Cell
from guardian_ros.sim.kitting.cell import FAILURES as KIT_FAILURES
from guardian_ros.sim.kitting.cell import KitCell
from guardian_ros.sim.kitting.order import CAMERA, TASK
from guardian_ros.sim.parameters import CAMERAS
from guardian_ros.sim.sensors import JOINTS, Sensors
from guardian_ros.sim.skills import FAILURES
from guardian_ros.sim.world import World
from guardian_ros.srv import CellCommand

_REPEAT_S: Final = 0.1  # Between copies of a still frame.
_SIGNAL_DEPTH: Final = 100
_RENDER_S: Final = 0.5  # Of simulated time, between frames while the arm moves.
_NEW_SCENE_FRAMES: Final = 5  # Sent before a reset's reply, so that no one acts on the old scene.
_SHIFTED_M: Final = 0.012
_ANY: Final = "any"
_REPEATED_FAILURES: Final = 0.3


class CellNode(Node):
    """Spin it on the thread that made it, which owns the OpenGL context.

    With the parameter `repeat_task` set to a seed, every reset lays out that seed's scene with its
    things moved a little, and the arm moves in real time. `~/demonstrate` injects no failure,
    and `~/fail` always one. With `kitting`, each seed is a kit, and PLAN gives all of its steps.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__("cell", **options)
        self._kitting: bool = self.declare_parameter("kitting", False).value
        names = (CAMERA,) if self._kitting else CAMERAS
        self._topics = {n: self.create_publisher(Image, f"~/{n}/image_raw", 5) for n in names}
        self._joints = self.create_publisher(JointState, "~/joint_states", _SIGNAL_DEPTH)
        self._wrench = self.create_publisher(WrenchStamped, "~/wrench", _SIGNAL_DEPTH)
        self._repeated: int = self.declare_parameter("repeat_task", -1).value
        self._began = 0.0
        self._lay_out(0)
        self.create_timer(_REPEAT_S, self._publish)
        self.create_service(CellCommand, "~/command", self._command)
        self.create_service(CellCommand, "~/demonstrate", partial(self._command, failure=""))
        self.create_service(CellCommand, "~/fail", partial(self._command, failure=_ANY))

    def destroy_node(self) -> None:
        self._cameras.close()
        super().destroy_node()

    def _lay_out(self, seed: int) -> None:
        if self._kitting:
            self._cell: Cell | KitCell = KitCell(seed)
        else:
            self._cell = Cell(seed) if self._repeated < 0 else _once_more(self._repeated, seed)
        self._cameras = Cameras(self._cell.world, list(self._topics))
        self._sensors = Sensors(self._cell.world, seed)
        self._cell.world.on_tick = self._tick
        self._render()

    def _command(self, request: Any, response: Any, failure: str | None = None) -> Any:
        try:
            if request.command == request.RESET:
                self._cameras.close()
                self._lay_out(request.seed)
                for _ in range(_NEW_SCENE_FRAMES):
                    time.sleep(_REPEAT_S)
                    self._publish()
            elif request.command == request.PLAN:
                response.plan = self._cell.plan() or []
            elif request.command == request.RUN:
                self._began = time.monotonic() - self._cell.world.data.time
                response.truth = self._run(request.step, failure)
                self._render()
            elif request.command == request.SCORE:
                response.success = self._cell.done()
            else:
                response.error = f"Expected RESET, PLAN, RUN or SCORE, not {request.command}."
        except GuardianError as error:
            response.error = str(error)
        response.task = TASK if isinstance(self._cell, KitCell) else self._cell.task.text
        return response

    def _run(self, text: str, failure: str | None) -> str:
        cell, step = self._cell, read_plan(text).steps[0]
        if failure == _ANY:
            kinds = KIT_FAILURES if self._kitting else FAILURES.get(step.action, [""])
            failure = random.choice([*kinds])
        if isinstance(cell, KitCell):
            return cell.run(text, failure)
        return cell.run(step, failure).category

    def _tick(self) -> None:
        if self._repeated >= 0:
            time.sleep(max(0.0, self._began + self._cell.world.data.time - time.monotonic()))
        self._publish_signals()
        if self._cell.world.data.time - self._rendered_s >= _RENDER_S:
            self._render()

    def _render(self) -> None:
        self._rendered_s: float = self._cell.world.data.time
        self._images = {name: to_image(frame, 0) for name, frame in self._cameras.frames().items()}
        self._publish()

    def _publish(self) -> None:
        stamp = to_time(self.get_clock().now().nanoseconds)
        for name, image in self._images.items():
            image.header.stamp, image.header.frame_id = stamp, name
            self._topics[name].publish(image)
        self._publish_signals()

    def _publish_signals(self) -> None:
        joints, felt = JointState(name=JOINTS), WrenchStamped()
        joints.header.stamp = felt.header.stamp = self.get_clock().now().to_msg()
        joints.position, joints.velocity, joints.effort = self._sensors.joints().tolist()
        force, torque = felt.wrench.force, felt.wrench.torque
        force.x, force.y, force.z, torque.x, torque.y, torque.z = self._sensors.wrench().tolist()
        self._joints.publish(joints)
        self._wrench.publish(felt)


def _once_more(task_seed: int, seed: int) -> Cell:
    """`seed` decides where the things are, and what goes wrong."""
    cell, rng = Cell(task_seed, _REPEATED_FAILURES, plan_failures=0), np.random.default_rng(seed)
    things = tuple(
        replace(thing, xy=tuple(thing.xy + rng.uniform(-_SHIFTED_M, _SHIFTED_M, 2)))
        for thing in cell.task.things
    )
    cell.seed, cell.task = seed, replace(cell.task, things=things)
    cell.world = World(things, np.random.default_rng(task_seed))
    return cell


def main() -> int:
    """Run the node until SIGINT or SIGTERM."""
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    context = new_context(args=sys.argv)
    node = CellNode(context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    while not stopped.is_set():
        executor.spin_once(_REPEAT_S)
    node.destroy_node()
    context.try_shutdown()
    return 0
