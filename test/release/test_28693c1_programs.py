"""The programs that the docs of release 28693c1 show keep working, word for word.

Each runs with stand-ins for the names that it leaves to its reader, such as `robot`.
"""

import argparse
import dataclasses
import importlib
import json
import shlex
import textwrap
import time
from functools import partial
from pathlib import Path
from typing import ClassVar
from unittest.mock import Mock, call

import gymnasium
import py_trees
import pytest
import table
from drawn_signals import press
from fake_server import FakeServer, completion
from fakes import FAIL, PASS, ScriptedJudge
from release import surface
from watchers import DONE, watching

import guardian_ros
from guardian_ros.core.settings.file import read_parameters
from guardian_ros.judges.wrappers.plan_rules import PlanRules
from guardian_ros.research.diagnose.taxonomy import Taxonomy

DATA = Path(__file__).parent / "28693c1"
PROGRAMS = DATA / "programs"
RELEASED = json.loads((DATA / "surface.json").read_text())
PLAN = 'cup = grasp(object="red cup")\nmove_grasped_object(target="bin")\nrelease()'


def run(*programs, **names):
    for program in programs:
        path = PROGRAMS / f"{program}.txt"
        exec(compile(path.read_text(), path, "exec"), names)
    return names


def slow_robot():
    """Its 300 actions outlast any wait for the node."""
    return Mock(**{"apply.side_effect": lambda action: time.sleep(0.2)})


def module_of(command):
    return importlib.import_module(f"guardian_ros.cli.{command.replace('-', '_')}")


@pytest.fixture
def cell(monkeypatch):
    """A robot with a camera, whose namespace the programs' clients take for the default."""
    from ros_rig import PATIENCE_S, Robot

    from guardian_ros.ros import client, executor

    robot = Robot()
    robot.camera()
    here = {"namespace": robot.namespace}
    monkeypatch.setattr(client, "Client", partial(client.Client, connect_s=PATIENCE_S, **here))
    monkeypatch.setattr(executor, "connect", partial(executor.connect, **here))
    yield robot
    robot.close()


@pytest.fixture
def judge(tmp_path, monkeypatch):
    """The folder `judge` is that release's goal judge."""
    (tmp_path / "judge").symlink_to(DATA / "goal_judge")
    monkeypatch.chdir(tmp_path)


def test_no_interface_default_fault_or_field_has_changed():
    assert RELEASED["interfaces"].items() <= surface.interfaces().items()
    assert RELEASED["parameters"].items() <= surface.parameters().items()
    assert RELEASED["faults"].items() <= surface.faults().items()
    for kind in ("Verdict", "Progress"):
        fields = {field.name for field in dataclasses.fields(getattr(guardian_ros, kind))}
        assert {*RELEASED[kind.lower()]} <= fields


def test_the_node_keeps_its_topics_and_services(cell):
    from ros_rig import until

    cell.verifier()

    def offered():
        listed = cell.node.get_topic_names_and_types() + cell.node.get_service_names_and_types()
        return {name.removeprefix(f"{cell.namespace}/guardian/"): kind for name, (kind,) in listed}

    assert until(lambda: RELEASED["graph"].items() <= offered().items())


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_every_flag_is_still_taken(command):
    module_of(command).add_arguments(parser := argparse.ArgumentParser())
    taken = {flag for action in parser._actions for flag in action.option_strings}
    assert {*RELEASED["flags"][command]} - taken == {"--json"}  # Which `main` adds.


def test_every_command_line_is_still_taken(monkeypatch):
    for line in (PROGRAMS / "commands.txt").read_text().splitlines():
        words = shlex.split(line)[1:]
        monkeypatch.setattr(module_of(words[0]), "run", lambda args: 42)
        assert surface.run(*words) == (42, "", ""), line


def test_its_yaml_files_are_read(tmp_path):
    part = textwrap.indent((PROGRAMS / "server.yaml").read_text(), "    ")
    (tmp_path / "server.yaml").write_text(f"/**:\n  ros__parameters:\n{part}")
    signals, server = (
        guardian_ros.Settings.from_parameters(read_parameters(path))
        for path in (PROGRAMS / "signals.yaml", tmp_path / "server.yaml")
    )
    assert [(s.name, s.topic, s.role, s.open, s.required) for s in signals.signals] == [
        ("gripper", "/joint_states", "gripper", 0.04, True),
        ("wrench", "/wrench", "", 0.0, False),
    ]
    assert json.loads(server.server_fields) == {"reasoning_effort": "medium", "seed": 7}
    types = Taxonomy.load(str(PROGRAMS / "taxonomy.yaml")).types
    assert (types["failed_grasp"].severity, types["spill"].severity) == (5, 2)


def test_the_readmes_planner(cell):
    cell.verifier()
    names = run("readme", robot=Mock())
    names["guardian"].close()
    verdict = names["verdict"]
    assert (verdict.outcome, verdict.advice, verdict.episode_id) == ("pass", "continue", "run-7")


