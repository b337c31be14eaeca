import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from drawn_signals import press, record_presses
from release.surface import run
from sklearn.ensemble import ExtraTreesClassifier
from table import attempt

from guardian_ros import Guardian, InputError
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Signal
from guardian_ros.teach.methods.signals.fitting import as_arrays

PRESS = "press the plug in"


def teach(*words):
    status, printed, errors = run("teach", *words, "--threads=1", "--json")
    assert status == 0, errors or json.loads(printed)["objections"]
    return json.loads(printed)


def ask(guardian, signals, subtask=PRESS, views=()):
    return guardian.ask(Question("", subtask, views, signals=tuple(signals)))


def accuracy(guardian):
    verdicts = [ask(guardian, press(n, n % 2)) for n in range(1000, 1020)]
    return np.mean([v.outcome == ("pass" if n % 2 else "fail") for n, v in enumerate(verdicts)])


@pytest.fixture(scope="module", params=[[True] * 10, [True, False] * 10], ids=["successes", "both"])
def figures(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("presses")
    return teach(record_presses(home / "episodes", request.param), "--out", home / "judge")


@pytest.fixture
def guardian(figures):
    return Guardian(judge=figures["out"], runtime="cpu")


def test_it_learns_from_the_signal_that_tells_whatever_its_offset(figures, guardian):
    assert (figures["method"], figures["signals"], figures["deploy"]) == (
        "signals",
        ["wrist"],
        True,
    )
    assert accuracy(guardian) >= 0.9


def test_the_reasoning_names_the_channel_and_the_moment(guardian):
    force, _ = press(1000, worked=False)
    reasoning = ask(guardian, [force]).reasoning
    assert "'wrist: force_z'" in reasoning or "'wrist: |force|'" in reasoning
    seconds = float(reasoning.partition(" start at ")[2].split()[0])
    assert seconds / force.read().times[-1] == pytest.approx(0.7, abs=0.1)


def test_the_report_plots_it_against_the_band(figures):
    page = Path(figures["out"], "report/report.html").read_text(encoding="utf-8")
    assert page.count("<polygon") == page.count("<polyline") >= 4


def test_another_rate_and_order_of_channels_give_the_same_verdict(guardian):
    for worked in (True, False):
        samples = press(1001, worked)[0].read()
        times = np.arange(0, samples.times[-1], 0.001)
        columns = {
            c: np.interp(times, samples.times, v)
            for c, v in zip(samples.channels, samples.values.T, strict=True)
        }
        fast = Signal.of("wrist", times + 500, dict(reversed(columns.items())))
        assert ask(guardian, [fast]).passed == worked


def test_what_cannot_be_judged_is_named(guardian):
    force, hum = press(1001)
    samples = force.read()
    gap = np.where(samples.times[:, None] == 0.5, np.nan, samples.values)
    for signals, fault in (
        ([hum], "stale_signal"),
        ([force.frozen()], "frozen_signal"),
        ([Signal.of("wrist", samples.times, gap)], "bad_signal"),
        ([Signal.of("wrist", samples.times, {"force_x": samples.times})], "bad_signal"),
    ):
        verdict = ask(guardian, signals)
        assert (verdict.fault, "'wrist'" in verdict.reasoning) == (fault, True)
    assert ask(guardian, [force], "pull the plug out").fault == "unfamiliar"


def test_a_node_that_lacks_a_taught_signal_is_refused(figures):
    with pytest.raises(InputError, match="taught the signals wrist"):
        Guardian(judge=figures["out"], cameras=["front"])


def test_it_runs_with_no_pytorch_and_no_model(figures):
    script = (
        f"import sys, guardian_ros; guardian_ros.Guardian(judge={figures['out']!r}, runtime='cpu')"
    )
    subprocess.run(
        [sys.executable, "-c", f"{script}; assert 'torch' not in sys.modules"], check=True
    )


def test_doing_nothing_fails_though_every_recorded_failure_pressed_too_hard(tmp_path, monkeypatch):
    def too_hard(seed, worked):
        force, _ = press(seed)
        samples = force.read()
        return (Signal.of("wrist", samples.times, samples.values * (1 if worked else 3)),)

    monkeypatch.setattr("drawn_signals.press", too_hard)
    teach(record_presses(tmp_path / "e", [True, False] * 10), "--out", tmp_path / "judge")
    idle = Signal.of(
        "wrist", np.arange(100) / 100, np.random.default_rng(0).normal(0, 0.2, (100, 3))
    )
    assert ask(Guardian(judge=tmp_path / "judge", runtime="cpu"), [idle]).outcome == "fail"


def test_failures_are_added_later(tmp_path):
    teach(record_presses(tmp_path / "a", [True] * 8), "--out", tmp_path / "judge")
    more = record_presses(tmp_path / "b", [False] * 6, first_seed=50)
    (task,) = teach(more, "--add", "--out", tmp_path / "judge")["tasks"]
    assert task["held_out"]["failure"] == {"right": 6, "of": 6}


@pytest.mark.parametrize("camera_sees_it", [False, True])
def test_beside_a_camera_a_signal_is_used_only_if_it_helps(tmp_path, camera_sees_it):
    def views(seed):
        return attempt(seed, end="tray" if seed % 2 or not camera_sees_it else "beside").views

    episodes = record_presses(tmp_path / "e", [False, True] * 9, views=views)
    figures = teach(episodes, "--out", tmp_path / "judge")
    assert (figures["method"], figures["signals"]) == ("goal", [] if camera_sees_it else ["wrist"])
    guardian = Guardian(judge=tmp_path / "judge", runtime="cpu", threads=1)
    outcomes = [ask(guardian, press(n, n % 2), views=views(n)).outcome for n in range(1000, 1020)]
    assert outcomes[::2] == ["fail"] * 10
    assert outcomes[1::2].count("pass") >= 7  # The share that `teach` asks for.


def test_the_stored_trees_answer_as_scikit_learns_do():
    features = np.random.default_rng(0).normal(size=(80, 5))
    trees = ExtraTreesClassifier(9, min_samples_leaf=3, class_weight="balanced", random_state=0)
    trees.fit(features[:60], features[:60, 0] > 0.3)
    found = [as_arrays(trees).predict(row)[0] for row in features[60:]]
    assert found == pytest.approx(trees.predict_proba(features[60:])[:, 1])
