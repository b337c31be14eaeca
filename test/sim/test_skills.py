import numpy as np
import pytest

from guardian_ros.core.errors import InputError
from guardian_ros.plans.reader import read_plan
from guardian_ros.sim.arm import joint_angles
from guardian_ros.sim.cell import Cell
from guardian_ros.sim.skills import FAILURES
from guardian_ros.sim.tasks import FAMILIES

SEED_WITH = {"grasp": 0, "move_grasped_object": 0, "release": 0, "push_forward": 2, "push_down": 4}
SEED_WITH["rotate_grasped_object"] = 5


def step(text):
    return read_plan(text).steps[0]


def test_the_arm_has_a_ur5es_kinematics():
    # With these angles the published lengths put the flange at (a3 + d5, d4, d1 + a2 - d6).
    angles = joint_angles(0.4919, 0.1333, 0.4879 - 0.15, 0)
    assert np.degrees(angles) == pytest.approx([0, -90, 90, -90, -90, 0], abs=0.01)
    world = Cell(0).world
    world.move(np.array([0.65, -0.2]), 0.25, 1.0)
    world.wait(0.3)
    assert world.state().tool == pytest.approx([0.65, -0.2, 0.25], abs=0.001)


@pytest.mark.parametrize("seed", range(2 * len(FAMILIES)))
def test_every_task_gets_done_when_nothing_is_injected(seed):
    cell = Cell(seed, 0, 0)
    assert not cell.done()
    labels = [cell.run(step) for step in read_plan(cell.plan()).steps]
    assert len(labels) >= 2
    assert [label.reasoning for label in labels if not label.success] == []
    assert cell.done()
    assert cell.plan() is None


@pytest.mark.parametrize(("verb", "failure"), [(v, f) for v in FAILURES for f in FAILURES[v]])
def test_the_state_shows_each_injected_failure(verb, failure):
    cell = Cell(SEED_WITH[verb], 0, 0)
    for step in read_plan(cell.plan()).steps:
        label = cell.run(step, failure if step.action == verb else "")
        if step.action == verb:
            break
    assert (label.slots["verb"], label.category) == (verb, failure)
    assert label.slots["object"] in label.reasoning


def test_labels_come_from_the_state_and_not_from_the_injection():
    cell = Cell(0, 0, 0)
    grasp, move, *_ = read_plan(cell.plan()).steps
    assert cell.run(move).category == "no_progress"
    assert cell.run(grasp).success
    cell.world.model.geom_friction[:] = 1e-4
    cell.world.wait(1)
    assert not cell.run(move).success


@pytest.mark.parametrize("direction", ["up", "down", "out", "forward"])
def test_a_direction_is_a_small_move(direction):
    cell = Cell(0, 0, 0)
    cell.run(read_plan(cell.plan()).steps[0])
    assert not cell.run(step(f"move grasped object {direction}"), "no_progress").success
    assert cell.run(step(f"move grasped object {direction}")).success


@pytest.mark.parametrize("text", ["grasp teapot", "move grasped object to moon", "pour()", "dance"])
def test_what_the_cell_lacks_is_named_and_moves_nothing(text):
    cell = Cell(0)
    time_s = cell.world.state().time_s
    with pytest.raises(InputError, match=text.split()[-1].strip("()")):
        cell.run(step(text))
    assert cell.world.state().time_s == time_s
