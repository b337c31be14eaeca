"""Run by `rehearse`, on the stand-in for a Jetson that it has made."""

import json
import os
import re
import subprocess
import sys
from importlib import metadata, util
from pathlib import Path

import table
from damage import film

ROOT = Path(__file__).parents[2]


def test_nothing_of_jetpacks_was_replaced_and_there_is_no_pytorch():
    assert sys.version_info[:2] == (3, 10)
    assert metadata.version("numpy").startswith("1.")
    owners = metadata.packages_distributions()
    assert owners["onnxruntime"] == ["onnxruntime-gpu"]
    for name in ("onnxruntime", "cv2"):
        assert not Path(util.find_spec(name).origin).is_relative_to(sys.prefix)
    assert util.find_spec("torch") is None


def test_the_documented_commands_teach_a_judge_that_the_node_runs(tmp_path):
    runs = {f"my_demos/{seed}": table.run(seed) for seed in range(6)}
    runs |= {"my_attempts/good": table.run(100), "my_attempts/stray": table.run(101, "stray")}
    for name, run in runs.items():
        (path := tmp_path / f"{name}.mp4").parent.mkdir(exist_ok=True)
        film(path, (frame.read() for frame in run.views[0].frames), rate=5)
    (tmp_path / "run").symlink_to(ROOT / "run")

    def shell(line):
        env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        return subprocess.run(
            ["bash", "-c", line], cwd=tmp_path, env=env, stdout=subprocess.PIPE, timeout=900
        )

    section = (ROOT / "docs/deployment.md").read_text().partition("\n## Jetson")[2]
    _, block = re.findall(r"```bash\n(.*?)```", section.partition("\n## ")[0], re.DOTALL)
    teach, doctor, replay = (line.partition("#")[0] + " --json" for line in block.splitlines())
    assert shell(teach).returncode == 0

    refused = shell(doctor)
    (problem,) = (f for f in json.loads(refused.stdout)["findings"] if f["status"] == "problem")
    assert refused.returncode == 1
    assert "NVIDIA's wheel on a Jetson" in problem["message"]
    assert json.loads(shell(doctor.replace("tensorrt", "cpu")).stdout)["ok"]

    played = json.loads(shell(replay.replace("tensorrt", "cpu")).stdout)
    assert [verdict["outcome"] for verdict in played["verdicts"]] == ["pass", "fail"]
