"""Programs that were written against release 4180b71 keep working. Only add to this folder."""

import argparse
import dataclasses
import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from release import surface

from guardian_ros import Advice, Guardian, InputError, Outcome, Settings, Verdict
from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Judgement
from guardian_ros.episodes import read_folder
from guardian_ros.judges.base import Judge, Wrapper
from guardian_ros.plans.executor import Executor

DATA = Path(__file__).parent / "4180b71"
RELEASED = json.loads((DATA / "surface.json").read_text())


def frames():
    view = next(read_folder(DATA / "episodes")).views[0]
    return [np.asarray(Image.open(path)) for path in view.files]


class Changed(Judge):
    """A user's judge."""

    name = fingerprint = "changed"

    def judge(self, question, stop):
        (view,) = question.views
        if question.subtask == "guess":
            raise Undecided("unsure", f"{view.name} does not say.")
        same = np.array_equal(view.start, view.end)
        yield Judgement(outcome=Outcome.FAIL if same else Outcome.PASS, judge=self.name)


class Unmoved(Wrapper):
    """A user's wrapper."""

    def judge(self, question, stop):
        views = tuple(dataclasses.replace(view, end=view.start) for view in question.views)
        return self.inner.judge(dataclasses.replace(question, views=views), stop)


def test_no_message_service_or_action_has_changed():
    assert RELEASED["interfaces"].items() <= surface.interfaces().items()


def test_every_parameter_keeps_its_default_and_every_fault_its_code():
    assert RELEASED["parameters"].items() <= surface.parameters().items()
    assert RELEASED["faults"].items() <= surface.faults().items()


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_every_flag_is_still_taken(command):
    parser = argparse.ArgumentParser()
    importlib.import_module(f"guardian_ros.cli.{command.replace('-', '_')}").add_arguments(parser)
    taken = {flag for action in parser._actions for flag in action.option_strings}
    assert set(RELEASED["flags"][command]) - taken == {"--json"}
    assert "--json" in surface.run(command, "--help")[1]


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("", "Advice Fault Guardian GuardianError InputError Outcome Settings SetupError Verdict"),
        (".plans.steps", "PRIMITIVES Step"),
        (".core.settings", "Camera Settings"),
        (".runtimes.base", "Runtime"),
        (".runtimes.families.base", "Family"),
        (".episodes", "Episode Skipped read_folder"),
        (".ros.client", "Client Receipt"),
        (".ros.executor", "connect"),
    ],
)
def test_the_documented_names_import(module, names):
    if module.startswith(".ros"):
        pytest.importorskip("rclpy")
    found = importlib.import_module(f"guardian_ros{module}")
    assert [name for name in names.split() if not hasattr(found, name)] == []


def test_a_users_judge_reads_the_start_and_the_end():
    start, end = frames()
    with Guardian(Settings(max_retries=1), judge=Changed(), timeout_s=60) as guardian:
        assert guardian.verify("put it away", {"top": start}, {"top": end}, task="tidy")
        advice = [guardian.verify("put it away", start, start).advice for _ in range(2)]
        assert advice == [Advice.RETRY, Advice.REPLAN]
        verdict = guardian.verify("guess", [Image.fromarray(start)], [end], episode_id="run-7")
        assert (verdict.outcome, verdict.fault) == ("unknown", "unsure")
        assert set(RELEASED["verdict"]) <= json.loads(json.dumps(verdict.to_dict())).keys()
        with pytest.raises(InputError):
            guardian.verify("", start, end)


def test_a_users_wrapper_changes_the_question():
    question = Question("tidy", "put it away", (View("top", *frames(), False),))
    assert Changed().decide(question, 60).passed
    assert Unmoved(Changed()).decide(question, 60).outcome == "fail"


def test_the_executor_runs_on_a_users_verifier():
    class Agrees:
        def verify_plan(self, *_, **__):
            return Verdict(outcome=Outcome.PASS, advice=Advice.CONTINUE)

        verify = verify_plan

        def begin(self, subtask, *, task, episode_id):
            return subtask

    steps = []
    executor = Executor(lambda *_: ['grasp(object="cup")', "release()"], steps.append, Agrees())
    assert executor.run("lift the cup").completed
    assert [(step.action, step.object) for step in steps] == [("grasp", "cup"), ("release", "")]


def test_the_node_keeps_its_topics_and_services():
    from ros_rig import Robot, until

    robot = Robot()
    try:
        robot.camera()
        robot.verifier(Changed())
        assert robot.attempt().passed
        node, prefix = robot.node, f"{robot.namespace}/guardian/"

        def offered():
            listed = node.get_topic_names_and_types() + node.get_service_names_and_types()
            return {name.removeprefix(prefix): kinds[0] for name, kinds in listed}

        assert until(lambda: RELEASED["graph"].items() <= offered().items())
    finally:
        robot.close()
