"""`guardian teach` from end to end, on the real encoder."""

import contextlib
import io
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from blocks import COLOURS, attempt, category_of, record
from fake_server import FakeServer, completion, parts_of
from fakes import picture

from guardian_ros import InputError, Settings
from guardian_ros.cli.main import main
from guardian_ros.cli.teach import METHODS
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Camera
from guardian_ros.core.timeline import View
from guardian_ros.episodes import EpisodeWriter
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.manifest import LOADERS, MANIFEST, SUMMARY, Manifest
from guardian_ros.runtimes.patch_encoder import PatchEncoder
from guardian_ros.teach.methods.head.method import default_steps
from guardian_ros.teach.methods.trained import method as trained

EPISODES = 64


def teach(*words):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = main(["teach", *map(str, words), "--threads=1", "--json"])
    return status, json.loads(printed.getvalue())


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("teaching")


@pytest.fixture(scope="module")
def flags(home):
    return [record(home / "episodes", range(EPISODES)), f"--cache-dir={home / 'cache'}"]


@pytest.fixture(scope="module")
def result(home, flags):
    status, figures = teach(
        *flags, "--out", home / "judge", "--method=head", "--steps=200", "--force"
    )
    assert status == 0, figures
    return figures


@pytest.fixture(scope="module")
def settings(home, result):
    return Settings(judge=result["out"], cache_dir=str(home / "cache"), runtime="cpu", threads=1)


@pytest.fixture(scope="module")
def judge(settings):
    return load_judge(settings)


@pytest.fixture
def copy(settings, tmp_path):
    return shutil.copytree(settings.judge, tmp_path / "judge")


def test_it_judges_new_scenes_and_names_the_failure(judge):
    found = [judge.decide(attempt(n, category_of(n)), 60) for n in range(1000, 1024)]
    causes = [j.category + j.fault for j in found]
    assert np.mean([cause == category_of(n) for n, cause in enumerate(causes)]) >= 0.85


def test_the_reasoning_says_what_it_saw_and_where(judge):
    question = attempt(2000)
    colour = question.subtask.split()[2]
    other = "green" if colour == "red" else "red"
    found = judge.decide(replace(question, subtask=question.subtask.replace(colour, other)), 60)
    assert (found.category, found.seen_instead) == ("wrong_object", colour)
    assert f"Asked for '{other}'" in found.reasoning
    assert f"it saw '{colour}' in the top view" in found.reasoning
    [region], [view] = found.evidence, question.views
    box = (region.top, region.bottom, region.left, region.right)
    top, bottom, left, right = (round(128 * side) for side in box)
    assert (view.start != view.end)[top:bottom, left:right].any()
    assert (bottom - top) * (right - left) < 128**2 / 4


def test_what_it_was_not_taught_is_unknown(judge):
    question = attempt(2000)
    [view] = question.views
    assert judge.decide(question, 60).passed
    assert judge.decide(replace(question, views=(replace(view, name="camera 1"),)), 60).passed
    for changes in (
        {"subtask": "open the drawer"},
        {"views": (View("top", picture(0), picture(1)),)},
        {"views": (replace(view, end=np.zeros_like(view.end)),)},
        {"views": (replace(view, name="a"), replace(view, name="b"))},
    ):
        assert judge.decide(replace(question, **changes), 60).fault == "unfamiliar"


def test_a_configured_model_gets_what_the_head_does_not_know(settings):
    with FakeServer(lambda request: completion("Yes", [{"Yes": 0.9, "No": 0.1}])) as server:
        served = replace(settings, runtime="auto", server_url=server.url, check_server=False)
        with contextlib.closing(load_judge(served)) as judge:
            assert judge.decide(attempt(2000), 60).judge.startswith("head")
            assert not server.requests
            found = judge.decide(replace(attempt(2000), subtask="open the drawer"), 60)
    assert found.passed
    assert "Qwen" in found.judge


def test_the_gate_reports_and_does_not_promise_from_few_episodes(result, home):
    parts = result["split"]
    assert parts["train"] + parts["calibration"] + parts["test"] == EPISODES
    [task] = result["tasks"]
    assert task["held_out"]["success"]["of"] + task["held_out"]["failure"]["of"] == parts["test"]
    assert result["control_macro_balanced_accuracy"] <= 0.5
    assert "No false-pass rate is promised" in result["calibration"]["statement"]
    files = {path.suffix for path in (home / "judge").rglob("*.*")}
    assert files == {".json", ".jsonl", ".csv", ".html", ".onnx", ".weights", ".safetensors"}


