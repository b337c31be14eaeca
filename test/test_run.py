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
from guardian_ros.core import errors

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
    assert config["Visualization Manager"]["Views"]["Current"]["Distance"] < 5
    assert "Verdict".encode("utf-16-be").hex() in config["Window Geometry"]["QMainWindow State"]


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


@pytest.mark.parametrize(
    ("torch", "wanted"), [("2.5.0a0+872d972e41.nv24.8", False), ("2.10.0", True)]
)
def test_run_asks_for_nothing_that_jetpack_6_cannot_have(tmp_path, torch, wanted):
    """NVIDIA's wheels are stood in for by their metadata, and pip by a module that prints."""
    (release := tmp_path / "release").write_text("# R36 (release), REVISION: 4.3\n")
    script = (ROOT / "run").read_text().replace("/etc/nv_tegra_release", str(release))
    (tmp_path / "run").write_text(script.replace("-m venv", "-m venv --without-pip"))
    for name in ("setup.py", "requirements", "CMakeLists.txt", "package.xml", "msg", "srv"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in ("action", "config", "launch", "scripts"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name, version in {"torch": torch, "numpy": "2.2.6", "onnxruntime-gpu": "1.23.0"}.items():
        (folder := tmp_path / f"site/{name}.dist-info").mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (tmp_path / "site/pip.py").write_text("import sys; print(*sys.argv)")
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    env = {"PATH": path, "PYTHONPATH": str(tmp_path / "site")}
    subprocess.run(["bash", tmp_path / "run", "true"], env=env, check=True, timeout=120)
    held = (tmp_path / ".venv/constraints.txt").read_text().split()
    assert [line for line in held if line.startswith("numpy")] == ["numpy==1.*"]
    assert {f"torch=={torch}", "onnxruntime-gpu==1.23.0"} <= {*held}
    assert (",torch]" in (tmp_path / ".build/pip.log").read_text()) == wanted


@pytest.mark.parametrize("error", [ImportError(), ModuleNotFoundError("No module named 'onnx'")])
def test_a_jetson_is_never_advised_to_replace_nvidias_build(error, monkeypatch):
    monkeypatch.setattr(errors, "JETSON", Path(__file__))
    advice = str(errors.missing_extra(error, "cpu,teach"))
    assert "cpu" not in advice
    assert ("numpy<2" if type(error) is ImportError else "'.[jetson,teach]'") in advice
