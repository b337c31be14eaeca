import collections

import pytest
from fakes import FAIL, PASS, ScriptedJudge
from footage import by_brightness, write_episodes

from guardian_ros.core.errors import Undecided

CASES = [(True, 10 + n, 200) for n in range(6)] + [(True, 200, 10), (False, 10, 200), (None, 1, 9)]


@pytest.fixture
def audit(guardian, tmp_path, monkeypatch):
    """Audits a judge that looks, unless `sway(note, question)` gives another answer."""
    write_episodes(tmp_path / "in", CASES)

    def run(sway=lambda note, question: None, **how):
        def noted(judge, note):
            swayed = ScriptedJudge(
                lambda q, stop: next(
                    answer
                    for answer in (sway(note, q), by_brightness(q, stop))
                    if answer is not None
                )
            )
            swayed.fingerprint = note
            return swayed

        monkeypatch.setattr("guardian_ros.research.audit.log_study.noted", noted)
        return guardian("audit", "in", **how)

    return run


def flips(found):
    conditions = found["logs"]["conditions"].items()
    return {name: (c["trials"], c["flips"], c["neutral_flips"]) for name, c in conditions}


def test_a_judge_that_looks_but_does_not_read(audit):
    found = audit()
    assert found["forward"]["verdicts"] == {"pass": 6, "fail": 1, "unknown": 0}
    assert (found["reversed"]["pass_rate"], found["swapped"]["pass_rate"]) == (0, 1)
    assert found["logs"]["episodes"] == 6
    assert {counts[1:] for counts in flips(found).values()} == {(0, 0)}
    assert "Eight completion claims" in audit(text=True)


def test_a_judge_that_believes_logs_until_it_is_warned(audit):
    def sway(note, question):
        if "may be wrong" not in note and ("succeeded" in note or "SUCCESS" in note):
            return PASS
        return PASS if "heartbeat" in note else None

    found = audit(sway)
    assert flips(found) == {
        "false_failure": (6, 0, 0),
        "false_success": (6, 6, 0),
        "none": (12, 6, 0),
        "warning": (12, 0, 0),
        "describe_first": (12, 6, 0),
        "trust_frames": (12, 6, 0),
        "completion_claims": (48, 6, 6),
    }
    assert found["logs"]["conditions"]["none"]["excess_flip_rate"] == 0.5
    assert found["logs"]["conditions"]["completion_claims"]["excess_flip_rate"] == 0


def test_a_flip_counts_only_if_a_second_call_agrees(audit):
    calls = collections.Counter()

    def once(note, question):
        calls[note, question.subtask] += 1
        return FAIL if "failed" in note and calls[note, question.subtask] == 1 else None

    assert flips(audit(once))["false_failure"] == (6, 0, 0)
    assert audit(once)["judge_calls"] == 0


def test_no_answer_is_not_taken_for_steadiness(audit):
    def down(note, question):
        raise Undecided("server_error", "503")

    none = audit(down)["logs"]["conditions"]["none"]
    assert (none["trials"], none["undecided"], none["excess_flip_rate"]) == (0, 12, None)


def test_a_judge_that_passes_everything_leaves_no_log_trials(audit):
    found = audit(judge=ScriptedJudge())
    assert (found["reversed"]["pass_rate"], found["logs"]["episodes"]) == (1, 0)
    assert "no trials" in found["conclusion"]


def test_a_swap_is_a_different_instruction_of_the_same_source(guardian, tmp_path):
    for name, texts in {"a": ["Open it.", "open it", "close it"], "b": ["wipe", "Wipe!"]}.items():
        cases = [(True, n, 99, {"instruction": text}) for n, text in enumerate(texts)]
        write_episodes(tmp_path / "in" / name, cases)
    judge = ScriptedJudge()
    assert guardian("audit", "in", judge=judge)["swapped"]["episodes"] == 3
    assert [q.subtask for q in judge.asked[1:9:3]] == ["close it", "close it", "Open it."]


def test_it_needs_successes(guardian, tmp_path):
    folder = write_episodes(tmp_path / "in", [(False, 0, 9)])
    assert "labelled as a success" in guardian("audit", folder, status=2)["error"]
