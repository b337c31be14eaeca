"""Each script behind a published figure runs, at a tiny size and on drawn or simulated data."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import table
import tokenizers
import transformers
from blocks import attempt, category_of, record
from damage import film, scene
from drawn_signals import record_presses

from guardian_ros.episodes import EpisodeWriter
from guardian_ros.sim.collect import scene_samples

ROOT = Path(__file__).parents[1]
FIGURE = r"[01]\.\d\d \[[01]\.\d\d, [01]\.\d\d\]"


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a script in this process, which has imported PyTorch already, and gives its lines."""

    def lines(script, *words):
        monkeypatch.syspath_prepend((ROOT / script).parent)
        monkeypatch.setattr(sys, "argv", [script, *map(str, words)])
        capsys.readouterr()
        runpy.run_path(str(ROOT / script), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return lines


@pytest.fixture(scope="module")
def labs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labs")
    for first, lab in ((0, "north"), (8, "south")):
        writer = EpisodeWriter(folder / "real" / lab)
        for n in range(first, first + 6):
            writer.append(str(n), attempt(n, category_of(n)), success=not n % 2, source=lab)
    return folder


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collected")
    writer = EpisodeWriter(folder)
    for n, sample in enumerate(s for number in range(6) for s in scene_samples(77, number, 0.5)):
        writer.append(str(n), sample.question, **sample.fields)
    return folder


def test_cell(run, collected, labs):
    words = ("--test", collected, "--real", labs, "--episodes=6", "--tasks=1", "--seed=4")
    [found] = map(json.loads, run("benchmarks/cell.py", "cell", *words))
    assert found["test"]["exact"] >= 0.75
    assert (found["real"]["episodes"], found["real"]["unknown_rate"]) == (6, 1)
    assert found["loop"]["oracle"].startswith("1.00")
    assert re.fullmatch(FIGURE, found["loop"]["taught"])


def test_probe_cell(run, collected):
    counts, *probes = run("examples/probe_cell.py", collected)
    assert counts.endswith("6 scenes")
    assert [bool(re.search(r" [01]\.\d{3} \(", line)) for line in probes] == [True] * 5


def test_learning_curve(run, tmp_path):
    folders = record(tmp_path / "taught", range(24)), record(tmp_path / "test", range(30, 34))
    [found] = map(json.loads, run("benchmarks/learning_curve.py", *folders, 20, "--steps=2"))
    assert found["episodes"] == 20
    assert re.fullmatch(FIGURE, found["macro_balanced_accuracy"])


def test_labs(run, labs):
    [found] = map(json.loads, run("benchmarks/labs.py", labs, "--episodes=4", "--steps=2"))
    assert {name: lab["episodes"] for name, lab in found["sources"].items()} == {
        "north": 4,
        "south": 4,
    }
    each = [lab["balanced_accuracy"] for lab in found["sources"].values()]
    assert found["macro_balanced_accuracy"] == pytest.approx(sum(each) / 2)
    assert found["control_macro_balanced_accuracy"] == 0.5


def test_probes(run, labs, tmp_path):
    small = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
    }
    config = transformers.SiglipConfig(text_config=small, vision_config=small)
    transformers.SiglipModel(config).save_pretrained(tmp_path)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="?").save_pretrained(
        tmp_path
    )
    found = [
        *map(json.loads, run("benchmarks/probes.py", labs, "--episodes=4", "--siglip", tmp_path))
    ]
    assert [row["control_macro_balanced_accuracy"][:4] for row in found] == ["0.50"] * 3
    assert all(re.fullmatch(FIGURE, row["macro_auroc"]) for row in found)


def test_camera_faults(run, tmp_path):
    film(tmp_path / "drawn.mp4", (scene(0, step) for step in range(30)))
    control, *faults = map(json.loads, run("benchmarks/camera_faults.py", tmp_path, "--videos=1"))
    found = {kind: row for line in faults for kind, row in line.items()}
    assert control == {"videos": 1, "untouched": 0}
    assert [row["trials"] for row in found.values()] == [2, 1, 4, 1, 1]
    assert found["low_visibility"]["least"] > 0.8


