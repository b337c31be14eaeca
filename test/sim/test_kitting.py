import contextlib

import pytest

from guardian_ros import Settings
from guardian_ros.core.errors import InputError
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.judges.load import load_judge
from guardian_ros.sim.cameras import Cameras
from guardian_ros.sim.kitting import demonstrations
from guardian_ros.sim.kitting.cell import FAILURES, KitCell
from guardian_ros.sim.kitting.order import CAMERA, REWORK, STEP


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


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    home = tmp_path_factory.mktemp("kitting")
    demonstrations.record(home / "shown", 2000)  # Two of its red parts look odd.
    demonstrations.teach(home / "shown", home / "judge")
    return load_judge(Settings(judge=str(home / "judge"), threads=1))


@pytest.mark.parametrize(
    ("seed", "steps", "failure"),
    [
        (1053, [("green", 1), ("red", 5)], "not_seated"),
        (1, [("blue", 5), ("green", 2)], "disturbed"),
        (1, [("blue", 2), ("green", 5)], "disturbed"),
        (1, [("blue", 5), ("red", 2)], ""),
    ],
)
def test_a_tilted_part_fails_where_it_was_never_shown(judge, seed, steps, failure):
    cell = KitCell(seed)
    first, second = (STEP.format(part=part, slot=slot) for part, slot in steps)
    with contextlib.closing(Cameras(cell.world, (CAMERA,))) as cameras:
        assert cell.run(first, "") == ""
        start = cameras.frames()[CAMERA]
        assert cell.run(second, failure) == failure
        view = View(CAMERA, start, cameras.frames()[CAMERA])
    found = judge.decide(Question("", second, (view,)), 60)
    assert (found.passed, found.failure_kind) == (not failure, failure)
