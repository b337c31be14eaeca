"""The judge that is shipped, in scenes that it was never taught."""

import dataclasses

import numpy as np
import pytest

from guardian_ros import Settings
from guardian_ros.bench.measures import Bench
from guardian_ros.bench.scenes import Scenes
from guardian_ros.core.question import Question
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.manifest import Manifest
from guardian_ros.sim.collect import scene_samples
from guardian_ros.sim.parameters import for_demo

SETTINGS = Settings(judge="cell", runtime="cpu", threads=1)


@pytest.fixture(scope="module")
def judge():
    return load_judge(SETTINGS)


def test_it_is_small_and_calibrated():
    taught = Manifest.named("cell")
    assert sum(path.stat().st_size for path in taught.folder.iterdir()) < 5e6
    assert taught.calibration.promised


def test_it_is_still_right_about_the_cell(judge):
    """If this fails after a change to the cell or the head, teach the judge again."""
    samples = [sample for scene in range(6) for sample in scene_samples(77, scene, 0.5)]
    truths = ["pass" if sample.fields["success"] else "fail" for sample in samples]
    found = [judge.decide(sample.question, 120).outcome for sample in samples]
    assert len(set(truths)) == 2
    assert np.mean([a == b for a, b in zip(found, truths, strict=True)]) >= 0.85


def test_other_scenes_are_unknown_even_with_words_that_it_knows(judge):
    question = dataclasses.replace(Scenes().question(3), subtask='grasp(object="red cube")')
    found = judge.decide(question, 120)
    assert found.fault == "unfamiliar"
    assert "views" in found.reasoning


def test_with_no_capable_model_plans_get_the_rules_and_say_so(judge):
    assert judge.decide(Question("tidy", plan=("release",)), 10).outcome == "fail"
    assert "No model" in judge.decide(Question("tidy", plan=("grasp cup",)), 10).reasoning
    assert "rules alone" in judge.warnings[0]


def test_it_knows_what_the_cells_tasks_should_achieve(judge):
    task = "put the red cube on the blue mat and the pink ball on the green mat"
    for place, outcome in (("blue mat", "pass"), ("green mat", "fail")):
        plan = ("grasp red cube", f"move grasped object to {place}", "release")
        assert judge.decide(Question(task, plan=plan), 10).outcome == outcome


def test_the_benchmark_takes_it():
    assert Bench(SETTINGS, "smolvlm", 1).judge.name.startswith("head")


def test_the_demo_uses_it_unless_a_model_is_named():
    given = ({}, {"model": "auto"}, {"model": "smolvlm"}, {"model": "smolvlm", "judge": "cell"})
    assert [for_demo(one)["judge"] for one in given] == ["cell", "cell", "", "cell"]
