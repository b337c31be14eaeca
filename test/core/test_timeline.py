import dataclasses

import numpy as np
import pytest
from footage import shade, write_video

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Frame, Signal, Stream, Timeline, View
from guardian_ros.episodes import Episode
from guardian_ros.episodes.video import VideoFrames


def timeline(*levels, name="front"):
    frames = [Frame.of(n / 2, np.full((8, 8, 3), v, np.uint8)) for n, v in enumerate(levels)]
    return Timeline((View(name, frames=frames),))


def shown(found):
    return [(frame.time_s, shade(frame.read())) for frame in found.views[0].frames]


def test_cutting_reversing_and_freezing():
    whole = timeline(0, 40, 80, 120)
    assert shown(whole.cut(0.6, 1.2)) == [(0.5, 40), (1.0, 80)]
    assert shown(whole.reversed()) == [(0, 120), (0.5, 80), (1.0, 40), (1.5, 0)]
    assert [level for _, level in shown(whole.frozen())] == [0] * 4
    assert (shown(whole.at_start()), whole.at_start().views[0].end) == ([(0, 0)], None)
    assert shown(whole.judged()) == [(0, 0), (1, 120)]
    assert shown(whole.ending_as(timeline(200, 240))) == [(0, 0), (0.5, 240)]
    assert whole.ending_as(timeline(200, 240, name="other")).same_as(whole.frozen())


def test_noise_changes_the_digest_but_is_the_same_scene():
    first, noisy = timeline(0, 40, 80), timeline(0, 42, 80)
    assert first.digest() == timeline(0, 40, 80).digest() != noisy.digest()
    others = (noisy, timeline(0, 90, 80), timeline(0, 40), timeline(0, 40, 80, name="b"))
    assert [first.same_as(other) for other in others] == [True, False, False, False]


def test_a_part_of_a_video_is_a_timeline_too(tmp_path):
    path = write_video(tmp_path / "a.mp4", range(0, 241, 20))
    part = Timeline((View("front", frames=VideoFrames(path, 0.3, 0.6)),))
    times, levels = zip(*shown(part), strict=True)
    assert (times, levels) == (pytest.approx([0, 0.1, 0.2, 0.3]), (60, 80, 100, 120))
    assert [level for _, level in shown(part.cut(0.1, 0.2).reversed())] == [100, 80]


@pytest.mark.parametrize("holder", [Question, Episode])
def test_a_new_kind_of_evidence_cannot_be_left_out(holder):
    kinds = {field.name for field in dataclasses.fields(Timeline)}
    assert kinds <= {field.name for field in dataclasses.fields(holder)}
    with pytest.raises(TypeError, match="content"):
        type("Sound", (Stream,), {})()


def test_signals_are_cut_reversed_frozen_and_digested_with_the_frames():
    def felt(*values):
        return Timeline(timeline(0, 40, 80).views, (Signal.of("force", [0, 0.5, 1], values),))

    def values(found):
        return found.signals[0].read().values.ravel().tolist()

    whole = felt(1, 2, 5)
    assert values(whole.cut(0.6, 1)) == [2, 5]
    assert (values(whole.reversed()), values(whole.frozen())) == ([5, 2, 1], [1, 1, 1])
    assert (values(whole.at_start()), values(whole.judged())) == ([1], [1, 2, 5])
    assert values(whole.ending_as(felt(10, 10, 17))) == [1, 1, 8]
    assert whole.digest() != felt(1, 3, 5).digest()
    assert (whole.same_as(felt(1, 2, 5)), whole.same_as(felt(1, 3, 5))) == (True, False)
