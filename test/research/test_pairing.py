import collections
import random

import pytest

from guardian_ros.core.timeline import View
from guardian_ros.episodes import Episode
from guardian_ros.research.lora.pairing import paired


def episodes(*rows):
    views = (View("front"),)
    return [
        Episode(id=str(n), instruction=text, views=views, success=success)
        for n, (text, success) in enumerate(rows)
    ]


def pairs_of(given, seed=0):
    return [(given[a], given[b]) for a, b in paired(given, random.Random(seed))]


@pytest.mark.parametrize("seed", range(5))
def test_every_episode_stands_beside_the_other_outcome_of_its_verb(seed):
    rng = random.Random(seed)
    verbs = ["grasp", "release", "push"]
    rows = [(f"{verb} the cube", success) for verb in verbs for success in (True, False)]
    rows += [(f"{rng.choice(verbs)} the cup", rng.random() < 0.7) for _ in range(40)]
    given = episodes(*rows)
    pairs = pairs_of(given, seed)
    assert {one.id for pair in pairs for one in pair} == {one.id for one in given}
    for one, other in pairs:
        assert one.success != other.success
        assert one.instruction.split()[0] == other.instruction.split()[0]


def test_the_same_object_is_preferred():
    things = ["red cube", "blue ball", "green cup"]
    given = episodes(*((f"grasp {thing}", ok) for thing in things for ok in (True, False)))
    assert [one.instruction == other.instruction for one, other in pairs_of(given)] == [True] * 3


def test_the_rarer_outcome_is_repeated_evenly():
    given = episodes(*[("grasp", False)] * 2, *[("grasp", True)] * 10)
    uses = collections.Counter(one.id for pair in pairs_of(given) for one in pair)
    assert [uses[one.id] for one in given] == [5, 5] + [1] * 10


def test_plans_pair_with_plans_even_of_one_outcome():
    plans = [
        Episode(id=n, instruction="tidy", views=(), plan=("grasp",), success=True) for n in "pq"
    ]
    pairs = pairs_of([*episodes(("grasp", True), ("grasp", False)), *plans])
    assert all(bool(one.plan) == bool(other.plan) for one, other in pairs)
    assert {one.id for pair in pairs for one in pair} == {"0", "1", "p", "q"}


def test_the_seed_alone_decides_the_order():
    given = episodes(*((f"grasp {n}", n % 3 == 0) for n in range(30)))
    assert pairs_of(given, 1) == pairs_of(given, 1) != pairs_of(given, 2)
