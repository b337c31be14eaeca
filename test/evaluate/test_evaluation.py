import csv
import gc
import itertools
import json
import threading
import tracemalloc

import numpy as np
import pytest
from fakes import FAIL, PASS, ScriptedJudge
from footage import by_brightness, flat, write_episodes
from sklearn.metrics import balanced_accuracy_score

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.episodes import EpisodeWriter

GOOD, BAD = (True, 50, 200), (False, 200, 50)
MISSED, FOOLED, DAZZLED = (True, 200, 50), (False, 50, 200), (True, 50, 255)


def verdicts(folder):
    lines = (folder / "guardian-evaluation/verdicts.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def test_the_figures_of_a_known_case(guardian, tmp_path):
    slip, stuck = {"category": "slip"}, {"category": "no_progress"}
    write_episodes(tmp_path / "in/a", [GOOD, GOOD, MISSED, DAZZLED, (*BAD, stuck)])
    write_episodes(tmp_path / "in/deep/b", [GOOD, (*BAD, slip), (*FOOLED, slip), BAD, BAD])
    write_episodes(tmp_path / "in/demos", [GOOD, (None, 0, 9)])
    found = guardian("evaluate", "in")
    assert (found["episodes"], found["successes"], found["failures"]) == (12, 6, 5)
    accuracies = {name: group["balanced_accuracy"] for name, group in found["sources"].items()}
    assert accuracies == {"a": 0.75, "b": 0.875, "demos": None}
    assert found["macro_balanced_accuracy"] == 0.8125
    assert found["control_macro_balanced_accuracy"] == 0.5
    assert found["pooled_balanced_accuracy"] == pytest.approx((4 / 6 + 4 / 5) / 2)
    assert (found["false_pass_rate"], found["false_fail_rate"]) == (1 / 5, 1 / 6)
    assert (found["unknown_rate"], found["majority_baseline"]) == (1 / 12, 6 / 11)
    recalls = {name: (c["recall"], c["named_rate"]) for name, c in found["categories"].items()}
    assert recalls == {"no_progress": (1, 1), "slip": (0.5, 0)}
    assert any("lack of one class: demos" in caution for caution in found["cautions"])
    text = guardian("evaluate", "in", text=True)
    assert "0.81 [" in text
    assert found["conclusion"] in text


def test_the_macro_figure_matches_scikit_learn(guardian, tmp_path):
    rng, expected = np.random.default_rng(0), []
    for name, size in {"a": 15, "b": 40, "c": 25}.items():
        labels, said = rng.random(size) < 0.4, rng.random(size) < 0.5
        cases = [(bool(y), 100, 150 if s else 50) for y, s in zip(labels, said, strict=True)]
        write_episodes(tmp_path / "in" / name, cases)
        expected.append(balanced_accuracy_score(labels, said))
    assert guardian("evaluate", "in")["macro_balanced_accuracy"] == pytest.approx(np.mean(expected))


def test_a_judge_that_reads_the_label_off_the_scene_does_not_beat_its_control(guardian, tmp_path):
    write_episodes(tmp_path / "in", [GOOD, BAD] * 20)
    cheat = ScriptedJudge(lambda q, stop: PASS if q.views[0].start.mean() < 100 else FAIL)
    cheat.fingerprint = "cheat"
    found = guardian("evaluate", "in", judge=cheat)
    assert (found["macro_balanced_accuracy"], found["beats_control"]) == (1, False)
    assert "does not beat its control" in found["conclusion"]
    assert "do not show that it can see" in found["conclusion"]
    assert guardian("evaluate", "in")["beats_control"] is True


def test_a_judge_that_ranks_well_behind_a_poor_threshold_is_not_called_blind(guardian, tmp_path):
    def timid(question, stop):
        view = question.views[0]
        p_success = 0.4 if view.end.mean() > view.start.mean() else 0.1
        return Judgement(outcome=Outcome.FAIL, p_success=p_success)

    write_episodes(tmp_path / "in", [GOOD, BAD] * 30)
    found = guardian("evaluate", "in", judge=ScriptedJudge(timid))
    assert (found["macro_balanced_accuracy"], found["beats_control"]) == (0.5, False)
    assert "AUROC is 1.00 [0.82, 1.00], against 0.50" in found["conclusion"]
    assert "do not show" not in found["conclusion"]


def test_guessing_does_not_beat_a_control_that_gives_no_answer(guardian, tmp_path):
    def shy(question, stop):
        if question.views[0].end is question.views[0].start:
            raise Undecided("server_error", "503")
        return PASS

    write_episodes(tmp_path / "in", [GOOD, BAD] * 20)
    found = guardian("evaluate", "in", judge=ScriptedJudge(shy))
    assert (found["macro_gain"], found["beats_control"]) == (0.5, False)
    assert "0 for the judge and 40 for the start-frame control" in found["cautions"][0]


def test_two_lucky_episodes_prove_nothing(guardian, tmp_path):
    found = guardian("evaluate", write_episodes(tmp_path / "in", [GOOD, BAD]))
    assert (found["macro_balanced_accuracy"], found["beats_control"]) == (1, False)
    assert "do not show that it can see" in found["conclusion"]


def test_a_folder_for_each_class_is_scored_pooled(guardian, tmp_path):
    write_episodes(tmp_path / "in/good", [GOOD] * 9)
    write_episodes(tmp_path / "in/bad", [BAD] * 9)
    found = guardian("evaluate", "in")
    assert (found["macro_balanced_accuracy"], found["beats_control"]) == (None, True)
    assert "pooled balanced accuracy is 1.00" in found["conclusion"]


def test_a_judge_with_no_probability(guardian, tmp_path):
    bare = ScriptedJudge(lambda question, stop: Judgement(outcome=Outcome.FAIL))
    found = guardian("evaluate", write_episodes(tmp_path / "in", [GOOD, BAD]), judge=bare)
    assert (found["auroc"], found["calibration_error"], found["thresholds"]) == (None, None, [])
    assert "The judge said FAIL to 2 of 2 episodes." in found["cautions"]


def test_unlabelled_episodes_get_verdicts_that_can_be_labelled_and_scored(guardian, tmp_path):
    formula = '=HYPERLINK("x")'
    write_episodes(tmp_path / "in", [(None, 0, 9, {"instruction": formula}), (None, 9, 0)], "-lab")
    found = guardian("evaluate", "in")
    assert (found["macro_balanced_accuracy"], found["judge_calls"]) == (None, 2)
    assert [(row["instruction"], row["outcome"]) for row in verdicts(tmp_path)] == [
        (formula, "pass"),
        ("step 1", "fail"),
    ]
    sheet = tmp_path / "guardian-evaluation/verdicts.csv"
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    assert (rows[0]["instruction"], rows[0]["source"]) == (f"'{formula}", "'-lab")
    with (tmp_path / "labels.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows([rows[0] | {"success": "no"}, rows[1] | {"success": "yes"}])
    assert guardian("evaluate", "in", "--labels", "labels.csv")["macro_balanced_accuracy"] == 0
    assert "another name" in guardian("evaluate", "in", "--labels", sheet, status=2)["error"]


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ("id,success,source\ne0,yes,a\ne0,no,a", "labels.csv:3: An earlier row"),
        ("id,success\ne0,half", "labels.csv:2"),
        ("id,success\ne0,yes", "Add a 'source' column"),
    ],
)
def test_doubtful_labels_stop_the_run(guardian, tmp_path, labels, words):
    for name in "ab":
        write_episodes(tmp_path / "in" / name, [GOOD])
    (tmp_path / "labels.csv").write_text(labels)
    assert words in guardian("evaluate", "in", "--labels", "labels.csv", status=2)["error"]


