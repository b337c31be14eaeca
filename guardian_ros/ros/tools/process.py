"""A verifier node as a child process, for the commands that need one of their own."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import yaml
from ament_index_python.packages import get_package_share_directory
from rclpy.context import Context

from guardian_ros.core.errors import SetupError
from guardian_ros.ros.client import Client
from guardian_ros.ros.node.main import main
from guardian_ros.ros.spinning import new_context, wait_until

COMMAND: Final = (sys.executable, "-m", "guardian_ros.ros.tools.process")
_START_S: Final = 3 * 3600.0  # The first start may download a model and build an engine.
_EXIT_S: Final = 10.0


@dataclass(frozen=True)
class NodeProcess:
    """An active node. Its relative names, `diagnostics` among them, are in `namespace`."""

    pid: int
    namespace: str
    client: Client


def _profile() -> str:
    share = get_package_share_directory("guardian_ros")
    return str(Path(share, "config/fastdds_large_images_local.xml"))


def _keep_local() -> None:
    """Keep this process's ROS and its children's on this machine. Call it before ROS starts."""
    # Not as defaults: sourcing ROS sets each of these to reach the whole network.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    names = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # Kilted's is new.
    if not any(name in os.environ for name in names):
        os.environ.update(dict.fromkeys(names, _profile()))


@contextlib.contextmanager
def local_context() -> Iterator[Context]:
    """A context for publishing raw images to a node on this machine."""
    _keep_local()
    context = new_context()
    try:
        yield context
    finally:
        context.try_shutdown()


@contextlib.contextmanager
def node_process(
    parameters: Mapping[str, Any],
    context: Context,
    command: Sequence[str] = COMMAND,
    *,
    profile: bool = True,
) -> Iterator[NodeProcess]:
    """Run a node in a new namespace, so that it cannot be taken for a robot's own verifier.

    Without `profile`, it does not inherit our Fast DDS profile, as on a robot, where only the
    cameras have it.

    Raises:
        SetupError: It did not become active. Its own log, on standard error, says why.
    """
    namespace = f"/guardian_{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "parameters.yaml")
        file.write_text(parameter_file({**parameters, "autostart": True}), encoding="utf-8")
        arguments = ["--ros-args", "--params-file", str(file), "-r", f"__ns:={namespace}"]
        arguments += ["-r", "/diagnostics:=diagnostics"]
        environment = {
            "RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{severity}] {message}",
            **{k: v for k, v in os.environ.items() if profile or v != _profile()},
            "ROS_DOMAIN_ID": str(context.get_domain_id()),
        }
        with (
            running([*command, *arguments], environment) as process,
            Client(namespace=namespace, context=context) as client,
        ):
            wait_until(lambda: client.wait_until_active(1) or process.poll() is not None, _START_S)
            if process.poll() is not None or not client.wait_until_active(_EXIT_S):
                raise SetupError("The verifier node did not start. Its log above says why.")
            yield NodeProcess(process.pid, namespace, client)


@contextlib.contextmanager
def running(
    command: Sequence[str], environment: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """A child that ends with the block. It prints to standard error, which holds no result."""
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=2) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_EXIT_S)
            except subprocess.TimeoutExpired:
                process.kill()


def parameter_file(parameters: Mapping[str, Any]) -> str:
    """YAML that ROS reads back as `parameters`. Its parser is stricter than YAML's."""

    def value(item: Any) -> str:
        if not isinstance(item, (list, tuple)):
            style = '"' if isinstance(item, str) else None  # Or else "1" would become a number.
            text = yaml.safe_dump(item, default_style=style, width=2**20, allow_unicode=True)
            return text.splitlines()[0]
        mixed = any(isinstance(one, float) for one in item)
        ones = [float(one) if mixed and type(one) is int else one for one in item]
        return f"[{', '.join(map(value, ones or ['']))}]"

    lines = [f"    {value(name)}: {value(item)}" for name, item in parameters.items()]
    return "\n".join(["/**:", "  ros__parameters:", *lines, ""])


def exit_with_parent() -> None:
    """For a child of `running`. Its pipe closes however the parent ends."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    # The parent prints them.
    logging.getLogger("guardian_ros.ros.node.node.verdicts").disabled = True
    exit_with_parent()
    main()
