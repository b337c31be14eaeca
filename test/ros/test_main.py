"""The executable: start-up, signals and exit statuses."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ros_rig import PATIENCE_S, SCRIPTED_NODE, until  # isort: skip

import pytest

from guardian_ros.ros.client import Client
from guardian_ros.ros.tools.process import parameter_file

CONFIG = Path(__file__).parents[2] / "config"
FRONT = {
    "cameras": ["front"],
    "camera.front.topic": "front",
    "camera.front.check_quality": False,  # The rig's pictures are noise.
    "max_frame_age_s": 20,
}


@pytest.fixture
def launch(tmp_path):
    started = []

    def launch(namespace, parameters):
        file, log = tmp_path / f"{len(started)}.yaml", tmp_path / f"{len(started)}.log"
        text = parameters if isinstance(parameters, str) else parameter_file(parameters)
        file.write_text(text, encoding="utf-8")
        arguments = ["--ros-args", "--params-file", file, "-r", f"__ns:={namespace}"]
        with log.open("w") as output:
            started.append(subprocess.Popen([*SCRIPTED_NODE, *arguments], stderr=output))
        return started[-1], log.read_text

    yield launch
    for process in started:
        process.terminate()
        process.wait(PATIENCE_S)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("model", "words"), [("any", "Active"), ("endless", "loading")])
def test_a_signal_ends_it_while_idle_or_loading(robot, launch, number, model, words):
    process, log = launch(robot.namespace, FRONT | {"model": model})
    until(lambda: words in log())
    process.send_signal(number)
    assert process.wait(PATIENCE_S) == 0
    assert "Traceback" not in log()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_while_inferring_and_the_planner_is_told(robot, launch, number):
    robot.camera()
    process, log = launch(robot.namespace, FRONT | {"model": "hang", "timeout_s": 600})
    assert robot.client.wait_until_active(PATIENCE_S)
    with ThreadPoolExecutor() as pool:
        verdict = pool.submit(robot.attempt)
        until(lambda: "judging\n" in log())
        process.send_signal(number)
        assert process.wait(PATIENCE_S) == 0
        assert verdict.result(PATIENCE_S).fault in ("inactive", "unavailable")
    assert "Traceback" not in log()


def test_two_namespaced_nodes_that_load_slowly_both_become_active(robot, launch):
    spaces = [f"{robot.namespace}/{arm}" for arm in ("left", "right")]
    for namespace in spaces:
        launch(namespace, FRONT | {"model": "slow"})
    for namespace in spaces:
        with Client(namespace=namespace, context=robot.context) as client:
            assert client.wait_until_active(PATIENCE_S)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        (FRONT | {"model": "missing"}, "There is no model 'missing'."),
        ("/**:\n  ros__parameters:\n    cameras: []\n", "'cameras' is empty"),
        ("cameras: [front]\n", "ros__parameters"),
    ],
)
def test_a_failed_start_exits_with_the_cause(robot, launch, parameters, words):
    process, log = launch(robot.namespace, parameters)
    assert process.wait(PATIENCE_S) == 1
    assert words in log()
    assert "Traceback" not in log()


@pytest.mark.parametrize("name", sorted(path.name for path in CONFIG.glob("*.yaml")))
def test_the_shipped_configs_start_even_as_windows_saves_them(robot, launch, name):
    text = "\ufeff" + (CONFIG / name).read_text().replace("\n", "\r\n")
    launch(robot.namespace, text)
    assert robot.client.wait_until_active(PATIENCE_S)