def test_broken_rows_are_named_and_the_rest_is_scored(guardian, tmp_path, caplog):
    folder = write_episodes(tmp_path / "in", [GOOD, GOOD, BAD])
    next(folder.glob("frames/e1_*")).unlink()
    with (folder / "episodes.jsonl").open("a") as index:
        index.write("{broken\n")
    found = guardian("evaluate", "in")
    assert (found["episodes"], found["skipped"], found["macro_balanced_accuracy"]) == (2, 2, 1)
    assert "episodes.jsonl:2: Cannot read the image in/frames/e1_" in caplog.text
    assert "episodes.jsonl:4" in caplog.text
    assert "2 skipped" in guardian("evaluate", "in", text=True)


def test_nothing_readable_is_an_error_that_keeps_the_last_results(guardian, tmp_path):
    folder = write_episodes(tmp_path / "in", [GOOD])
    guardian("evaluate", "in")
    next(folder.glob("frames/*")).write_text("damaged")
    assert "episodes.jsonl:1" in guardian("evaluate", "in", status=2)["error"]
    assert len(verdicts(tmp_path)) == 1
    (folder / "episodes.jsonl").write_text("")
    assert "no readable subtask" in guardian("evaluate", "in", status=2)["error"]


def test_an_interrupted_run_resumes(guardian, tmp_path):
    write_episodes(tmp_path / "in", [GOOD, BAD] * 5)

    def interrupted(question, stop):
        if question.subtask == "step 6":
            raise KeyboardInterrupt
        return by_brightness(question, stop)

    guardian("evaluate", "in", judge=ScriptedJudge(interrupted), status=130)
    judge = ScriptedJudge(by_brightness)
    resumed = guardian("evaluate", "in", judge=judge)
    assert judge.asked[0].subtask == "step 6"
    assert guardian("evaluate", "in") == resumed | {"judge_calls": 0}
    fresh = guardian("evaluate", "in", "--fresh")
    assert (fresh["judge_calls"], fresh["auroc"]) == (40, resumed["auroc"])


def test_changed_frames_or_another_judge_are_asked_again(guardian, tmp_path):
    folder = write_episodes(tmp_path / "in", [GOOD, BAD])
    guardian("evaluate", "in")
    start, end = sorted(folder.glob("frames/e0_*"))
    start.write_bytes(end.read_bytes())
    assert guardian("evaluate", "in")["macro_balanced_accuracy"] == 0.5
    other = ScriptedJudge()
    other.fingerprint = "other"
    assert guardian("evaluate", "in", judge=other)["verdicts"]["pass"] == 2