def test_a_trained_judge_must_beat_its_controls_on_real_failures():
    new = {
        "beats_control": True,
        "macro_balanced_accuracy": 0.9,
        "failures": 9,
    }
    new |= {"controls": {"other_instruction": {"beaten": None}}}
    new |= {"false_pass_rate": 0.04, "false_pass_rate_interval": [0.01, 0.1]}
    assert trained.objections(new, 0.05, synthetic=0) == []
    assert "7 of the test's 9 failures" in trained.objections(new, 0.05, synthetic=7)[0]
    deaf = {"other_instruction": {"beaten": False, "control_balanced_accuracy": 0.9}}
    assert "reads the" in trained.objections(new | {"controls": deaf}, 0.05, synthetic=0)[0]
    assert trained.objections(new, 0.005, synthetic=0)
    assert trained.objections(new | {"beats_control": False}, 0.05, synthetic=0)


def test_a_worse_head_is_rejected_and_the_old_one_stays(flags, copy):
    before = (copy / MANIFEST).read_bytes()
    status, figures = teach(*flags, "--out", copy, "--method=head", "--steps=1")
    assert (status, figures["deploy"]) == (1, False)
    assert figures["baseline"]["gain"] < 0
    assert figures["baseline"]["base_judge"].startswith("head")
    assert (copy / MANIFEST).read_bytes() == before
    assert Manifest.open(copy.with_name("judge.rejected")).objections == figures["objections"]


def test_an_interruption_damages_nothing_and_no_frame_is_encoded_again(flags, copy, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    before = {path: path.read_bytes() for path in copy.rglob("*.*")}
    monkeypatch.setattr(PatchEncoder, "encode", lambda *args: pytest.fail("not cached"))
    monkeypatch.setattr(trained, "evaluate", interrupt)
    assert main(["teach", *map(str, flags), f"--out={copy}", "--method=head", "--steps=1"]) == 130
    assert {path: path.read_bytes() for path in copy.rglob("*.*")} == before
    assert not list(copy.parent.glob(".*partial"))


def test_it_runs_without_pytorch(settings):
    code = (
        "from guardian_ros import Settings; from guardian_ros.judges.load import load_judge\n"
        "from blocks import attempt\n"
        f"settings = Settings(judge={settings.judge!r}, cache_dir={settings.cache_dir!r})\n"
        "assert load_judge(settings).decide(attempt(2000), 60).passed\n"
        "assert not {'torch', 'transformers'} & sys.modules.keys()"
    )
    paths = f"import sys; sys.path[:0] = {sys.path!r}\n"
    subprocess.run([sys.executable, "-c", paths + code], check=True, timeout=300)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "Upgrade guardian_ros"),
        ({"calibration": {"pass_above": "high"}}, "damaged"),
        ({"files": {"head.onnx": "0"}}, "head.onnx is missing or changed"),
        ({"details": {"encoder_digest": "0"}}, "taught on other weights"),
    ],
)
def test_a_mismatch_at_load_is_an_error(settings, copy, change, message):
    path = copy / MANIFEST
    fields = json.loads(path.read_text()) | {"format": 2}
    del fields["checksum"]
    path.write_text(json.dumps(fields | change))
    with pytest.raises(InputError, match=message):
        load_judge(replace(settings, judge=str(copy)))


def test_a_judge_keeps_the_objections_to_it(copy):
    path, objections = copy / MANIFEST, ["It is blind."]
    replace(Manifest.open(copy), objections=objections).save()
    (copy / SUMMARY).write_text(json.dumps({"objections": objections}))
    shutil.move(copy / SUMMARY, copy / "elsewhere")
    assert Manifest.open(copy).objections == objections
    older = json.loads(path.read_text()) | {"format": 1}
    del older["objections"], older["checksum"]
    path.write_text(json.dumps(older))
    assert not Manifest.open(copy).objections
    shutil.move(copy / "elsewhere", copy / SUMMARY)
    assert Manifest.open(copy).objections == objections


