import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from guardian_ros.core.errors import InputError
from guardian_ros.plans.reader import as_phrase, read_plan

PLAN = """\
# query: stack two of the pink blocks on the tile.
# objects = ["pink block", "tile"]
block_1 = grasp(object="pink block")
block_1 = move_grasped_object(target="tile")
release()
block_2 = grasp(object="pink block", not=[block_1])
block_2 = move_grasped_object(target=block_1)
block_2 = rotate_grasped_object()
# done
"""
PHRASES = (
    "grasp pink block",
    "move grasped object to tile",
    "release",
    "grasp pink block, a different one",
    "move grasped object to pink block",
    "rotate grasped object",
)


def test_reads_calls_variables_and_exclusions():
    plan = read_plan(PLAN)
    assert plan.phrases == PHRASES
    assert [step.line for step in plan.steps] == [3, 4, 5, 6, 7, 8]
    assert plan.steps[3].excluded == ("pink block",)


@pytest.mark.parametrize(
    "saved",
    [
        PLAN.replace("\n", "\r\n"),
        PLAN.replace("\n", "  \n\n\t"),
        PLAN.replace('"', "'"),
        PLAN.replace("=", " = "),
        PLAN.replace("release()", "Release ()  # let go"),
        PLAN.replace("object=", "").replace("target=", ""),
        f"```python\n{PLAN}```",
        PLAN.splitlines(keepends=True),
        repr(PLAN.splitlines()),
        "\n".join(f"{n}. {phrase}" for n, phrase in enumerate(PHRASES, 1)),
    ],
)
def test_other_spellings_give_the_same_plan(saved):
    assert read_plan(saved).phrases == PHRASES


@pytest.mark.parametrize(
    ("subtask", "phrase"),
    [
        ('move_grasped_object(target="up")', "move grasped object up"),
        ("move_grasped_object(target=out)", "move grasped object out"),
        ("c = move_grasped_object(target=gray_cube_1)", "move grasped object to gray cube"),
        ('push_down(object="red button")', "push down red button"),
        ('push_forward(object="lid", target=None)', "push forward lid"),
        ('push_forward(object="lid", target="forward")', "push forward lid"),
        ('push_forward(object="can", target="bin")', "push forward can to bin"),
        ('grasp(object="sign not=#1 {0}")', "grasp sign not=#1 {0}"),
    ],
)
def test_a_call_becomes_its_phrase(subtask, phrase):
    assert as_phrase(subtask) == phrase


@pytest.mark.parametrize("text", ["Pick up the cup (red)", "release", "pour(tea)", "grasp(", " #1"])
def test_other_subtasks_are_left_alone(text):
    assert as_phrase(text) == text


@pytest.mark.parametrize(
    "line",
    [
        'grasp(object="cup"',
        'grasp object="cup")',
        "grasp()",
        'grasp(object="")',
        'grasp(thing="cup")',
        'grasp("cup", object="mug")',
        "grasp(object=red cup)",
        "grasp(object=3)",
        'release(object="cup")',
        "release(); release()",
        "for cup in cups:",
        "x = 3",
        "???",
        "\x1b[1mrelease",
        "grasp(" + "(" * 3000,
    ],
    ids=lambda line: line[:30],
)
def test_an_unreadable_line_is_named(line):
    with pytest.raises(InputError, match=r"line 3, .*expected"):
        read_plan(["# query: tidy up", "", line])


def test_nothing_is_executed(tmp_path):
    with pytest.raises(InputError, match="line 1"):
        read_plan(f"grasp(object=open('{tmp_path}/made', 'w'))")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("# done", "no steps"),
        ("release\n" * 101, "101 steps"),
        ("a" * 8001, "8001"),
        ("[1]", "list"),
    ],
    ids=["empty", "steps", "characters", "list"],
)
def test_limits(plan, message):
    with pytest.raises(InputError, match=message):
        read_plan(plan)


@given(st.lists(st.sampled_from([*"()[]=,\"' #\n\0é", "grasp", "object", "not", "x", "release"])))
@example([" ", "release", "(", ")", "\n"])
def test_any_text_is_read_or_refused_by_name(pieces):
    text = "".join(pieces)
    if (phrase := as_phrase(text)) != text:
        assert [*read_plan(text).phrases] == [phrase]
    try:
        assert all(read_plan(text).phrases)
    except InputError as error:
        assert "expected" in str(error)  # noqa: PT017
