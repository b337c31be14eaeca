import json
from dataclasses import asdict

import numpy as np
import pytest

from guardian_ros import InputError
from guardian_ros.judges.head.vocabulary import Phrase, Vocabulary, find_slots
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.words import checked_aliases

TEXTS = [
    *("grasp red cube", "grasp blue cube", "grasp blue ball", "release"),
    *("push red cube to green mat", "push red cube to blue mat"),
]
VOCABULARY = Vocabulary.learn(TEXTS * 2, {})


def test_words_that_stand_in_for_each_other_share_a_slot():
    assert VOCABULARY.slots == {"ball": 0, "cube": 0, "blue": 1, "green": 1, "red": 1}
    assert VOCABULARY.phrases("Push the green ball to the red mat.") == [
        Phrase(("green", "ball"), place=False),
        Phrase(("red",), place=True),
    ]


def test_a_language_without_spaces_has_slots_too():
    assert find_slots(["拿起红色方块", "拿起蓝色方块"]).keys() == {"红", "蓝"}


def test_the_head_is_told_the_pattern_and_never_the_slot_words():
    encode = VOCABULARY.encode
    assert np.array_equal(encode("grasp red cube"), encode("GRAB the green ball!"))
    assert not np.array_equal(encode("grasp red cube"), encode("release"))


def test_new_words_and_new_orders_are_unfamiliar_and_new_pairings_are_not():
    assert VOCABULARY.novelty("Grasp the green ball") == ""
    assert "'banana'" in VOCABULARY.novelty("grasp red banana")
    assert "'do', 'not'" in VOCABULARY.novelty("do not release")
    assert "order" in VOCABULARY.novelty("cube red grasp")
    assert VOCABULARY.novelty("?")


def test_one_off_instructions_let_no_unchecked_object_through():
    usual = [f"put the {colour} cup in the sink" for colour in ("red", "blue")] * 25
    rare = ["open drawer now", "wipe my table well", "fold", "wave at us twice today", "stir a pot"]
    vocabulary = Vocabulary.learn(usual + rare, {})
    assert vocabulary.novelty("put the red cup in the sink") == ""
    assert "never taught 'knife'" in vocabulary.novelty("put the knife in the sink")
    assert "'drawer' too seldom" in vocabulary.novelty("put the drawer in the sink")
    assert "order" in vocabulary.novelty("put the sink in the sink")


def test_a_fifth_phrase_is_not_dropped_in_silence():
    texts = ["stack red on blue on red on blue on " + last for last in ("red", "blue")]
    vocabulary = Vocabulary.learn(texts, {})
    assert "names 5 things" in vocabulary.novelty(texts[0])
    assert vocabulary.novelty("stack red on blue on red on blue") == ""


def test_a_mug_is_a_cup_only_if_the_user_says_so():
    texts = ["grasp cup", "grasp mug", "grasp bowl"]
    assert Vocabulary.learn(texts, {}).slots.keys() == {"cup", "mug", "bowl"}
    aliased = Vocabulary.learn(texts, checked_aliases({" Mug": "cup"}))
    assert aliased.slots.keys() == {"cup", "bowl"}
    assert aliased.phrases("Grasp the MUG.") == [Phrase(("cup",), place=False)]
    assert "'block'" in VOCABULARY.novelty("grasp red block")


@pytest.mark.parametrize("given", [{"tea cup": "cup"}, {"mug": ""}, {"a": "mug", "mug": "cup"}])
def test_a_doubtful_alias_is_refused(given):
    with pytest.raises(InputError, match="cannot stand for"):
        checked_aliases(given)


def test_a_judge_of_format_1_keeps_the_synonyms_that_it_was_taught_with():
    stored = (Manifest.named("cell").folder / "vocabulary.json").read_bytes()
    vocabulary = Vocabulary.from_json(stored)
    assert vocabulary.novelty("grasp violet block") == ""
    assert vocabulary.phrases("grasp violet block") == vocabulary.phrases("grasp purple cube")
    assert len(vocabulary.colours()) == 8


def test_a_fruit_is_not_taken_for_a_colour():
    texts = [f"peel {fruit}" for fruit in ("tomato", "lime", "orange")]
    texts += [f"push the {colour} button down" for colour in ("red", "blue")]
    assert Vocabulary.learn(texts, {}).colours() == {"red", "blue"}


def test_a_head_tells_signs_and_names_apart_unless_it_was_taught_without_them():
    texts = [f"turn tray {name} by {angle}" for name in "AB" for angle in ("+1.5", "-1.5")]
    learned = Vocabulary.from_json(json.dumps(asdict(Vocabulary.learn(texts, {}))).encode())
    assert learned.slots.keys() == {"a", "b", "+", "-"}
    known = ["turn", "tray", "by", "1", "5", "^ turn", "turn tray", "tray by", "by 1", "1 5", "5 $"]
    stored = json.dumps({"slots": {}, "cues": known, "known": known}).encode()
    assert Vocabulary.from_json(stored).novelty(texts[0]) == ""
