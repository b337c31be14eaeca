import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardian_ros.core.verdict import PLAN_CATEGORIES
from guardian_ros.plans.reader import read_plan
from guardian_ros.sim.cell import Cell
from guardian_ros.sim.planner import make_plan, plan_flaw, spoil, write_plan
from guardian_ros.sim.things import TABLE


@pytest.mark.parametrize("failure", PLAN_CATEGORIES)
@pytest.mark.parametrize("seed", [0, 1, 3, 5])
def test_each_plan_failure_is_caught_by_the_oracle(failure, seed):
    cell = Cell(seed, 0, 0)
    plan = make_plan(cell.task, cell.facts())
    assert not plan_flaw(plan, cell.task, cell.facts())
    spoilt = spoil(plan, failure, cell.task, cell.facts(), np.random.default_rng(seed))
    assert plan_flaw(read_plan(write_plan(spoilt, cell.task)), cell.task, cell.facts())
    if failure != "wrong_order":  # Carrying on after a misplaced grasp may work by luck.
        for step in spoilt.steps:
            cell.run(step)
        assert not cell.done()


@pytest.mark.parametrize(("begun", "held"), [(False, False), (True, False), (False, True)])
def test_a_tower_is_not_built_on_the_cube_that_goes_on_top(begun, held):
    cell = Cell(1)
    facts = cell.facts()
    (middle, base), (top, _) = cell.task.placed
    facts.places |= {base: top, middle: base if begun else TABLE}
    facts.held = base if held else ""
    assert plan_flaw(make_plan(cell.task, facts), cell.task, facts) == ""


@given(st.integers(0, 11), st.data())
def test_it_replans_from_any_arrangement(seed, data):
    cell = Cell(seed)
    facts = cell.facts()
    places = [TABLE, *(t.name for t in cell.task.things if t.kind in ("mat", "bowl", "box"))]
    for name in data.draw(st.permutations(list(facts.places))):
        facts.places[name] = data.draw(
            st.sampled_from([p for p in places if not facts.on_top_of(p)])
        )
        places.append(name)
    facts.held = data.draw(st.sampled_from(["", name]))

    plan = make_plan(cell.task, facts)
    if plan.steps:
        assert plan_flaw(read_plan(write_plan(plan, cell.task)), cell.task, facts) == ""
    else:
        assert facts.unmet(cell.task) == ""
