import pytest

from guardian_ros import InputError
from guardian_ros.judges.instructions import Instructions, wording
from guardian_ros.judges.steps import Step, as_written, suggested

PUT = "put the {part} part in slot {slot}"


@pytest.mark.parametrize(
    ("pattern", "instruction", "values"),
    [
        (PUT, "Place the dark red part into Slot-2.", ["dark red", "2"]),
        (PUT, "take the red part from slot 2", None),
        ("{bin}: one {part}", "Bin A: one M6 nut", ["bin a", "m6 nut"]),
        ("fill well A{n}", "fill well A12", ["12"]),
        ("把{part}放进{slot}号槽", "把红块放进3号槽", ["红 块", "3"]),
        ('move_grasped_object(target="{slot}")', 'move_grasped_object(target="bay 2")', ["bay 2"]),
    ],
)
def test_a_pattern_gives_an_instructions_values(pattern, instruction, values):
    found = Step(pattern).values(wording(instruction))
    assert (found and [*found.values()]) == values


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("put the part in", "no parameter"),
        ("put {} in {slot}", "brace"),
        ("put {a} on {a}", "one name"),
        ("fill {row}{column}", "nothing between"),
        ("{part} {slot}", "no word"),
        ("go {a} {b} {c} {d} {e}", "the limit is 4"),
    ],
)
def test_a_bad_pattern_is_named(pattern, cause):
    with pytest.raises(InputError, match=cause):
        Step(pattern)


def test_only_taught_values_and_their_aliases_are_found():
    known = Instructions({"k": PUT}, {"crimson": "red"}, {PUT: {"part": ["red"], "slot": ["2"]}})
    known.check_aliases()
    assert known.find("put the crimson part in slot 2") == known.find(known.samples()[0]) == "k"
    assert known.find("put the red part in slot 20") is None
    assert "slot '20' was never taught" in known.why_unknown("put the red part in slot 20")


def test_a_value_keeps_its_spelling():
    assert as_written("b 2", "put it in nest B-2 now") == "B-2"


def test_instructions_that_differ_in_a_word_or_two_suggest_a_pattern():
    texts = [PUT.format(part=part, slot=slot) for part, slot in (("red", 1), ("blue", 2))]
    assert suggested([*texts, "close the lid"]) == ["put the {first} part in slot {second}"]
    assert suggested(["open the drawer", "pick up a cup"]) == []
