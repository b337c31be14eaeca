import numpy as np

from guardian_ros.judges.head.vocabulary import Phrase, Vocabulary, find_slots

TEXTS = [
    *("grasp red cube", "grasp blue cube", "grasp blue ball", "release"),
    *("push red cube to green mat", "push red cube to blue mat"),
]
VOCABULARY = Vocabulary.learn(TEXTS * 2, [str(n) for n in range(12)])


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