def test_a_judge_that_failed_its_gate_says_so(settings, copy):
    replace(Manifest.open(copy), objections=["It is blind."]).save()
    judge = load_judge(replace(settings, judge=str(copy)))
    assert "It is blind." in judge.caveat
    assert judge.caveat in judge.warnings


def test_whatever_can_be_taught_can_be_served():
    assert METHODS.keys() == LOADERS.keys()


def test_other_cameras_are_an_error(settings):
    with pytest.raises(InputError, match="taught on the cameras top, and 'cameras' has wrist"):
        load_judge(replace(settings, cameras=(Camera("wrist"),)))


def test_a_head_from_successes_alone_promises_nothing_and_is_rejected(flags, tmp_path):
    folder = record(tmp_path / "good", range(0, EPISODES, 2))
    words = (folder, flags[1], "--out", tmp_path / "judge", "--method=head")
    status, figures = teach(*words, "--steps=20")
    assert (status, figures["measured"]) == (1, False)
    assert figures["synthetic_test"]
    assert figures["split"]["test_synthetic"] > 0
    tested = (tmp_path / "judge.rejected/report/verdicts.jsonl").read_text().splitlines()
    assert {json.loads(row)["instruction"] for row in tested} <= {
        f"put the {colour} block in the tray" for colour in COLOURS
    }
    assert "synthetic" in figures["calibration"]["statement"]
    assert "Record some" in teach(*words, "--synthetic=0")[1]["error"]


def hopeful(request):
    """It sees whether the tray was filled, and is far too hopeful either way."""
    end = [part for part in parts_of(request) if not isinstance(part, str)][1]
    p = 0.99 if end[98, 34].min() < 100 else 0.8
    return completion("Yes", [{"Yes": p, "No": 1 - p}])


def test_a_judge_that_is_blind_to_a_common_failure_may_pass_nothing(flags, tmp_path):
    with FakeServer(hopeful) as server:
        served = ["--server-url", server.url, "--no-check-server"]
        _, figures = teach(*flags, *served, "--method=calibrate", "--out", tmp_path / "judge")
    assert figures["calibration"]["promised"]
    assert (figures["false_pass_rate"], figures["deploy"]) == (0, False)


def test_an_untaught_judge_that_passes_everything_is_calibrated(flags, tmp_path):
    misplaced = record(tmp_path / "misplaced", range(64), lambda n: category_of(n % 2 * 3))
    out = tmp_path / "judge"
    with FakeServer(hopeful) as server:
        served = [*flags[1:], "--server-url", server.url, "--no-check-server"]
        _, figures = teach(misplaced, *served, "--method=calibrate", "--force", "--out", out)
        settings = Settings(judge=str(out), server_url=server.url, check_server=False)
        with contextlib.closing(load_judge(settings)) as judge:
            assert judge.decide(attempt(7, "wrong_state_or_placement"), 60).outcome == "fail"
        with pytest.raises(InputError, match="was taught with model"):
            load_judge(replace(settings, model="smolvlm"))
    assert figures["split"]["train"] == 0
    assert figures["baseline"]["base_balanced_accuracy"] == 0.5
    assert figures["baseline"]["gain"] == 0.5


def test_bad_input_says_what_to_record(tmp_path):
    def error(folder, out=tmp_path / "judge"):
        status, printed = teach(folder, "--method=head", "--out", out)
        assert status == 2
        return printed["error"]

    assert "Record at least 20" in error(record(tmp_path / "few", range(8)))
    assert "0 are successes" in error(record(tmp_path / "bad", range(1, 48, 2)))
    mixed = record(tmp_path / "mixed", range(24))
    views = tuple(View(name, picture(0), picture(1)) for name in ("top", "wrist"))
    EpisodeWriter(mixed).append("two", Question("", "grasp cup", views), success=True)
    assert "24 have top (such as" in error(mixed)
    assert "Add --views top" in error(mixed)
    assert "is not a taught judge" in error(mixed, out=mixed)
    assert not (tmp_path / "judge").exists()


def test_small_sets_are_gone_over_more_often():
    steps = {14: 300, 140: 700, 350: 1400, 1400: 2800, 14_000: 10_000}
    assert {episodes: default_steps(episodes) for episodes in steps} == steps
