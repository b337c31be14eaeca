import pytest

pytest.importorskip("mujoco")

from guardian_ros.core.errors import InputError
from guardian_ros.sim.kitting.cell import FAILURES, KitCell
from guardian_ros.sim.kitting.order import REWORK


def test_a_kit_that_nothing_perturbs_is_right_only_once_it_is_full():
    cell = KitCell(0, step_failures=0)
    assert [(cell.run(step), cell.done()) for step in cell.plan()] == [("", False)] * 3 + [
        ("", True)
    ]


@pytest.mark.parametrize("failure", FAILURES)
def test_each_failure_comes_about_by_physics_and_rework_puts_nothing_in(failure):
    cell = KitCell(FAILURES.index(failure) + 1)
    first, second, *_ = cell.plan()
    assert (cell.run(first, ""), cell.run(second, failure)) == ("", failure)
    cell.run(REWORK)
    kept = list(cell.tray.seats().values())
    assert kept == [list(cell.order)[failure == "disturbed"]]


def test_a_step_that_the_cell_lacks_moves_nothing():
    cell = KitCell(0)
    began = cell.world.data.time
    with pytest.raises(InputError, match="slot 7"):
        cell.run("put the red part in slot 7")
    assert cell.world.data.time == began
