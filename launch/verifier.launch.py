"""Start the verifier, and optionally its console, RViz and a local model server."""

import shlex
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

from guardian_ros.core.settings.file import read_parameters
from launch import LaunchDescription

CONFIG = Path(get_package_share_directory("guardian_ros")) / "config"

ARGUMENTS = {
    "config": (str(CONFIG / "webcam.yaml"), "The parameter file."),
    "model": ("", "A preset, a hub id or a folder. Empty keeps the file's."),
    "runtime": ("", "auto, tensorrt, cuda, cpu, torch or server. Empty keeps the file's."),
    "server_url": ("", "An OpenAI-style base URL, ending in /v1. Empty keeps the file's."),
    "judge": ("", "A folder that guardian teach wrote, or cell. Empty keeps the file's."),
    "server_command": ("", "Starts a local model server. It is run without a shell."),
    "server_wait_s": ("", "How long to wait for the server. 600 with server_command."),
    "namespace": ("", "The node's namespace."),
    "record_dir": ("", "Where attempts are saved. Empty keeps the file's."),
    "console_host": ("127.0.0.1", "The console's address. Any other gets a token."),
    "console_port": ("8470", "The console's port."),
}
SWITCHES = {
    "use_sim_time": ("", "Take time from /clock. Empty keeps the file's."),
    "autostart": ("", "Activate without a lifecycle manager. Empty keeps the file's."),
    "rviz": ("false", "Show the overlay in RViz."),
    "console": ("false", "Start the web console. It prints its address."),
}
RECORDING = "~/guardian_recording"  # The console needs one, even if nobody has named it.


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in (ARGUMENTS | SWITCHES).items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])


def start(context):
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS | SWITCHES}
    switches = {name: switch(name, given[name]) for name in SWITCHES if given[name]}
    config = Path(given["config"]).expanduser()
    if not config.is_file():  # launch_ros would only warn, and go on without it.
        raise ValueError(f"There is no parameter file {config}.")

    overrides = {name: value for name, value in switches.items() if name not in ("rviz", "console")}
    if switches.get("console") and not read_parameters(config).get("record_dir"):
        given["record_dir"] = given["record_dir"] or RECORDING
    for name in ("model", "judge", "runtime", "server_url", "record_dir"):
        if given[name]:
            overrides[name] = ParameterValue(given[name], value_type=str)
    if given["server_wait_s"] or given["server_command"]:
        overrides["server_wait_s"] = float(given["server_wait_s"] or 600)

    actions = [
        Node(
            package="guardian_ros",
            executable="verifier_node",
            name="guardian",
            namespace=given["namespace"],
            parameters=[str(config), overrides] if overrides else [str(config)],
            output="screen",
            on_exit=fail_with("The verifier"),
        )
    ]
    if given["server_command"]:
        command = shlex.split(given["server_command"])
        server = ExecuteProcess(cmd=command, output="screen", on_exit=fail_with("The model server"))
        actions.append(server)
    if switches.get("console"):  # If it ends, the verifier goes on.
        flags = [f"--{name}={given[f'console_{name}']}" for name in ("host", "port")]
        node = f"--node={given['namespace']}/guardian"
        command = [ExecutableInPackage("guardian", "guardian_ros"), "console", node, *flags]
        actions.append(ExecuteProcess(cmd=command, name="console", output="screen"))
    if switches.get("rviz"):
        rviz = Node(
            package="rviz2",
            executable="rviz2",
            namespace=given["namespace"],
            arguments=["-d", str(CONFIG / "guardian.rviz")],
            parameters=[{"use_sim_time": switches.get("use_sim_time", False)}],
        )
        actions.append(rviz)
    return actions


def switch(name, text):
    values = {"true": True, "1": True, "false": False, "0": False}
    if text.lower() not in values:
        raise ValueError(f"{name} must be true or false, not '{text}'.")
    return values[text.lower()]


def fail_with(what):
    """An exit handler. Raising is the only way to give `ros2 launch` a non-zero status."""

    def on_exit(event, context):
        if event.returncode and not context.is_shutdown:
            raise RuntimeError(f"{what} exited with status {event.returncode}.")

    return on_exit
