"""The cell, the verifier and the executor, on real DDS."""

import contextlib
import json
import os
import signal
import subprocess
import sys

from ros_rig import PATIENCE_S, SCRIPTED_NODE  # isort: skip

import av
import numpy as np
import psutil
import pytest
from fakes import ScriptedJudge

from guardian_ros.cli.main import main
from guardian_ros.core.errors import SetupError
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.plans.reader import read_plan
from guardian_ros.ros.demo.processes import demo_processes
from guardian_ros.ros.demo.robot import Demo
from guardian_ros.sim.cameras import Cameras
from guardian_ros.sim.cell import Cell
from guardian_ros.sim.parameters import CAMERA_PARAMETERS, PARAMETERS
from guardian_ros.sim.planner import plan_flaw

SEED = 4
KIT = 0


@pytest.fixture
def cell_node(robot):
    command = [sys.executable, "-m", "guardian_ros.ros.demo.processes"]
    ros = ["--ros-args", "-r", f"__ns:={robot.namespace}"]
    with subprocess.Popen([*command, *ros], stdin=subprocess.PIPE) as process:
        yield process
        process.communicate(timeout=PATIENCE_S)  # It ends when its parent's pipe closes.
    assert process.returncode == 0


def test_a_judge_that_is_right_rescues_the_task_and_sees_the_true_frames(
    robot, cell_node, tmp_path, capsys
):
    twin, errors, first_starts = Cell(SEED), [], {}

    def truth(question, stop):
        """Runs each step in a second cell with the same seed, and answers from its state."""
        with contextlib.closing(Cameras(twin.world)) as cameras:
            start = first_starts.pop(question.subtask, None) or cameras.frames()
            first_starts.clear()
            if question.plan:
                category = "other" * bool(
                    plan_flaw(read_plan(question.plan), twin.task, twin.facts())
                )
            else:
                category = twin.run(read_plan(question.subtask).steps[0]).category
            end = cameras.frames()
        if category and not question.plan and category not in PARAMETERS["replan_on"]:
            first_starts[question.subtask] = start  # Its retry is judged against this.
        for view in question.views:
            errors.append(np.abs(view.start - start[view.name].astype(int)).mean())
            if view.end is not None:
                errors.append(np.abs(view.end - end[view.name].astype(int)).mean())
        return Judgement(outcome=Outcome.FAIL if category else Outcome.PASS, category=category)

    robot.verifier(ScriptedJudge(truth), **PARAMETERS, **CAMERA_PARAMETERS)
    video = tmp_path / "demo.mp4"
    flags = [f"--attach={robot.namespace}", f"--seed={SEED}", f"--video={video}"]
    assert main(["demo", "--episodes=1", "--json", *flags]) == 0

    out, err = capsys.readouterr()
    assert json.loads(out)["success_rate"] == {"none": 0, "guardian": 1, "oracle": 1}
    assert "FAIL" in err
    assert "[in truth" not in err
    assert max(errors) < 0.01
    with av.open(video) as recorder:
        assert next(recorder.decode(video=0)).width == 1280


def test_the_robot_stops_when_the_verifier_dies(tmp_path):
    parameters = PARAMETERS | CAMERA_PARAMETERS | {"timeout_s": PATIENCE_S}
    verdicts = []
    with (
        demo_processes(parameters, verifier=SCRIPTED_NODE) as processes,
        contextlib.closing(Demo(processes, tmp_path / "demo.mp4")) as demo,
    ):

        def kill(verdict, truth):
            verdicts.append(verdict)
            os.kill(processes.pids["verifier"], signal.SIGKILL)
            while psutil.Process(processes.pids["verifier"]).status() != psutil.STATUS_ZOMBIE:
                pass

        demo.wait_until_ready()
        with pytest.raises(SetupError, match="verifier's process has ended"):
            demo.run(demo.reset(SEED), Settings.from_parameters(parameters), kill)
    assert len(verdicts) == 1
    assert not any(map(psutil.pid_exists, processes.pids.values()))
    assert [file.name for file in tmp_path.iterdir()] in ([], ["demo.mp4"])


def test_a_video_that_cannot_be_written_is_refused_at_once(tmp_path, capsys):
    assert main(["demo", f"--video={tmp_path}/absent/demo.mp4"]) == 2
    assert "--video" in capsys.readouterr().err


def test_a_judge_is_taught_from_demonstrations_and_a_kit_is_filled_live(tmp_path, capfd):
    flags = ["--kitting", "--episodes=1", f"--seed={KIT}", "--headless", "--json"]
    assert main(["demo", *flags, f"--video={tmp_path}/demo.mp4"]) == 0
    out, err = capfd.readouterr()
    assert json.loads(out)["success_rate"] == {"none": 0, "guardian": 1}
    assert "the whole job" in err
