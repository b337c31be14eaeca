"""Which method teaches, when none is named."""

import json

import pytest

from guardian_ros.cli import teach as command
from guardian_ros.cli.main import main

PLAN = {"kind": "plan", "plan": ["lift it"], "instruction": "tidy up", "success": True}


def steps(tasks, each, success=True):
    row = {"views": {"top": ["a.png", "b.png"]}, "success": success}
    return [row | {"instruction": f"lift part {n}"} for n in range(tasks)] * each


@pytest.mark.parametrize(
    ("rows", "flags", "method", "reason"),
    [
        (steps(1, 30), ["--steps=5"], "head", "--steps"),
        (steps(1, 30), ["--split=auto"], "head", "--split"),
        ([*steps(1, 30), PLAN], [], "head", "plans"),
        (steps(15, 2), [], "head", "15 have too few"),
        (steps(101, 3), [], "head", "101 instructions"),
        (steps(5, 2), [], "goal", "default"),
        (steps(15, 2), ["--region=top=0,0,1,1"], "goal", "default"),
        (steps(12, 50) + steps(12, 50, False), [], "goal", "default"),
        (steps(1, 30) + steps(2, 1), [], "goal", "default"),
        ([*steps(1, 30), PLAN | {"verdict": {"outcome": "pass"}}], [], "goal", "default"),
    ],
)
def test_the_head_is_chosen_only_for_what_the_goal_judge_cannot_take(
    tmp_path, monkeypatch, capsys, rows, flags, method, reason
):
    lines = (json.dumps(row | {"id": n}) + "\n" for n, row in enumerate(rows))
    (tmp_path / "episodes.jsonl").write_text("".join(lines))
    taught = {"installed": True, "tasks": []}
    monkeypatch.setattr(command, "teach", lambda o, _: taught | {"method": o.method.name})
    assert main(["teach", str(tmp_path), f"--out={tmp_path}/judge", "--json", *flags]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["method"] == method
    assert reason in found["method_reason"]
