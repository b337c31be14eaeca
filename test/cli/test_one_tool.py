"""Every command takes episodes, videos and views alike, and lists only its own flags."""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
from damage import darken, film, scene, spoilt
from fake_server import FakeServer, completion
from PIL import Image
from table import record_runs

from guardian_ros.cli.main import COMMANDS, main
from guardian_ros.cli.output import print_json
from guardian_ros.core import notices

FRAMES = [scene(0, 2 * n) for n in range(25)]


@pytest.fixture
def guardian(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("push/1", "push/2"):
        (tmp_path / folder).mkdir(parents=True)
        for view in ("front", "wrist"):
            film(tmp_path / folder / f"{view}.mp4", FRAMES)
    with FakeServer(lambda request: completion("Yes")) as server:

        def run(*words):
            flags = [f"--server-url={server.url}", "--no-check-server", "--cache-dir=cache"]
            main([*words, *flags, "--json"])
            return json.loads(capsys.readouterr().out)

        yield run


FORMS = [
    ["front=push/1/front.mp4", "wrist=push/1/wrist.mp4", "--instruction=push"],
    ["wrist=push/1/wrist.mp4", "push/1/front.mp4", "--instruction=push", "--views=front,wrist"],
    ["push/1"],
    ["push", "--episode=2"],
]


@pytest.mark.parametrize("words", FORMS)
def test_verify_takes_an_attempt_in_every_form(guardian, words):
    verdict = guardian("verify", *words)
    assert (verdict["outcome"], verdict["views"]) == ("pass", ["front", "wrist"])


@pytest.mark.parametrize("words", [FORMS[0], *FORMS[2:]])
def test_evaluate_takes_the_same(guardian, words):
    found = guardian("evaluate", *words, "--views=wrist")
    assert (found["episodes"], found["skipped"]) == (1, 0)


@pytest.mark.parametrize("words", FORMS)
def test_diagnose_takes_the_same(guardian, tmp_path, words):
    film(tmp_path / "push/1/wrist.mp4", spoilt(FRAMES, partial(darken, gain=0.05), 10, 20))
    shutil.copy(tmp_path / "push/1/wrist.mp4", tmp_path / "push/2")
    (event,) = guardian("diagnose", *words, "--pixels-only")["events"]
    assert (event["type"], "wrist" in json.dumps(event)) == ("low_visibility", True)


def test_a_diagnosis_leaves_its_working_to_the_report(guardian, tmp_path):
    found = guardian("diagnose", "push/1", "--pixels-only")
    assert (found["clean"], found["events"], found["not_examined"]) == (True, [], [])
    assert not found.keys() & {"dimensions", "scene", "rejected"}
    assert "visual_quality" in (tmp_path / found["report"]).read_text()


def test_an_evaluation_prints_its_summary_with_a_line_for_each_point(capsys):
    summary = Path(__file__).parents[1] / "release/28693c1/goal_evaluation/summary.json"
    figures = json.loads(summary.read_text()) | {"text": "[\n 1,\n  2\n]", "tiny": [1e-09, None]}
    print_json(figures)
    printed = capsys.readouterr().out
    assert json.loads(printed) == figures
    assert '    {"threshold": 0.0, "false_pass_rate": 1.0, "false_fail_rate": 0.0},\n' in printed
    assert len(printed.splitlines()) < len(summary.read_text().splitlines()) / 2


def test_teaching_says_each_request_once_and_its_summary_has_the_rest(tmp_path, capsys):
    demos, out = record_runs(tmp_path / "demos", range(3)), tmp_path / "judge"
    main(["teach", str(demos), "--demos", f"--out={out}", "--force", "--threads=1", "--json"])
    printed = capsys.readouterr().out
    (task,) = json.loads((out / "report/summary.json").read_text())["tasks"]
    assert [printed.count(json.dumps(request)) for request in task["requests"]] == [1]
    assert json.loads(printed)["tasks"][0]["held_out"] == task["held_out"]


def test_a_crash_is_one_object_too(capsys, monkeypatch):
    monkeypatch.setattr("guardian_ros.cli.compare.run", lambda args: 1 / 0)
    assert main(["compare", "a", "b", "--json"]) == 2
    assert json.loads(capsys.readouterr().out) == {"error": "ZeroDivisionError('division by zero')"}


def test_a_tilde_that_the_shell_left_means_home(guardian, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for labels in (home / "labels.csv", tmp_path / "~$labels.csv"):
        labels.write_text("id,success\n1,yes\n")
    for labels in ("~/labels.csv", "~$labels.csv"):
        found = guardian("evaluate", "push", "--out=~/results", f"--labels={labels}")
        assert (found["successes"], found["out"]) == (1, str(home / "results"))
    assert not (tmp_path / "~").exists()


def test_images_take_views_as_videos_do(guardian):
    for n in range(2):
        Image.fromarray(scene(n)).save(f"{n}.png")
    images = ["--start", "top=0.png", "side=0.png", "--end", "side=1.png", "top=1.png"]
    assert guardian("verify", *images, "--instruction=push")["views"] == ["top", "side"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["push"], "several episodes, such as 1, 2. Choose one with --episode"),
        (["push", "--episode=3"], "No episode has the id '3'. Valid: 1, 2."),
        (["push/1/front.mp4"], "--instruction"),
        ([*FORMS[0], "--views=frnot"], "Did you mean 'front'?"),
        (["a=push/1/front.mp4", "a=push/1/wrist.mp4", "--instruction=push"], "the view 'a'"),
    ],
)
def test_what_is_not_one_attempt_is_refused(guardian, words, message):
    assert message in guardian("verify", *words)["error"]


