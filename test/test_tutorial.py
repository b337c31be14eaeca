"""Every command of the README and the tutorial, taken from those pages and run in their order.

The tests are already inside `./run`, so it is left off. Only `sudo apt` and `ros2 launch` are not
run as they stand. The console's buttons are pressed in `console/test_browser.py`.
"""

import contextlib
import json
import re
import shlex
import subprocess
import sys
import time
import types
import urllib.request
from pathlib import Path

from ros_rig import Robot, until  # isort: skip

import av
import pytest
import table

from docs.generate_reference import launch_arguments
from guardian_ros.ros.messages import to_image

ROOT = Path(__file__).parents[1]
PROGRAMS = {
    "guardian": [sys.executable, "-m", "guardian_ros"],
    "pytest": [sys.executable, "-m", "pytest"],
    "verifier_node": [sys.executable, str(ROOT / "scripts/verifier_node")],
}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "bash")).splitlines()
    return [shlex.split(line.removeprefix("./run "), comments=True) for line in lines]


APT, DEMO, *REST_OF_TUTORIAL = commands("docs/tutorial.md")


class Terminal:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack

    def run(self, words, statuses=(0,)):
        command = [*PROGRAMS[words[0]], *words[1:]]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        assert done.returncode in statuses, done.stdout + done.stderr
        return done.stdout

    def start(self, words):
        command = [*PROGRAMS[words[0]], *words[1:]]
        process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True)
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        return process

    def console(self, words):
        """Gives a function that calls it as its page does. It takes any free port."""
        printed = self.start([*words, "--port=0"]).stdout.readline()
        address = printed.removeprefix("The console is at ").strip()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def call(route, **body):
            data = json.dumps(body).encode() if body else None
            time.sleep(0.2)  # It is polled.
            headers = {"Content-Type": "application/json"}
            with direct.open(urllib.request.Request(f"{address}api/{route}", data, headers)) as got:
                return json.load(got)

        return call


@pytest.fixture
def terminal(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Terminal(tmp_path, stack)


class Table:
    """The reader's robot: a camera over a drawn table."""

    def __init__(self, rig):
        self._scene, self._sent = table.frames(0)[0], 0
        rig.camera("/top/image_raw", self._picture, reliability="reliable")

    def _picture(self, index, now):
        self._sent = index
        return to_image(self._scene, now)

    def show(self, scene):
        self._scene, sent = scene, self._sent
        until(lambda: self._sent > sent + 10)


def write_video(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        stream = file.add_stream("mjpeg", rate=1, pix_fmt="yuvj444p", bit_rate=10**7)
        stream.width, stream.height = table.SIZE
        for pixels in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        file.mux(stream.encode())


def test_apt_is_asked_for_the_packages_that_the_scripts_need():
    needed = (ROOT / "run").read_text() + (ROOT / ".ci/run").read_text()
    assert APT[:3] == ["sudo", "apt", "install"]
    assert set(APT[3:]) == set(
        re.findall(r"python3-venv|build-essential|cmake|libosmesa\d", needed)
    )


def test_the_demo_serves_a_console_and_judges_the_simulated_arm(terminal):
    console = terminal.console(DEMO)
    deadline = time.monotonic() + 600  # The arm is slow to draw on a loaded machine.
    while not {one["outcome"] for one in console("history")["attempts"]} & {"pass", "fail"}:
        assert time.monotonic() < deadline
        time.sleep(1)


def test_the_readme(terminal):
    apt, demo, teach, tests = commands("README.md")
    assert (apt, demo) == (APT, DEMO)

    for seed in range(5):
        folder = terminal.folder / "my_demos" / table.PUT.replace(" ", "_")
        write_video(folder / f"{seed}.mp4", table.frames(seed))
    assert f"'{table.PUT}', from 5 demonstrations" in terminal.run(teach)

    assert " passed" in terminal.run(
        [*tests, "-n0", "-q", str(ROOT / "test/core/test_recovery.py")]
    )


def test_from_a_live_camera_to_a_deployed_judge(terminal, capsys):
    init, doctor, launch, teach, verify, correct = REST_OF_TUTORIAL
    [planner] = blocks("docs/tutorial.md", "python")
    with contextlib.closing(Robot()) as rig:
        cell = Table(rig)
        assert "Camera top" in terminal.run(init)
        # A loaded machine must not make frames stale, and clips would make teaching slow.
        config, patient = terminal.folder / "guardian.yaml", "max_frame_age_s: 20.0"
        config.write_text(re.sub("max_frame_age_s: .*", patient, config.read_text()))
        config.write_text(f"{config.read_text()}    watch_hz: 0.0\n    timeout_s: 120.0\n")
        findings = terminal.run(doctor, statuses=(0, 1))  # Under load, it rightly sees lost frames.
        assert re.search("^ok +camera top", findings, re.MULTILINE)
        assert not re.search("^problem(?!.*frames are lost)", findings, re.MULTILINE)

        # The ROS wheels have no `ros2 launch`, so its two processes are started one by one.
        assert launch[:4] == ["ros2", "launch", "guardian_ros", "verifier.launch.py"]
        given = dict(word.split(":=") for word in launch[4:])
        assert {f"`{name}`" for name in given} <= dict(launch_arguments()).keys()
        terminal.start(["verifier_node", "--ros-args", "--params-file", given.pop("config")])
        assert given == {"console": "true"}
        console = terminal.console(["guardian", "console"])
        until(lambda: (console("state")["node"] or {}).get("record_dir"))

        for seed in range(5):
            start, end = table.frames(seed)
            cell.show(start)
            console("demonstration/start", task=table.PUT)
            cell.show(end)
            console("demonstration/end", success=True)
        console("teach", title="first")
        while console("state")["teaching"]["state"] == "running":
            time.sleep(1)
        [judge] = console("judges")["judges"]
        assert judge["deploy"]
        console("deploy", name=judge["name"])

        for how, printed in (("tray", "pass continue"), ("beside", "fail retry")):
            start, end = table.frames(20, end=how)
            cell.show(start)
            exec(planner, {"robot": types.SimpleNamespace(run=lambda _, end=end: cell.show(end))})
            assert capsys.readouterr().out.startswith(printed)

        assert "from 5 demonstrations" in terminal.run(teach)
        write_video(terminal.folder / "attempt.mp4", table.frames(21))
        assert terminal.run(verify).startswith("PASS")
        attempts = console("history")["attempts"]
        [passed] = [one["id"] for one in attempts if one["outcome"] == "pass"]
        console("label", id=passed, success=True)
        assert "judge.previous" in terminal.run(correct)
