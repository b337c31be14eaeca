import re

import numpy as np
import pytest
from scipy import special, stats

from guardian_ros.teach.methods.trained.thresholds import CONFIDENCE, calibrate, failures_needed


@pytest.mark.parametrize(("rate", "held"), [(0.05, 19), (0.05, 200), (0.2, 30)])
def test_the_promise_holds_as_often_as_it_says(rate, held):
    rng = np.random.default_rng(0)
    found = [calibrate(*rng.normal([[1], [0]], 1, (2, held)), rate) for _ in range(300)]
    true_rates = stats.norm.sf([one.pass_above for one in found])
    # Within three standard errors of the promise, and not kept by passing nothing.
    assert rate / 2 < true_rates.mean() < rate + 3 * stats.sem(true_rates)
    at_worst = int(re.search(r"under (\d+)%", found[0].statement)[1]) / 100
    assert np.mean(true_rates <= at_worst) >= CONFIDENCE - 0.03


def test_a_weak_judge_is_unsure_between_its_thresholds_and_a_strong_one_never():
    rng = np.random.default_rng(0)
    weak, strong = (calibrate(*rng.normal([[d], [-d]], 1, (2, 200)), 0.05) for d in (0.5, 4))
    assert weak.fail_up_to < weak.pass_above - 0.5
    assert strong.fail_up_to == strong.pass_above
    assert abs(strong.pass_above) < 1


def test_the_price_of_one_failure_that_looks_like_a_success_is_stated():
    good, bad = np.arange(1.0, 41), -np.arange(1.0, 31)
    assert "UNKNOWN" not in calibrate(good, bad, 0.05).statement
    fooled = np.append(bad, 20)
    assert re.search(
        r"\b[45]\d% of the held-out successes", calibrate(good, fooled, 0.05).statement
    )
    assert "UNKNOWN" not in calibrate(good, fooled, 0.1).statement


def test_equal_scores_are_never_passed():
    assert (
        calibrate(np.full(50, 3.0), np.full(50, 3.0), 0.05).outcome(special.expit(2.999)) != "pass"
    )
    assert calibrate(np.full(50, 3.0), np.full(50, 3.0), 0.05).pass_above >= 3.0


def test_an_overconfident_judge_gets_true_probabilities():
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 2, 4000)
    success = rng.random(odds.size) < special.expit(odds)
    found = calibrate(3 * odds[success] + 5, 3 * odds[~success] + 5, 0.05)
    assert found.probability(special.expit(8)) == pytest.approx(special.expit(1), abs=0.03)


def test_too_few_or_synthetic_failures_promise_nothing():
    good, bad = np.linspace(1, 2, 60), np.linspace(-2, -1, 60)
    assert failures_needed(0.05) == 19
    assert calibrate(good, bad[:19], 0.05).promised
    few, made = calibrate(good, bad[:18], 0.05), calibrate(good, bad, 0.05, synthetic=7)
    assert not few.promised
    assert "takes 19 held-out failures, and there were 18" in few.statement
    assert not made.promised
    assert f"7 of the {bad.size} held-out failures were synthetic" in made.statement
