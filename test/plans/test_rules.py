import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardian_ros.plans.reader import read_plan
from guardian_ros.plans.rules import check_plan

TASK = "put the cup in the bin"
GRASP, MOVE, RELEASE = 'cup = grasp(object="cup")', 'move_grasped_object(target="bin")', "release()"
UP, DOWN, OUT, IN = (f'move_grasped_object("{way}")' for way in ("up", "down", "out", "forward"))


@pytest.mark.parametrize(
    ("lines", "step", "category"),
    [
        ([MOVE, RELEASE], 0, "missing_subtask"),
        (["rotate_grasped_object()"], 0, "missing_subtask"),
        ([GRASP, MOVE, GRASP, MOVE, RELEASE], 2, "missing_subtask"),
        ([GRASP, MOVE, RELEASE, RELEASE], 3, "missing_subtask"),
        ([MOVE, GRASP, RELEASE], 0, "wrong_order"),
        ([GRASP, RELEASE, MOVE], 2, "wrong_order"),
        (["move_grasped_object(target=cup)", GRASP], 0, "wrong_order"),
        ([GRASP, "pour()"], 1, "other"),
        ([GRASP, "move_grasped_object(target=bin)"], 1, "other"),
        (['grasp(object="cup", not=[mug])'], 0, "other"),
        ([GRASP, RELEASE], 1, "contradictory_subtasks"),
        ([GRASP, UP, DOWN, RELEASE], 2, "contradictory_subtasks"),
        ([GRASP, UP, RELEASE, GRASP, DOWN], 4, "contradictory_subtasks"),
        (['grasp("drawer handle")', OUT, IN], 2, "contradictory_subtasks"),
        (
            ["Grasp the cup.", "move grasped object on top of bin", "grasp mug"],
            2,
            "missing_subtask",
        ),
        (["# holding: mug", GRASP], 0, "missing_subtask"),
    ],
)
def test_a_broken_rule_names_its_step(lines, step, category):
    plan = read_plan(lines)
    ruling = check_plan(plan, TASK)
    assert (ruling.outcome, ruling.failed_step, ruling.category) == ("fail", step, category)
    assert f"Step {step + 1}" in ruling.reasoning
    assert plan.steps[step].text in ruling.reasoning


@pytest.mark.parametrize(
    ("task", "lines"),
    [
        ("lift the cup", [GRASP, UP]),
        ("sweep with the cup", [GRASP, 'push_forward(object="dust", target="pan")']),
        ("open the door", [GRASP, "rotate_grasped_object()", "push_forward(object=cup)"]),
        ("ring twice", ['push_down("bell")', 'push_down("bell")']),
        (TASK, [GRASP, UP, MOVE, DOWN, RELEASE]),
        ("baste the roast", [GRASP, MOVE, DOWN, UP]),
        ("unpack the cup", [GRASP, OUT, IN, RELEASE]),
        ("unpack both cups", [GRASP, OUT, RELEASE, GRASP, OUT, RELEASE]),
        ("agitate the cup", [GRASP, UP, DOWN, RELEASE]),
        ("shake the cup", [GRASP, UP, DOWN, UP, DOWN]),
        ("lift the cup and put it down", [GRASP, UP, DOWN, RELEASE]),
        ("squeeze the sponge", [GRASP, RELEASE]),
        (TASK, ["# holding: cup", MOVE, RELEASE]),
        (TASK, ["take the cup", "move grasped object to bin", "release"]),
        (TASK, ["grasp the cup and bin it", "grasp the mug"]),
        (TASK, ["grasp cup with the left arm", "grasp bin with the right arm"]),
        (TASK, ["release the brake", "drive to the bin"]),
    ],
)
def test_valid_plans_pass(task, lines):
    assert check_plan(read_plan(lines), task).passed


WORK = st.sampled_from([MOVE, "rotate_grasped_object()", 'push_down("key")', "push_forward(cup)"])
CARRY = st.builds(
    lambda first, work, rest: [GRASP, *first, work, *rest, RELEASE],
    st.lists(st.sampled_from([UP, OUT]), max_size=1),
    WORK,
    st.lists(WORK | st.sampled_from([UP, DOWN, OUT, IN]), max_size=4),
)


@given(st.lists(CARRY, min_size=1, max_size=4), st.booleans(), st.data())
def test_any_well_formed_plan_passes_and_fails_without_a_grasp(carries, in_words, data):
    lines = [line for carry in carries for line in carry]
    lines = list(read_plan(lines).phrases) if in_words else lines
    assert check_plan(read_plan(lines[: data.draw(st.integers(1, len(lines)))]), TASK).passed
    del lines[data.draw(st.sampled_from([i for i, line in enumerate(lines) if line == lines[0]]))]
    assert not check_plan(read_plan(lines), TASK).passed