def test_evaluation_scale():
    command = [sys.executable, ROOT / "benchmarks/evaluation_scale.py", "20"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.fullmatch(r"20 episodes: [\d.]+ s, [\d.]+ s of CPU, \d+ MB\n", printed)


def test_gripper(run):
    [found] = map(json.loads, run("benchmarks/gripper.py", 8))
    assert found["missed grasp"]["failed"] == found["missed grasp"]["steps"] > 0
    assert found["good step"]["failed"] == 0


def test_signals(run, tmp_path):
    folder = record_presses(tmp_path, [True, True, True, False] * 4)
    found = {
        k: v
        for line in run("benchmarks/signals.py", folder, "--sizes")
        for k, v in json.loads(line).items()
    }
    assert float(found["taught"][:5]) > 0.85 > float(found["duration alone"][:5])


def test_signal_load():
    pytest.importorskip("ros_rig")
    command = [sys.executable, ROOT / "benchmarks/signal_load.py", "1", "--verdicts=2"]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert found["categories"] == ["imprecise_grasp_or_push"]
    assert found["share_of_a_core"] > 0


def test_success_rate(run):
    found = {
        k: v for line in run("benchmarks/success_rate.py", 5) for k, v in json.loads(line).items()
    }
    assert (
        found["lenient"]["corrected"]["coverage"]
        > 0.85
        > found["lenient"]["judge alone"]["coverage"]
    )


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cell")
    table.record(folder / "demos", range(6))
    for seed in (30, 32):
        table.record(folder / "rollouts", [seed], {"success": True})
        table.record(folder / "rollouts", [seed + 1], {"success": False}, end="beside")
    return folder


def accuracies(lines):
    rows = (json.loads(line) for line in lines if line.startswith('{"row"'))
    return {row["row"]: row["exact"] for row in rows}


def test_demonstrations_on_rollouts(run, cell):
    words = ("--demos=4", "--curve=5", "--drifted=2")
    found = accuracies(run("benchmarks/demonstrations/rollouts.py", cell, *words))
    assert found["goal, 4"] == found["goal, 5"] == found["drift: light"] == 1
    assert (found["control: start twice"], found["control: other end"]) == (0.5, 0)


def test_cells(run, cell):
    lines = run("benchmarks/demonstrations/cells.py", cell, "--labels", "1+1", "--draws=1")
    assert json.loads(lines[-1])["row"] == "goal, 1+1: mean"
    assert json.loads(lines[-1])["accuracy"].startswith("1.000")


def test_kitting(run, cell):
    [found] = map(json.loads, run("benchmarks/kitting.py", cell / "demos", cell / "rollouts"))
    assert found["balanced_accuracy"].startswith("1.00")
    assert found["control_passed"].startswith("0 of 2")


def test_demonstrations_that_were_recorded(run, tmp_path):
    table.record(table.record(tmp_path, range(5)), [5], end="beside")
    words = ("--demos=3", "--blocks=1", "--bad=e5", "--lamp")
    lines = run("benchmarks/demonstrations/recorded.py", tmp_path, *words)
    assert json.loads(lines[0])["bad"] == {"e5": "fail"}
    assert accuracies(lines) == {"goal, e0 to e2": 1, "lamp": 1}


def test_demonstrations_speed(run, tmp_path):
    table.record_runs(tmp_path / "demos", range(4), rest=0)
    table.record_runs(tmp_path / "rollouts", [30], {"success": True})
    table.record_runs(tmp_path / "rollouts", [31], {"success": False}, fault="drop")
    words = (tmp_path, "--rounds=1", "--seconds=0.2", "--many=5")
    lines = map(json.loads, run("benchmarks/demonstrations/speed.py", *words))
    rows = {line["row"]: line for line in lines}
    assert rows["stall, a core held"]["over stall"][1] > 0
    assert rows["watching a still scene"]["faults"] == []
    assert (rows["one more label"]["demos"], rows["many tasks"]["tasks"]) == (5, 5)


def test_watching(run, tmp_path):
    table.record_runs(tmp_path / "demos", range(4))
    facts = {"success": True, "done_s": table.DONE_S}
    table.record_runs(tmp_path / "rollouts", [30], facts)
    facts = {"success": False, "fault": "drop", "fault_s": table.FAULT_S}
    table.record_runs(tmp_path / "rollouts", [31], facts, fault="drop")
    ours, *_ = map(json.loads, run("benchmarks/demonstrations/watching.py", tmp_path))
    assert ours["done in successes"][:3] == ours["warned in failures"][:3] == "1/1"
    assert ours["done in failures"][:3] == ours["warned in successes"][:3] == "0/1"


def test_early_stop(run):
    [found] = map(json.loads, run("benchmarks/early_stop.py", "--demos=3", "--tasks=1"))
    assert re.fullmatch(FIGURE, found["stopped early"]["finished"])
    assert found["stopped early"]["robot_s"] < found["to the budget"]["robot_s"]


def test_kitting_job(run):
    out = "".join(run("benchmarks/kitting_job.py", "--kits", 1, "--seed", 0))
    assert re.findall(r'"row": "(\w+)"', out) == ["none", "colour", "guardian"]
    assert re.findall(r'"passed_wrong": (\d)', out)[::2] == ["1", "0"]
