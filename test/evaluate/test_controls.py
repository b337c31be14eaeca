import importlib
import sys

import pytest
from damage import scene
from fakes import FAIL, PASS, ScriptedJudge
from footage import write_episodes

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.episodes import EpisodeWriter
from guardian_ros.evaluate import controls
from guardian_ros.evaluate.cache import code_digest
from guardian_ros.judges.base import Judge, Wrapper

GOOD, BAD = (True, 50, 200, {"instruction": "open"}), (False, 180, 70, {"instruction": "close"})


def judge_by(passes):
    """As taught judges do, it fails frames that are the same."""

    def script(question, stop):
        [view] = question.views
        changed = (view.start != view.end).any()
        return PASS if changed and passes(question.subtask, view) else FAIL

    return ScriptedJudge(script)


@pytest.mark.parametrize(
    "passes", [lambda text, view: view.start.mean() < 100, lambda text, view: text == "open"]
)
def test_the_start_or_the_wording_alone_does_not_beat_the_controls(guardian, tmp_path, passes):
    folder = write_episodes(tmp_path / "in", [GOOD, BAD] * 30)
    found = guardian("evaluate", folder, judge=judge_by(passes))
    assert (found["macro_balanced_accuracy"], found["control_macro_balanced_accuracy"]) == (1, 0.5)
    assert found["controls"]["other_end"]["control_balanced_accuracy"] == 1
    assert found["beats_control"] is False
    assert "do not show that it can see" in found["conclusion"]


@pytest.mark.parametrize("cases", [[GOOD, BAD] * 20, [GOOD] * 20 + [BAD] * 20])
def test_a_judge_of_the_end_beats_them_in_any_order_of_episodes(guardian, tmp_path, cases):
    judge = judge_by(lambda text, view: view.end.mean() > 100)
    found = guardian("evaluate", write_episodes(tmp_path / "in", cases), judge=judge)
    assert found["controls"]["other_end"]["control_balanced_accuracy"] == 0
    assert found["beats_control"] is True
    assert found["controls"]["other_instruction"]["beaten"] is False
    assert any("reads the instruction" in caution for caution in found["cautions"])


def test_a_judge_that_reads_and_looks_beats_all(guardian, tmp_path):
    wrong = (False, 50, 200, {"instruction": "close"})
    judge = judge_by(lambda text, view: text == "open" and view.end.mean() > 100)
    folder = write_episodes(tmp_path / "in", [GOOD, GOOD, BAD, wrong] * 20)
    found = guardian("evaluate", folder, judge=judge)
    assert [control["beaten"] for control in found["controls"].values()] == [True, True]
    assert "Shuffled instructions" in guardian("evaluate", folder, judge=judge, text=True)


def test_one_instruction_cannot_be_shuffled_and_calls_are_bounded(guardian, tmp_path, monkeypatch):
    monkeypatch.setattr(controls, "MOST_ASKED", 4)
    folder = write_episodes(tmp_path / "in", [GOOD, (*BAD[:3], {"instruction": "Open."})] * 10)
    found = guardian("evaluate", folder, "--fresh")
    assert found["controls"]["other_instruction"]["beaten"] is None
    assert found["judge_calls"] == 20 + 20 + 8


def test_a_picture_that_the_node_refuses_is_unknown_but_not_in_a_control(guardian, tmp_path):
    writer = EpisodeWriter(tmp_path / "in")
    for name, end in {"clear": scene(0, 30), "black": scene(0) * 0}.items():
        writer.append(name, Question("", "push", (View("top", scene(0), end),)), success=True)
    found = guardian("evaluate", "in", judge=ScriptedJudge())
    assert found["verdicts"] == {"pass": 1, "fail": 0, "unknown": 1}
    assert (found["faults"], found["control_unknown"]) == ({"unusable_frame": 1}, 0)


def test_cached_answers_do_not_outlive_the_judges_code(guardian, tmp_path, monkeypatch):
    folder = write_episodes(tmp_path / "in", [(None, 50, 200)])
    monkeypatch.syspath_prepend(tmp_path)

    def run(answer):
        (tmp_path / "own_judge.py").write_text(
            "import fakes\nclass Own(fakes.ScriptedJudge):\n"
            f"    def judge(self, question, stop): yield fakes.{answer}\n"
        )
        sys.modules.pop("own_judge", None)
        importlib.invalidate_caches()
        judge = Wrapper(importlib.import_module("own_judge").Own())
        found = guardian("evaluate", folder, judge=judge)
        return found["verdicts"]["pass"], found["judge_calls"]

    assert [run("PASS"), run("PASS"), run("FAIL  # Changed")] == [(1, 1), (1, 0), (0, 1)]


def test_a_judge_with_no_file_is_never_taken_for_an_earlier_one():
    typed = type("Typed", (Judge,), {"judge": None, "__module__": "prompt"})()
    assert code_digest(typed) != code_digest(typed)
