import pytest
from fakes import number_of, numbered, picture

from benchmarks.soak import soak
from guardian_ros.core.pixels import unchanged
from guardian_ros.episodes import read_folder


@pytest.mark.parametrize("later", [1, 16, 38, 256, 4096, 2**20])
def test_a_scene_that_comes_round_again_cannot_be_taken_for_its_earlier_picture(later):
    first, second = numbered(picture(0), 663), numbered(picture(0), 663 + later)
    assert not unchanged(first, second)
    assert (number_of(first), number_of(second)) == (663, 663 + later)


def leaks(spells):
    """A leak shows in every calm spell, and what a trouble left behind shows only in some."""
    limits = {"bytes_per_attempt": 2000, "objects_per_attempt": 2}
    return any(all(spell[key] > limit for spell in spells) for key, limit in limits.items())


def test_two_rounds_of_every_trouble_break_no_promise(tmp_path):
    result = soak(attempts=0, rounds=2, folder=tmp_path)
    assert result["violations"] == []
    assert {"pass", "fail", "stale_camera", "frozen_camera", "timeout"} <= {*result["verdicts"]}
    assert {"stale_signal", "bad_signal"} <= {*result["verdicts"]}
    assert {"done", "stale_camera"} <= {*result["progress"]}
    assert result["thread_growth"] <= 0
    assert result["memory_growth_mb"] < 30
    assert not leaks(result["rounds"])
    assert leaks([result["with_a_leak"]])
    recorded = list(read_folder(tmp_path / "recording"))
    assert len(recorded) > 1000
    assert {episode.success for episode in recorded} == {None}
