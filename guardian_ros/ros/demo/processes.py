"""Start the demo's cell and verifier as `ros2 launch` would, where that command may not exist."""

import contextlib
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
from ament_index_python.packages import get_package_share_directory

from guardian_ros.core.errors import SetupError
from guardian_ros.ros.tools.process import (
    COMMAND,
    exit_with_parent,
    local_context,
    node_process,
    running,
)


@dataclass(frozen=True)
class Processes:
    """Where the cell and the verifier run and, if we started them, their process ids by name."""

    namespace: str
    pids: Mapping[str, int] = field(default_factory=dict)

    def check(self) -> None:
        """Raise `SetupError` if one of them has ended."""
        for name, pid in self.pids.items():
            if not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                raise SetupError(f"The {name}'s process has ended, so the robot was stopped.")


@contextlib.contextmanager
def demo_processes(
    parameters: Mapping[str, Any],
    *,
    rviz: bool = False,
    verifier: Sequence[str] = COMMAND,
    repeat_task: int = -1,
    kitting: bool = False,
) -> Iterator[Processes]:
    """Run both in a new namespace, for the length of the block. See `CellNode`."""
    with contextlib.ExitStack() as stack:
        context = stack.enter_context(local_context())
        quiet = [*verifier, "--ros-args", "--log-level", "warn", "--"]
        node = stack.enter_context(node_process(parameters, context, quiet))
        ros = ["--ros-args", "-r", f"__ns:={node.namespace}"]
        command = [sys.executable, "-m", __name__, *ros, "-p", f"repeat_task:={repeat_task}"]
        cell = stack.enter_context(running([*command, "-p", f"kitting:={kitting}"]))
        if rviz and (viewer := shutil.which("rviz2")):
            layout = Path(get_package_share_directory("guardian_ros"), "config/guardian.rviz")
            stack.enter_context(running([viewer, "-d", str(layout), *ros]))
        yield Processes(node.namespace, {"verifier": node.pid, "cell": cell.pid})


if __name__ == "__main__":
    exit_with_parent()
    with contextlib.suppress(KeyboardInterrupt):
        from guardian_ros.ros.demo.cell_node import main

        main()
