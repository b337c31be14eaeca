import json

import pytest

from guardian_ros.plans.goals import Goals
from guardian_ros.plans.reader import read_plan


def carry(thing, place):
    return [f"grasp {thing}", f"move grasped object to {place}", "release"]


def press(*names):
    return [f"push down {name}" for name in names]


PAIRS = [("red cup", "tray"), ("blue cup", "big bin"), ("fork", "sink")]
KEYS = [("start", "stop", "reset"), ("stop", "reset", "start"), ("reset", "start", "stop")]
RIGHT = [
    *((f"Put the {thing} in the {place}.", carry(thing, place)) for thing, place in PAIRS),
    *(("press {}, then {}, then {}".format(*keys), press(*keys)) for keys in KEYS),
]
PUT, PRESS = "put the blue cup in the sink", "Press start, then reset, then stop"


def learn(right):
    goals = Goals.learn([(task, read_plan(plan)) for task, plan in right])
    return Goals.from_dict(json.loads(json.dumps(vars(goals))))


def breaches(task, plan, right=RIGHT):
    return [breach[:2] for breach in learn(right).breaches(read_plan(plan), task)]


@pytest.mark.parametrize(
    ("task", "plan", "step", "category"),
    [
        (PUT, carry("red cup", "sink"), 1, "wrong_object"),
        (PUT, carry("blue cup", "tray"), 1, "wrong_state_or_placement"),
        (PUT, carry("blue cup", "sink") + carry("blue cup", "table"), 4, "contradictory_subtasks"),
        (PRESS, press("start", "reset", "horn"), 2, "wrong_object"),
        (PRESS, press("reset", "reset", "stop"), 0, "wrong_object"),
        (PRESS, press("reset", "start", "stop"), 0, "wrong_order"),
        (PRESS, press("start", "stop"), 0, "missing_subtask"),
    ],
)
def test_a_plan_that_works_against_its_task(task, plan, step, category):
    assert breaches(task, plan) == [(step, category)]


@pytest.mark.parametrize(
    ("task", "plan"),
    [
        (PUT, carry("blue cup", "sink")),
        (PUT, carry("cup", "kitchen sink")),
        (PUT, carry("fork", "table") + carry("blue cup", "tray") + carry("blue cup", "sink")),
        (PUT, ["# holding: blue cup", "move grasped object to sink", "release"]),
        (PUT, [*carry("blue cup", "tray"), "tip the tray into the sink"]),
        (PRESS, press("reset", "stop")),
        ("put the fork and the red cup in the sink", carry("red cup", "tray")),
        ("put the spoon in the sink", carry("fork", "sink")),
    ],
)
def test_it_is_silent_when_the_plan_may_be_right_or_the_task_is_new(task, plan):
    assert breaches(task, plan) == []


def test_a_wording_needs_three_tasks_whose_plans_agree():
    assert list(learn(RIGHT[1:]).wordings) == ["press {0} then {1} then {2}"]
    with_a_lid = ("put the fork in the tray", carry("fork", "tray") + carry("lid", "tray"))
    assert not learn([*RIGHT[:3], with_a_lid]).wordings