@pytest.mark.parametrize(
    ("command", "listed", "unlisted"),
    [
        ("verify", "--crop", ("--max-retries", "--watch-hz", "--taxonomy", "--labels")),
        ("verify-plan", "--plan-prompt", ("--crop", "--thin-objects", "--done-hold-s")),
        ("evaluate", "--plan-prompt", ("--replan-on", "--false-alarm-rate")),
        ("synthesize", "--server-url", ("--judge", "--crop", "--runtime")),
        ("diagnose", "--watch-hz", ("--plan-prompt", "--max-replans")),
        ("replay", "--done-hold-s", ("--marker-frame", "--autostart")),
    ],
)
def test_help_lists_only_what_concerns_the_command(capsys, command, listed, unlisted):
    text = help_of(capsys, command, "--help-all")
    assert [flag for flag in (listed, *unlisted) if flag in text] == [listed]
    text = help_of(capsys, command, "--help")
    assert [flag for flag in ("--config", "--help-all", listed) if flag not in text] == [listed]


def test_teachs_help_keeps_the_other_methods_one_step_away(capsys):
    flags = ("--demos", "--region", "--step", "--judge", "--lora-rank", "--steps", "--threads")
    for asked, count in (("--help", 4), ("--help-all", 7)):
        words = help_of(capsys, "teach", asked).split()
        assert tuple(flag for flag in flags if flag in words) == flags[:count]


def test_the_overview_begins_with_the_main_road_and_lists_each_command_once(capsys):
    text = help_of(capsys, "--help")
    purposes = re.findall(r"^(\w+).*:$", text, re.MULTILINE)
    assert purposes[:5] == ["Record", "Teach", "Deploy", "Verify", "Correct"]
    assert re.findall(r"^  ([a-z][\w-]+) ", text, re.MULTILINE) == list(COMMANDS)


def help_of(capsys, *words):
    with pytest.raises(SystemExit):
        main(words)
    return capsys.readouterr().out


def test_a_log_shows_progress_at_once_and_then_every_few_seconds(caplog, monkeypatch):
    caplog.set_level("INFO", "guardian_ros")
    now = [0.0]
    monkeypatch.setattr(notices.time, "monotonic", lambda: now[0])
    for _ in notices.progress(range(7), "Episode"):
        now[0] += 2
    assert caplog.messages == [f"Episode: {n} of 7" for n in (1, 4, 7)]
