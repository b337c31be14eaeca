import itertools

import pytest

from guardian_ros.judges.instructions import Instructions, wording

DIFFERENT = [
    ("turn to y=+90", "turn to y=-90", "turn to y=90", "turn to y=9.0", "turn to y=.90"),
    ("move y-90", "move y+90", "move y 90"),
    ("move -x", "move +x", "move x", "move x-", "move x+"),
    ("lift 1.5 cm", "lift 15 cm", "lift 1 5 cm", "lift - 1.5 cm"),
    ("press to <5 N", "press to >5 N"),
    ("put it in Tray A", "put it in tray", "put it in tray B"),
    ("move tray A left", "move tray left"),
    ("move it from a to b", "move it from to b"),
    ("empty bin_a now", "empty bin now"),
]
SAME = [
    ("put it in Tray A.", "Put it in tray a", "PUT IT IN TRAY A", "place it into the tray-A"),
    ("grasp a cup", "Grab the cup!", "GRASP A CUP", "- grasp cup", "please grasp a cup"),
    ("A cup goes in slot-2.", "the cup goes in slot 2"),
    ("turn by -90", "turn by \u221290", "turn by \u201390"),
    ("pick-and-place the x-ray", "pick and place x ray"),
    ("move tray A to slot 1, then stop", "move tray a to slot 1 then stop"),
]


@pytest.mark.parametrize("texts", DIFFERENT, ids=lambda texts: texts[0])
def test_signs_decimal_points_and_names_tell_tasks_apart(texts):
    for taught, asked in itertools.permutations(texts, 2):
        assert Instructions({"key": taught}, {}).find(asked) is None


@pytest.mark.parametrize("texts", SAME, ids=lambda texts: texts[0])
def test_case_articles_and_hyphens_do_not(texts):
    assert len(set(map(wording, texts))) == 1


def test_aliases_may_hold_them():
    tasks = {"left": "turn Tray A to y=-90", "right": "turn Tray A to y=+90"}
    taught = Instructions(tasks, {"the first tray": "tray a", "left": "y=-90"})
    taught.check_aliases()
    assert taught.find("turn the first tray to the left") == "left"
    assert taught.find("turn the first tray to y=+90") == "right"