def test_a_planner_is_told_why_a_step_failed(cell, capsys):
    judge, robot = cell.verifier(ScriptedJudge(lambda *_: FAIL)), Mock()
    run("planner", robot=robot)
    assert robot.mock_calls == [call.grasp("red cup")]
    assert judge.asked[0].task == "put the cup in the sink"
    assert capsys.readouterr().out == "retry no_progress \n"


def test_the_executor_replans_and_then_stops_each_skill_early(cell, capsys):
    cell.verifier(PlanRules(watching(lambda *_: DONE)))
    model, robot = Mock(side_effect=[f"{PLAN}\nrelease()", PLAN, PLAN]), Mock()
    names = run("executor", my_language_model=model, my_robot=robot)
    assert capsys.readouterr().out.endswith("\ndone\n")
    assert model.call_args.args[1].startswith("The last try failed (missing_subtask): ")
    assert robot.mock_calls == [
        call.run("grasp", "red cup", ""),
        call.run("move_grasped_object", "", "bin"),
        call.run("release", "", ""),
    ]
    names = run("executor_stops_early", **names, policy=Mock(), robot=slow_robot())
    assert names["result"].completed
    assert [stop.done for stop in names["result"].stops] == [True] * 3


def test_a_policy_is_stopped_by_the_node(cell):
    cell.verifier(watching(lambda *_: DONE))
    names = run("policy_with_node", guardian=cell.client, robot=slow_robot(), policy=Mock())
    assert (names["watch"].cause.done, names["verdict"].outcome) == (True, "pass")


def test_a_behaviour_tree_retries_a_step(cell):
    from ros_rig import until

    answers = iter([FAIL, PASS])
    judge = cell.verifier(ScriptedJudge(lambda *_: next(answers)))
    policy = partial(py_trees.behaviours.Success, "Policy")
    tree = run("behaviour_tree", guardian=cell.client, py_trees=py_trees, RunPolicy=policy)["tree"]
    until(lambda: tree.tick() or tree.root.status.name != "RUNNING")
    assert (tree.root.status.name, len(judge.asked)) == ("SUCCESS", 2)


@pytest.mark.usefixtures("judge")
@pytest.mark.parametrize(("place", "outcome"), [("tray", "pass"), ("shelf", "fail")])
def test_a_policy_is_judged_without_ros(place, outcome):
    (start, end), robot = table.frames(203, place), Mock()
    camera = Mock(read=lambda: end if robot.apply.called else start)
    stand_ins = {"camera": camera, "gripper": Mock(width=0.08), "robot": robot, "policy": Mock()}
    names = run("policy_without_ros", Guardian=guardian_ros.Guardian, **stand_ins)
    assert names["verdict"].outcome == outcome


class MyCell(gymnasium.Env):
    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 5}
    action_space = observation_space = gymnasium.spaces.Discrete(1)

    def __init__(self, render_mode):
        self.render_mode, self.frames = render_mode, table.run(204, rest=10).views[0].frames

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += 1
        return 0, 0.0, False, False, {}

    def render(self):
        return self.frames[self.place].read()


@pytest.mark.usefixtures("judge")
def test_a_gymnasium_episode_ends_with_its_reward():
    gymnasium.register("MyCell-v0", MyCell, disable_env_checker=True)
    with run("gymnasium", gymnasium=gymnasium)["env"] as env:
        env.reset(seed=0)
        done = False
        while not done:
            _, reward, done, _, info = env.step(0)
    assert (reward, info["is_success"], info["guardian"]["outcome"]) == (1, True, "pass")
    assert {"progress", "done", "warning", "fault", "reasoning", "env_reward"} <= {
        *info["guardian"]
    }


def test_the_api_asks_a_large_model(monkeypatch, capsys):
    """A server stands in for the 8B model."""
    (start, end), (wrist_start, wrist_end) = table.frames(205), table.frames(206)
    with FakeServer(lambda request: completion("No"), ("qwen3-vl",)) as server:
        served = partial(guardian_ros.Guardian, server_url=server.url, check_server=False)
        monkeypatch.setattr(guardian_ros, "Guardian", served)
        fronts = {"front_before": start, "front_after": end}
        verdict = run("api", **fronts, wrist_before=wrist_start, wrist_after=wrist_end)["verdict"]
    assert (verdict.advice, verdict.views) == ("retry", ("front", "wrist"))
    assert capsys.readouterr().out == f"{verdict.category} {verdict.reasoning}\n"


@pytest.mark.parametrize("worked", [True, False])
def test_the_api_judges_a_signal(worked):
    """The stored judge knows the task and the sensor by other names."""
    samples, verdicts = press(207, worked)[0].read(), []

    class Renamed(guardian_ros.Guardian):
        def __init__(self, judge):
            super().__init__(judge=str(DATA / "signal_judge"))

        def verify(self, subtask, *, signals):
            with self:
                wrist = {"wrist": signals["wrench"]}
                verdicts.append(super().verify("press the plug in", signals=wrist))

    values = dict(zip(samples.channels, samples.values.T, strict=True))
    run("signals", Guardian=Renamed, seconds=samples.times, values=values)
    assert [verdict.outcome for verdict in verdicts] == ["pass" if worked else "fail"]
