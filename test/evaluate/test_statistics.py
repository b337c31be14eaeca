import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from guardian_ros.evaluate import statistics

INTERVALS = ("a_interval", "gain_interval")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def scored(rng):
    success = rng.random(400) < 0.3
    return success, np.clip(rng.normal(0.4 + 0.2 * success, 0.25), 0, 1).round(2)


def scipy_interval(samples, statistic):
    found = stats.bootstrap(
        samples, statistic, method="percentile", n_resamples=4000, random_state=1
    )
    # Ours is wider by about one episode of each class.
    return pytest.approx(found.confidence_interval + np.array([-0.005, 0.005]), abs=0.008)


def test_failbenchs_p_value():
    assert round(statistics.mcnemar(223, 160), 4) == 0.0015
    assert statistics.mcnemar(0, 5) == pytest.approx(2 / 2**5)
    assert statistics.mcnemar(0, 0) == statistics.mcnemar(7, 7) == 1


def test_balanced_accuracy_and_its_gain_match_scikit_learn_and_scipy(scored, rng):
    success, p = scored
    first, second = (p > 0.5) == success, (p > 0.7) == success
    strata = [statistics.agreement(first[c], second[c]) for c in (success, ~success)]
    found = statistics.paired_accuracy(("a", "b"), strata, rng)

    def mean_recall(good, bad, axis):
        return (good.mean(axis) + bad.mean(axis)) / 2

    assert found["a"] == pytest.approx(metrics.balanced_accuracy_score(success, p > 0.5))
    assert found["b"] == pytest.approx(metrics.balanced_accuracy_score(success, p > 0.7))
    assert found["a_interval"] == scipy_interval((first[success], first[~success]), mean_recall)
    gain = 1.0 * first - second
    assert found["gain_interval"] == scipy_interval((gain[success], gain[~success]), mean_recall)


@pytest.mark.parametrize("size", [3, 10])
@pytest.mark.parametrize("recall", [0.6, 0.8, 0.95])
def test_an_interval_from_few_episodes_holds(size, recall, rng):
    covered = 0
    for rights in itertools.product(range(size + 1), repeat=2):
        strata = [np.array([0, right, 0, size - right]) for right in rights]
        found = statistics.paired_accuracy(("a", "b"), strata, rng)
        inside = all(low <= recall <= high for low, high in map(found.get, INTERVALS))
        covered += inside * stats.binom.pmf(rights, size, recall).prod()
    assert covered >= 0.95


def test_six_episodes_that_are_ranked_right_prove_little(rng):
    success = np.arange(6) < 3
    low, high = statistics.auroc("auroc", [(success, success * 1.0)], rng)["auroc_interval"]
    assert (low < 0.5, high) == (True, 1)


def test_with_equal_strata_the_paired_test_is_mcnemars(rng):
    strata = [np.array([20, 14, 6, 10]), np.array([25, 10, 5, 10])]
    found = statistics.paired_accuracy(("a", "b"), strata, rng)
    assert found["gain_p_value"] == pytest.approx(statistics.mcnemar(24, 11), abs=0.005)


def test_auroc_with_ties_and_absent_probabilities(scored, rng):
    success, p = scored
    found = statistics.auroc("auroc", [(np.append(success, True), np.append(p, np.nan))], rng)

    def area(good, bad, axis):
        return stats.mannwhitneyu(good, bad, axis=axis).statistic / success.sum() / (~success).sum()

    assert found["auroc"] == pytest.approx(area(p[success], p[~success], 0))
    assert found["auroc_interval"] == scipy_interval((p[success], p[~success]), area)
    assert statistics.auroc("auroc", [(success[success], p[success])], rng)["auroc"] is None
    groups = [(success, p), (success, success * 1.0), (success[success], p[success])]
    macro = statistics.auroc("auroc", groups, rng)
    assert macro["auroc"] == pytest.approx((found["auroc"] + 1) / 2)
    halfway = [(bound + 1) / 2 for bound in found["auroc_interval"]]
    assert macro["auroc_interval"] == pytest.approx(halfway, abs=0.005)


def test_calibration_matches_scikit_learn(scored):
    observed, predicted = calibration_curve(*scored, n_bins=10)
    curve = statistics.calibration(*scored)["reliability"]
    assert [point["success_rate"] for point in curve] == pytest.approx(observed)
    assert [point["p_success"] for point in curve] == pytest.approx(predicted)
    by_hand = statistics.calibration(np.array([True, False, True]), np.array([0.95, 0.95, 0.25]))
    assert by_hand["calibration_error"] == pytest.approx((2 * 0.45 + 0.75) / 3)


def test_thresholds_match_a_confusion_matrix(scored):
    success, p = scored
    for point in statistics.thresholds(success, p)[::10]:
        matrix = metrics.confusion_matrix(success, p >= point["threshold"], normalize="true")
        assert point["false_pass_rate"] == pytest.approx(matrix[0, 1])
        assert point["false_fail_rate"] == pytest.approx(matrix[1, 0])


def test_no_mistakes_in_ten_still_allows_some():
    assert statistics.rate("r", 0, 10)["r_interval"] == pytest.approx([0, 1 - 0.025**0.1])


def test_trials_of_one_episode_are_resampled_together(rng):
    flips = np.array([8.0] * 10 + [0.0] * 10)
    low, high = statistics.ratio("r", flips, np.full(20, 8.0), rng)["r_interval"]
    assert (low, high) == pytest.approx((0.3, 0.7), abs=0.051)  # 160 apart would give 0.42, 0.58.
