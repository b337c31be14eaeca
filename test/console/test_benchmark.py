"""benchmarks/console.py runs, at a tiny size."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("playwright")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


def run(*words):
    command = [sys.executable, Path(__file__).parents[2] / "benchmarks/console.py", *words]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def test_pages():
    found = run("pages", "30", "--visits=1")
    assert (found["attempts"], len(found["slowest_s"])) == (30, 8)


def test_stall():
    pytest.importorskip("ros_rig")
    found = run("stall", "--rounds=1", "--verdicts=1", "--rate=5", "--settle=0")
    assert found["ratio"] == pytest.approx(found["two_browsers_s"] / found["none_s"], rel=0.05)
