"""`./run`, the package's files and the launch file."""

import os
import re
import runpy
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import guardian_ros

ROOT = Path(__file__).parents[1]
INSTALLS = runpy.run_path(str(ROOT / ".ci/installs.py"))
declared, clashes = INSTALLS["declared"], INSTALLS["clashes"]


@pytest.mark.skipif(Path(sys.prefix) != ROOT / ".venv", reason="not started by ./run")
def test_run_keeps_the_callers_folder_output_and_status(tmp_path):
    script = "import os, guardian_ros.msg; print(os.getcwd(), guardian_ros.__file__); exit(7)"
    command = [ROOT / "run", "python", "-c", script]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert (result.returncode, result.stdout) == (7, f"{tmp_path} {guardian_ros.__file__}\n")


def test_package_xml_has_the_same_version():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == guardian_ros.__version__


def test_rviz_shows_the_overlay_and_the_marker():
    config = yaml.safe_load((ROOT / "config/guardian.rviz").read_text())
    displays = config["Visualization Manager"]["Displays"]
    assert {d["Class"]: d["Topic"]["Value"] for d in displays if d["Enabled"]} == {
        "rviz_default_plugins/Image": "guardian/overlay",
        "rviz_default_plugins/MarkerArray": "guardian/markers",
    }
    assert {"Class": "rviz_default_plugins/MoveCamera"} in config["Visualization Manager"]["Tools"]


def test_ros2_launch_fails_with_the_cause():
    pytest.importorskip("ros2launch")
    script = "import sys; from ros2cli.cli import main; sys.exit(main())"
    words = ["launch", "guardian_ros", "verifier.launch.py", "model:=/no/model", "namespace:=arm"]
    result = subprocess.run(
        [sys.executable, "-c", script, *words],
        env=os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": "19"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode != 0
    assert "[arm.guardian]" in result.stdout
    assert "/no/model" in result.stdout


def test_an_install_without_transformers_gets_a_tokenizers_that_we_can_use():
    """Here `transformers` holds it back, so no other test can tell."""
    wanted = map(Requirement, declared()["extras_require"]["cpu"])
    ranges = [one.specifier for one in wanted if one.name == "tokenizers"]
    assert {"1.0.1" in allowed for allowed in ranges} == {False}


def test_the_documented_pip_line_covers_all_that_the_node_imports():
    script = """
import ast, importlib, pathlib, sys
for name in ("ros.node.node", "judges.load", "judges.goal.judge", "judges.head.judge",
             "judges.signals.judge", "runtimes.server", "runtimes.onnx_runtime"):
    importlib.import_module(f"guardian_ros.{name}")
for name, module in list(sys.modules.items()):
    if name.startswith("guardian_ros") and module.__file__.startswith(sys.argv[1]):
        for node in ast.parse(pathlib.Path(module.__file__).read_text()).body:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                print(getattr(node, "module", node.names[0].name).partition(".")[0])
"""
    command = [sys.executable, "-c", script, str(ROOT / "guardian_ros")]
    imported = set(subprocess.check_output(command, text=True, timeout=300).split())
    lines = [*declared()["install_requires"], *declared()["extras_require"]["cpu"]]
    from_pip = {canonicalize_name(Requirement(line).name) for line in lines}
    from_rosdep = set(re.findall(r"depend>(\w+)<", (ROOT / "package.xml").read_text()))
    owners = metadata.packages_distributions()
    assert {"av", "openai", "rclpy"} <= imported
    assert [
        name
        for name in imported - {*sys.stdlib_module_names, *from_rosdep, "guardian_ros"}
        if not from_pip & {*map(canonicalize_name, owners[name])}
    ] == []


def test_two_packages_may_share_only_a_file_that_is_the_same_in_both():
    old, new = ({"nvidia/__init__.py": 0, "nvidia/libcudnn.so.9": crc} for crc in (12, 13))
    assert clashes({"cu12": old, "copy": old}) == []
    assert clashes({"cu12": old, "cu13": new}) == [
        "cu12 and cu13 overwrite each other at nvidia/libcudnn.so.9."
    ]
