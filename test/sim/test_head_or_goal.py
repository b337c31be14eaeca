"""The script that compares the shipped head with a goal judge, at a tiny size."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest

from guardian_ros.episodes import EpisodeWriter
from guardian_ros.sim.collect import scene_samples


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/head_or_goal.py"))


def test_unknown_counts_as_wrong_and_the_control_is_scored_apart(script):
    success = np.array([True, True, False, False])
    head = np.array([["pass", "fail"]] * 2 + [["fail", "fail"]] * 2)
    goal = np.array([[said, "pass"] for said in ("pass", "unknown", "pass", "fail")])
    found = script["scores"](head, goal, success)
    values = {name: str(value).split()[0] for name, value in found.items()}
    assert [values[name] for name in ("head", "goal", "gain")] == ["1.00", "0.50", "0.50"]
    assert (values["head's control"], values["goal's control"]) == ("0.50", "0.50")
    assert (found["goal's false passes"], found["goal's unknowns"]) == (1, 1)


def test_it_teaches_the_commonest_instruction_and_counts_the_rest_as_unknown(script, tmp_path):
    taught, test = (EpisodeWriter(tmp_path / name) for name in ("taught", "test"))
    good = (
        s for scene in range(0, 300, 3) for s in scene_samples(77, scene, 0) if s.fields["success"]
    )
    other = next(sample for sample in good if sample.question.subtask != "release")
    releases = list(itertools.islice((s for s in good if s.question.subtask == "release"), 4))
    for writer, own in ((taught, releases[:3]), (test, [releases[3], other])):
        for sample in own:
            writer.append(sample.id, sample.question, **sample.fields)
    found = script["compare"](taught.folder, test.folder, slice(1), tmp_path / "judge")
    assert found["taught_from"] == {"release": 3}
    assert (found["together"]["successes"], found["together"]["failures"]) == (1, 0)
    assert found["all_instructions"]["unknown"].startswith("0.50")
