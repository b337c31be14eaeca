import pytest
from blocks import episode
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from guardian_ros import InputError
from guardian_ros.teach.methods.trained.split import Recorded, split
from guardian_ros.teach.synthesis.subtasks import synthesize


def parts_by_id(parts):
    named = {"train": parts.train, "calibration": parts.calibration, "test": parts.test}
    return {e.id: name for name, part in named.items() for e in part}


@hypothesis_settings(max_examples=15)
@given(st.integers(0, 1000))
def test_scenes_shared_frames_and_children_stay_together(seed):
    grouped = [episode(f"g{n}", success=n % 2 == 0, extra={"group": n // 4}) for n in range(60)]
    chained = [Recorded(episode(f"c{n}"), f"{n // 3} {n}", f"{n // 3} {n + 1}") for n in range(30)]
    children = synthesize([*grouped, *(item.episode for item in chained)], 2)
    where = parts_by_id(split([*map(Recorded, grouped + children), *chained], "auto", seed))
    assert len(where) == 90 + len(children)
    assert set(where.values()) == {"train", "calibration", "test"}
    assert all(where[f"g{n}"] == where[f"g{n // 4 * 4}"] for n in range(60))
    assert all(where[f"c{n}"] == where[f"c{n // 3 * 3}"] for n in range(30))
    assert all(where[child.id] == where[child.extra["parent"]] for child in children)


def test_many_instructions_are_kept_apart_however_they_are_typed():
    texts = [f"Open the drawer {n}." for n in range(40)] + [f"open drawer {n}" for n in range(40)]
    parts = split([Recorded(episode(n, text)) for n, text in enumerate(texts)], "auto", 0)
    where = parts_by_id(parts)
    assert parts.by == "instruction"
    assert all(where[str(n)] == where[str(n + 40)] for n in range(40))


def test_one_start_frame_for_every_run_ties_nothing():
    parts = split([Recorded(episode(n), "reset", str(n)) for n in range(40)], "auto", 0)
    assert (len(parts.train), len(parts.calibration), len(parts.test)) == (28, 6, 6)


@pytest.mark.parametrize("seed", range(5))
def test_repeated_looks_and_parts_of_one_recording_stay_together(seed):
    looks = [Recorded(episode(f"l{n}"), f"start {n // 4}", f"end {n}") for n in range(80)]
    texts = [episode(f"p{n}", f"step {n}", extra={"group": f"run {n // 3}"}) for n in range(30)]
    where = parts_by_id(split([*looks, *map(Recorded, texts)], "group", seed))
    assert all(where[f"l{n}"] == where[f"l{n // 4 * 4}"] for n in range(80))
    assert all(where[f"p{n}"] == where[f"p{n // 3 * 3}"] for n in range(30))
    assert len({*where.values()}) == 3


def test_more_episodes_seldom_move_a_trained_one_into_the_test():
    before, after = (
        parts_by_id(split([Recorded(episode(n)) for n in range(size)], "auto", 0))
        for size in (300, 600)
    )
    assert not [name for name in before if (before[name], after[name]) == ("train", "test")]


def test_too_few_scenes_get_a_message():
    recorded = [Recorded(episode(n, extra={"group": n % 2})) for n in range(40)]
    with pytest.raises(InputError, match=r"2 independent sets.*Record successes in more scenes"):
        split(recorded, "auto", 0)
