"""Faults of the picture, in videos."""

import tracemalloc

import pytest
from damage import BY_TYPE, darken, defocus, film, scene, shake, spoilt, static

from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.episodes.video import VideoFrames
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.diagnosis import Span
from guardian_ros.research.diagnose.pipeline import Case
from guardian_ros.research.diagnose.taxonomy import Taxonomy

FRAMES = [scene(0, n) for n in range(40)]
TAXONOMY = Taxonomy.load()


def diagnose(path, view="front", **settings):
    clip = Clip.of_videos({view: path}, "push the block", (), Settings(**settings))
    return Case(clip, TAXONOMY).diagnose(None)


@pytest.mark.parametrize(
    ("kind", "damage"),
    [*((kind, each[0]) for kind, each in BY_TYPE.items()), ("camera_instability", shake)],
)
def test_a_fault_is_named_and_timed(tmp_path, kind, damage):
    (event,) = diagnose(film(tmp_path / "a.mp4", spoilt(FRAMES, damage, 10, 25))).events
    assert (event.dimension, event.type, event.source) == ("visual_quality", kind, "pixels")
    assert event.span.iou(Span(1.0, 2.5)) > 0.85
    assert 1.0 <= event.evidence[0].time_s < 2.5


def test_a_sound_video_is_clean(tmp_path):
    assert diagnose(film(tmp_path / "a.mp4", FRAMES)).clean


def test_a_wrist_camera_may_shake(tmp_path):
    assert diagnose(film(tmp_path / "a.mp4", spoilt(FRAMES, shake, 10, 25)), "wrist").clean


def test_what_could_not_be_measured_is_not_clean(tmp_path):
    slow = diagnose(film(tmp_path / "slow.mp4", FRAMES[:5], rate=1))
    assert [gap.what for gap in slow.not_examined] == ["camera_instability"]
    cameras = (Camera("front", check_quality=False),)
    assert not diagnose(film(tmp_path / "a.mp4", FRAMES), cameras=cameras).clean


@pytest.mark.parametrize("share", [0, 0.5])
def test_an_empty_or_cut_video_is_an_error(tmp_path, share):
    path = film(tmp_path / "a.mp4", FRAMES)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=r"a\.mp4"):
        diagnose(path)


def test_views_of_different_lengths_are_an_error(tmp_path):
    videos = {"a": film(tmp_path / "a.mp4", FRAMES), "b": film(tmp_path / "b.mp4", FRAMES[:9])}
    with pytest.raises(InputError, match="views of one attempt"):
        Clip.of_videos(videos, "push", (), Settings())


def test_memory_is_flat_at_ten_times_the_length(tmp_path):
    def peak(times):
        path = film(tmp_path / f"{times}.mp4", FRAMES * times)
        tracemalloc.start()
        diagnose(path)
        _, found = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return found

    peak(1)  # It only warms the imports.
    assert peak(10) < 1.2 * peak(1)


@pytest.mark.parametrize("damage", [None, defocus, darken, static])
def test_on_real_robots_clips(public_data, tmp_path, damage):
    for path in sorted((public_data / "clips").glob("*.mp4"))[::3]:
        if damage is None:
            assert diagnose(path).events == ()
            continue
        frames = [frame.read() for frame in VideoFrames(path)][:60]
        first, last = len(frames) // 3, 2 * len(frames) // 3
        (event,) = diagnose(film(tmp_path / "a.mp4", spoilt(frames, damage, first, last))).events
        assert event.span.iou(Span(first / 10, last / 10)) >= 0.8
