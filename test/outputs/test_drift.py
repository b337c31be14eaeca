import contextlib
from dataclasses import replace

import numpy as np
import pytest
from fakes import FAIL, PASS

from guardian_ros.core.request import Report, Request
from guardian_ros.core.verdict import undecided
from guardian_ros.judges.manifest import Manifest
from guardian_ros.outputs.drift import Course, Drift
from guardian_ros.verifier.events import Concluded


def steady(rng, light=1.0, deviation=0.0):
    """One in ten fails."""
    failed = rng.random() < 0.1
    off = rng.normal(3 * failed + deviation, 0.3)
    details = {"light": f"{rng.normal(light, 0.05):.2f}", "deviation": f"{off:.2f}"}
    return replace(FAIL if failed else PASS, p_success=1 / (1 + np.exp(off - 1)), details=details)


def findings(course, judgements):
    return [course.add(judgement) or course.finding for judgement in judgements]


def test_steady_attempts_raise_no_alarm_nor_does_a_change_too_small_to_matter():
    rng, course = np.random.default_rng(0), Course()
    assert not any(findings(course, (steady(rng) for _ in range(1000))))
    assert not any(findings(course, (steady(rng, light=1.05) for _ in range(100))))


@pytest.mark.parametrize(
    ("drifted", "words"),
    [
        (lambda rng: steady(rng, light=0.7), "the light"),
        (lambda rng: steady(rng, deviation=0.8), "the results"),
        (lambda rng: undecided("unfamiliar", ""), "cannot decide"),
    ],
)
def test_a_drift_is_named_within_30_attempts_and_stays_until_it_is_undone(drifted, words):
    rng, course = np.random.default_rng(1), Course()
    findings(course, (steady(rng) for _ in range(60)))
    found = findings(course, (drifted(rng) for _ in range(300)))
    assert all(found[29:])
    assert words in " ".join(found[:30])
    assert not findings(course, (steady(rng) for _ in range(45)))[-1]


def test_a_restart_does_not_make_a_drift_the_usual_and_another_judge_begins_afresh(tmp_path):
    def run(judge, count, light, episode_id=""):
        rng, request = np.random.default_rng(count), Request("a", "lift it", episode_id=episode_id)
        with contextlib.closing(Drift(tmp_path, judge)) as drift:
            for _ in range(count):
                drift.note(Concluded(Report(request.verdict(steady(rng, light)))))
        return drift.findings

    assert run("old", 60, 1) == run("old", 20, 0.6, "demonstration-1") == {}
    assert run("old", 20, 0.6) == {"lift it": "the light has changed"}
    assert run("new", 20, 0.6) == {}


def test_a_step_with_parameters_is_watched_as_one(tmp_path):
    step, rng = "fill slot {slot}", np.random.default_rng(0)
    details = {"tasks": {"a": step}, "aliases": {}, "steps": {step: {"slot": ["1"]}}}
    Manifest(folder=tmp_path, method="goal", encoder="", cameras=(), details=details).save()
    with contextlib.closing(Drift(None, "judge", str(tmp_path))) as drift:
        for n in range(80):
            verdict = Request("a", f"fill slot {n % 9}").verdict(steady(rng, 1 if n < 60 else 0.6))
            drift.note(Concluded(Report(verdict)))
    assert drift.findings == {step: "the light has changed"}
