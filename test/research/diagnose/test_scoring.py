import pytest

from guardian_ros.research.diagnose.baseline import read_events
from guardian_ros.research.diagnose.diagnosis import Event, Span
from guardian_ros.research.diagnose.scoring import ClipResult, gain, match, score
from guardian_ros.research.diagnose.taxonomy import Taxonomy

TAXONOMY = Taxonomy.load()


def event(start_s, end_s, name="failed_grasp"):
    return Event.of(TAXONOMY.types[name], Span(start_s, end_s), name, "taught")


def test_matching_is_one_to_one_and_best_overall():
    true, found = [event(0, 4), event(2, 6)], [event(0.5, 5), event(0, 2), event(9, 10)]
    assert match(true, found) == [(true[0], found[1]), (true[1], found[0])]


def test_a_match_needs_the_time_and_the_meaning():
    assert match([event(0, 4)], [event(3.5, 8), event(0, 4, "blur")]) == []


def test_figures_by_hand():
    results = [
        ClipResult([event(0, 4)], [event(0, 2), event(5, 6, "blur")], True),
        ClipResult([event(0, 4)], [event(0, 4, "wrong_object")], True),
        ClipResult([], [], True),
        ClipResult([], [], False),
    ]
    found = score(results)
    assert (found["f1"], found["any_type_f1"]) == pytest.approx((2 / 5, 4 / 5))
    assert (found["temporal_iou"], found["clean_accuracy"]) == (0.5, 0.5)
    assert found["dimensions"]["task_progress"]["f1"] == pytest.approx(2 / 3, abs=1e-3)
    assert found["sources"]["taught"] == {"found": 3, "matched": 1}
    silent = [ClipResult(result.true, [], True) for result in results]
    assert gain(results, silent)["f1_gain"] == pytest.approx(2 / 5)


def test_the_single_prompts_reply_is_read_generously():
    reply = "It misses.\n- **Failed grasp** | 1.5 s | 3 | It slips.\nnonsense | 1 | 2 | x"
    (found,) = read_events(reply, TAXONOMY)
    assert (found.type, found.span, found.description) == ("failed_grasp", (1.5, 3), "It slips.")
    assert read_events("I looked. No events.", TAXONOMY) == []
    assert read_events("A robot arm.", TAXONOMY) is None
