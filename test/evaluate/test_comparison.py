import json

import pytest
from fakes import ScriptedJudge
from footage import write_episodes


def write(path, cases, **changes):
    rows = (
        {"source": source, "id": str(n), "success": success, "outcome": outcome}
        | {"digest": "d", "judge": path.name, **changes}
        for n, (source, success, outcome) in enumerate(cases)
    )
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_failbenchs_comparison(guardian, tmp_path):
    pairs = [("a", True, "fail", "pass")] * 200 + [("a", False, "unknown", "fail")] * 23
    pairs += [("b", False, "fail", "pass")] * 150 + [("b", True, "pass", "unknown")] * 10
    pairs += [
        ("b", True, "pass", "pass"),
        ("a", True, "fail", "unknown"),
        ("a", None, "fail", "pass"),
    ]
    base = write(tmp_path / "base", [pair[:3] for pair in pairs] + [("c", True, "pass")])
    new = write(tmp_path / "new", [(*pair[:2], pair[3]) for pair in pairs])
    found = guardian("compare", base, new)
    assert (found["fixed"], found["broken"], found["episodes"]) == (223, 160, 385)
    assert round(found["mcnemar_p_value"], 4) == 0.0015
    assert (found["worse_sources"], found["unpaired"]) == (["b"], 1)
    assert found["macro"]["base_balanced_accuracy"] == 0.5
    assert found["macro"]["new_balanced_accuracy"] == pytest.approx((200 / 201 + 1 + 1 / 11) / 4)
    assert "p = 0.0015" in guardian("compare", base, new, text=True)


def test_two_real_evaluations(guardian, tmp_path):
    write_episodes(tmp_path / "in", [(True, 0, 9), (False, 9, 0), (False, 5, 5)])
    trusting = ScriptedJudge()
    trusting.fingerprint = "trusting"
    guardian("evaluate", "in", "--out", "base", judge=trusting)
    guardian("evaluate", "in", "--out", "new")
    found = guardian("compare", "base", "new")
    assert (found["fixed"], found["broken"], found["gain"]) == (2, 0, 0.5)
    assert "could be chance" in found["conclusion"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"success": False}, "opposite labels"),
        ({"id": "other"}, "share no labelled episode"),
        ({"version": 2}, "Upgrade guardian_ros"),
        ({"outcome": None}, "new:1"),
    ],
)
def test_runs_that_cannot_be_compared(guardian, tmp_path, changes, words):
    cases = [("a", True, "pass")]
    base, new = write(tmp_path / "base", cases), write(tmp_path / "new", cases, **changes)
    assert words in guardian("compare", base, new, status=2)["error"]
    assert "evaluate --out" in guardian("compare", base, tmp_path, status=2)["error"]
