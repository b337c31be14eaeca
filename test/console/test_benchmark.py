"""The benchmarks of the console and the recording run, at a tiny size."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from table import record

pytest.importorskip("playwright")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


def run(*words, script="console"):
    """Its last line."""
    command = [sys.executable, Path(__file__).parents[2] / f"benchmarks/{script}.py", *words]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(printed.splitlines()[-1])


def test_pages():
    found = run("pages", "30", "--visits=1")
    assert (found["attempts"], len(found["slowest_s"])) == (30, 8)


def test_stall():
    pytest.importorskip("ros_rig")
    found = run("stall", "--rounds=1", "--verdicts=1", "--rate=5", "--settle=0")
    assert found["ratio"] == pytest.approx(found["two_browsers_s"] / found["none_s"], rel=0.05)


def test_a_month_of_recording_and_the_drift_alarms(tmp_path):
    demos, rollouts = record(tmp_path / "demos", range(5)), tmp_path / "rollouts"
    record(rollouts, [7], {"success": True})
    record(rollouts, [8], {"success": False}, end="beside")
    month = run(demos, "--sample=1", script="recording")
    assert (month["share_of_quota"] < 1, "row" in month["kept"]["fail"]) == (True, False)
    found = run(demos, rollouts, "--shifts=1", "--drifts=light", script="drift_alarms")
    assert (found["drift"], found["caught"]) == ("light", 1)
