import numpy as np
import pytest

from guardian_ros import InputError
from guardian_ros.evaluate.success_rate import SuccessCounts, compare_policies, success_rate


def rows(task="open the drawer", source="cell", **counts):
    """`pass_no=3` is three episodes that were passed, and labelled as failures."""
    labels = {"yes": True, "no": False, "none": None}
    return [
        {
            "source": source,
            "instruction": task,
            "outcome": key.split("_")[0],
            "success": labels[key.split("_")[1]],
        }
        for key, count in counts.items()
        for _ in range(count)
    ]


def test_labels_correct_a_lenient_judge():
    found = SuccessCounts(
        rows(pass_none=360, fail_none=90, pass_yes=30, pass_no=10, fail_no=10)
    ).figures()
    assert (found["success_rate"], found["success_rate_basis"]) == (pytest.approx(0.6), "corrected")
    low, high = found["success_rate_interval"]
    assert 0.45 < low < 0.6 < high < 0.75


def test_with_no_label_each_unknown_may_be_either():
    found = SuccessCounts(rows(pass_none=500, fail_none=300, unknown_none=200)).figures()
    assert (found["success_rate"], found["success_rate_basis"]) == (0.6, "judge")
    assert found["success_rate_interval"] == pytest.approx([0.47, 0.73], abs=0.005)


def test_each_source_and_task_has_its_own_rate():
    found = SuccessCounts(
        rows(fail_yes=3, pass_no=1)
        + rows("Open the drawer.", pass_yes=1)
        + rows("wave", pass_none=5)
    ).figures()
    assert [
        (g["task"], g["episodes"], g["success_rate_basis"]) for g in found["success_rates"]
    ] == [
        ("", 10, "corrected"),
        ("open the drawer", 5, "labels"),
        ("wave", 5, "judge"),
    ]
    assert (
        found["success_rates"][1]["success_rate"],
        found["success_rates"][1]["labels_worth_giving"],
    ) == (0.8, 0)


def test_the_labels_worth_giving_bring_the_interval_near_its_narrowest():
    def with_labels(count):
        labelled = np.array([[0.45, 0.05], [0.05, 0.45], [0, 0]]) * count
        rest = [[500 - count / 2]] * 2 + [[0]]
        return success_rate(np.hstack([labelled, rest]).round().astype(int))

    enough = 100 + with_labels(100)["labels_worth_giving"]
    width, least = (np.ptp(with_labels(n)["success_rate_interval"]) for n in (enough, 1000))
    assert width / least == pytest.approx(1.25, abs=0.08)


def test_two_policies_are_compared_on_the_tasks_that_both_ran():
    base = rows(pass_none=20, fail_none=80) + rows("wave", pass_none=9)
    better = compare_policies(base, rows(pass_none=60, fail_none=40))
    assert (better["gain"], better["unshared_tasks"]) == (pytest.approx(0.4), 1)
    assert "more often. Some tasks have no label" in better["conclusion"]
    assert "chance" in compare_policies(base, rows(pass_none=24, fail_none=76))["conclusion"]
    with pytest.raises(InputError, match="share no task"):
        compare_policies(base, rows("bow", pass_none=1))
