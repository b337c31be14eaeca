import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardian_ros.core.errors import Undecided
from guardian_ros.judges.vlm.answer import read_answer
from guardian_ros.runtimes.base import Token


def read(text, ends=True):
    return read_answer([Token(text, {}, ends)])


@pytest.mark.parametrize(
    ("text", "success", "category", "reasoning"),
    [
        (" Yes", True, "", ""),
        ("**No**", False, "", ""),
        ("no, the cup fell.", False, "", "the cup fell."),
        ("FALSE\n", False, "", ""),
        ("<think>Yes?\nNot quite.</think>\n\nNo.", False, "", "Yes? Not quite."),
        ("<answer> True </answer> <category> success </category>", True, "", ""),
        ("<ANSWER>true</ANSWER>", True, "", ""),
        ("<answer> False </answer>", False, "other", ""),
        (
            "<think> It looks like a success. </think> <answer> False </answer> "
            "<category> imprecise grasping/pushing </category>",
            False,
            "imprecise_grasp_or_push",
            "It looks like a success.",
        ),
        (
            "<answer>False</answer><category>Wrong object manipulated: it took the bowl</category>",
            False,
            "wrong_object",
            "it took the bowl",
        ),
        ("<answer>False</answer><category>no_progress</category>", False, "no_progress", ""),
        (
            "<answer>False</answer><category>wrong object state or placement</category>",
            False,
            "wrong_state_or_placement",
            "",
        ),
        ("<answer>False</answer><category>unsuccessful</category>", False, "other", ""),
        ("Yes, at first. <answer> False </answer>", False, "other", "Yes, at first."),
        (
            "<think>maybe <answer> True </answer></think><answer> False </answer>",
            False,
            "other",
            "maybe <answer> True </answer>",
        ),
    ],
)
def test_answers(text, success, category, reasoning):
    answer = read(text)
    assert (answer.success, answer.category, answer.reasoning) == (success, category, reasoning)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "!!!!",
        "unsuccessful",
        "success",
        "Nothing moved.",
        "No problem, it worked.",
        "Yes and no",
        "Yes/no",
        "Yesterday",
        "The answer is yes.",
        "<think>Yes, it worked",
        "<think>so <answer> True </answer> unless",
        "<think>Yes.</think>",
        "<answer> True",
        "Yes. <answer> Fal",
        "<answer> not True </answer>",
        "<answer> True </answer> <answer> False </answer>",
        "<answer> True </answer> <category> no progress </category>",
        "<answer> False </answer> <category> success </category>",
    ],
)
def test_what_is_not_plainly_one_answer_is_none(text):
    with pytest.raises(Undecided) as caught:
        read(text)
    assert caught.value.fault == "invalid_answer"


def test_a_cut_sentence_is_no_reasoning():
    assert read("No, because the", ends=False).reasoning == ""


@pytest.mark.parametrize(
    ("word", "alternatives", "p"),
    [
        (" Yes", {" Yes": 0.5, "yes": 0.1, " No": 0.2, " The": 0.2}, 0.75),
        (" No", {" No": 0.9, " Not": 0.05}, 0.1),
        (" Yes", {" Yes": 0.9}, 0.9),
        (" Yes", {" No": 0.1}, None),
        (" Yes", {}, None),
    ],
)
def test_the_probability_is_the_answer_tokens(word, alternatives, p):
    tokens = [Token("\n", {"No": 1.0}), Token(word, alternatives), Token(".", {"Yes": 1.0})]
    assert read_answer(tokens).p_success == pytest.approx(p)


PIECES = [
    "<think>",
    "</think>",
    "<answer>",
    "</answer>",
    " True ",
    "Yes",
    "success",
    "\n",
    ":",
    "x",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12), st.booleans())
def test_no_reasoning_turns_a_false_answer_into_a_pass(pieces, in_think):
    before = "".join(pieces)
    try:
        answer = read(f"{before}{'</think>' * in_think}<answer> False </answer>")
    except Undecided:
        assert not in_think
    else:
        assert not answer.success