@pytest.mark.parametrize("fault", ["timeout", "server_error"])
def test_a_passing_fault_is_wrong_now_and_asked_again_later(guardian, tmp_path, fault):
    def failing(question, stop):
        if fault == "server_error":
            raise Undecided(fault, "503")
        stopped = threading.Event()
        with stop.interrupting(stopped.set):
            stopped.wait(60)
        stop.check()

    write_episodes(tmp_path / "in", [GOOD, BAD])
    found = guardian("evaluate", "in", "--timeout-s", 0.05, judge=ScriptedJudge(failing))
    assert (found["macro_balanced_accuracy"], found["unknown_rate"]) == (0, 1)
    assert found["faults"] == {fault: 8}
    assert guardian("evaluate", "in")["macro_balanced_accuracy"] == 1


@pytest.mark.parametrize(("remote", "together"), [(True, 3), (False, 1)])
def test_only_a_server_is_asked_concurrently(guardian, tmp_path, remote, together):
    barrier, threads = threading.Barrier(together), set()

    def meeting(question, stop):
        threads.add(threading.get_ident())
        barrier.wait(20)
        return by_brightness(question, stop)

    judge = ScriptedJudge(meeting)
    judge.remote = remote
    write_episodes(tmp_path / "in", [(None, 0, 9)] * 3)
    assert guardian("evaluate", "in", "--concurrency", 3, judge=judge)["unknown_rate"] == 0
    assert len(threads) == together
    assert [row["id"] for row in verdicts(tmp_path)] == ["e0", "e1", "e2"]


def test_a_damaged_cache_names_its_cure(guardian, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/answers-v2.sqlite").write_text("damaged" * 99)
    folder = write_episodes(tmp_path / "in", [GOOD])
    assert "Delete it" in guardian("evaluate", folder, status=2)["error"]


def test_an_answer_that_was_damaged_on_the_disk_is_asked_again(guardian, tmp_path):
    folder, cache = write_episodes(tmp_path / "in", [GOOD]), tmp_path / "cache/answers-v2.sqlite"
    assert guardian("evaluate", folder)["verdicts"]["pass"] == 1
    cache.write_bytes(cache.read_bytes().replace(b'"pass"', b'"fail"'))
    found = guardian("evaluate", folder)
    assert (found["verdicts"]["pass"], found["judge_calls"]) == (1, 1)


def test_plans_views_and_samples(guardian, tmp_path):
    writer = EpisodeWriter(write_episodes(tmp_path / "in", [GOOD] * 20))
    views = tuple(View(name, flat(0), flat(9)) for name in "abc")
    writer.append("three", Question("", "push", views))
    for success in (True, False):
        writer.append("plan", Question("tidy", plan=(f"grasp {success}",)), success=success)
    plans = guardian("evaluate", "in", "--plans", judge=ScriptedJudge())
    assert (plans["episodes"], plans["macro_balanced_accuracy"]) == (2, 0.5)
    assert plans["control_macro_balanced_accuracy"] is plans["beats_control"] is None

    judge = ScriptedJudge()
    assert guardian("evaluate", "in", "--views", "c, a", judge=judge)["skipped"] == 20
    assert [view.name for view in judge.asked[0].views] == ["c", "a"]
    config = "/**:\n ros__parameters:\n  cameras: [b, a]\n  camera.a.moving: true"
    (tmp_path / "node.yaml").write_text(config)
    assert guardian("evaluate", "in", "--config", "node.yaml", judge=judge)["episodes"] == 21
    assert [(v.name, v.moving) for v in judge.asked[-1].views] == [("b", False), ("a", True)]

    samples = []
    for seed in (1, 1, 2):
        assert guardian("evaluate", "in", "--sample", 5, "--seed", seed)["episodes"] == 5
        samples.append([row["id"] for row in verdicts(tmp_path)])
    assert samples[0] == samples[1] != samples[2]


def test_memory_does_not_grow_with_the_episodes(guardian, tmp_path):
    row = json.loads((write_episodes(tmp_path / "in", [GOOD]) / "episodes.jsonl").read_text())

    def forgetful(question, stop):
        judge.asked.clear()
        if next(calls) % 100 == 0:
            gc.collect()  # Python keeps thousands of freed tuples, which would look like growth.
        return PASS

    judge, peaks, calls = ScriptedJudge(forgetful), [], itertools.count()
    for size in (10, 100, 1000):  # The first run only warms the imports.
        rows = (json.dumps(row | {"instruction": f"{size} {n}" * 50}) for n in range(size))
        (tmp_path / "in/episodes.jsonl").write_text("\n".join(rows))
        tracemalloc.start()
        assert guardian("evaluate", "in", judge=judge)["episodes"] == size
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 900 * 300  # Keeping each episode's text alone would break this.
