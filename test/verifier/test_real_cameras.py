"""What real cameras do: clocks that are off, exposure that takes time, and video codecs."""

import functools
import itertools

import av
import numpy as np
import pytest
from damage import cover, scene
from fakes import PASS
from rig import Rig

from guardian_ros.core.request import Request
from guardian_ros.sensing import buffer
from guardian_ros.sensing.stamps import NS, Encoded

BEFORE, AFTER = scene(0) // 2 + 60, scene(0, 30) // 2 + 60


class Filmed(Rig):
    """The camera shows `film(self)`, and its stamps are `offset_s` from the truth."""

    def __init__(self, film=lambda rig: None, offset_s=0.0, **settings):
        self.film, self.offset_s = lambda rig: None, offset_s
        super().__init__(checked=True, **settings)
        self.film, self.scene = film, BEFORE

    def frame(self, camera):
        pixels = self.film(self)
        image = None if pixels is None else Encoded.of(pixels)
        super().frame(camera, self.ros + round(self.offset_s * NS), image)

    def begin(self, name="a"):
        receipts = []
        self.do("begin", Request(name, "grasp"), receipts.append)
        while not receipts:
            self.run(0.1)
        return receipts[0]

    def verdict(self, name="a", timeout_s=0.0):
        """The verdict of a judge that passes everything. `seen` is what it was shown."""
        replies = self.ask(name, timeout_s)
        while not replies:
            self.run(0.1)
            if self.take():
                (self.seen,) = self.say(PASS).question.views
        return replies.final


def shows(pixels, truth):
    return np.abs(pixels.astype(int) - truth).max() <= 3


def lit(gain):
    """A film whose brightness is `gain(second)`."""
    grain = np.random.default_rng(0)
    return lambda rig: (
        rig.scene * gain(rig.steady) + grain.integers(0, 3, rig.scene.shape)
    ).astype(np.uint8)


@pytest.mark.parametrize("offset_s", [-3600, -0.9, -0.5, -0.1, 0.2, 0.9, 37])
def test_whatever_the_offset_the_start_is_before_the_answer_and_the_end_after_the_end(offset_s):
    rig = Filmed(offset_s=offset_s)
    rig.run(2)
    assert rig.begin()
    rig.scene = scene(1) // 2
    rig.run(0.4)
    rig.scene, rig.ros = AFTER, rig.ros + 1
    assert rig.verdict().passed
    assert (shows(rig.seen.start, BEFORE), shows(rig.seen.end, AFTER)) == (True, True)


@pytest.mark.parametrize(
    "gain",
    [lambda s: 0.12 if s < 0.9 else 1, lambda s: min(1, 0.1 + 0.9 * (s - 0.3))],
    ids=["step", "ramp"],
)
def test_begin_waits_until_the_exposure_has_settled(gain):
    rig = Filmed(lit(gain))
    rig.verifier.cameras["front"].clear()
    rig.run(0.1)
    assert rig.begin()
    rig.scene = AFTER
    rig.run(1)
    assert rig.verdict().passed
    assert shows(rig.seen.start, BEFORE)


def test_a_steady_camera_is_not_waited_for_and_one_that_stays_dark_is_refused():
    rig = Filmed()
    rig.run(1)
    asked = rig.steady
    assert rig.begin()
    assert rig.steady - asked < 0.15
    rig.film = lit(lambda _: 0.1)
    rig.run(0.1)
    receipt = rig.begin("b")
    assert (receipt.fault, "nearly black" in receipt.message) == ("unusable_frame", True)
    assert rig.published == []


@pytest.mark.parametrize(
    "spoilt", [(BEFORE * 0.42).astype(np.uint8), cover(BEFORE, np.random.default_rng(0)) - 3]
)
def test_a_start_unlike_the_last_is_waited_out_but_not_for_ever(spoilt):
    rig = Filmed()
    rig.run(1)
    assert rig.begin("first")
    rig.scene = spoilt
    rig.run(1)
    asked = rig.steady
    assert rig.begin()
    assert 2 <= rig.steady - asked < 2.5


@pytest.mark.parametrize(
    ("dark", "advice"), [("start", "abort"), ("start end", "abort"), ("end", "look_again")]
)
def test_look_again_is_advised_only_where_looking_can_help(dark, advice):
    rig = Filmed()
    rig.scene = BEFORE // 10 if "start" in dark else BEFORE
    rig.run(0.5)
    rig.start()
    rig.scene = AFTER // 10 if "end" in dark else AFTER
    rig.run(0.5)
    verdict = rig.verdict()
    assert (verdict.fault, verdict.advice, verdict.retries_used) == ("unusable_frame", advice, 0)
    rig.scene = AFTER
    rig.run(0.5)
    assert rig.verdict().passed == (advice == "look_again")


def test_a_start_that_was_missed_is_not_looked_for_once_the_camera_is_back():
    rig = Filmed()
    rig.silent = {"front"}
    rig.run(2)
    rig.start()
    rig.silent = set()
    rig.run(2)
    verdict = rig.verdict()
    assert (verdict.fault, verdict.advice) == ("stale_camera", "abort")


@functools.cache
def decoded(preset):
    """A still scene under sensor noise, through H.264 at CRF 30 with a key frame every 8 s."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = 160, 120, "yuv420p", 10
    encoder.options = {"crf": "30", "g": "80", "tune": "zerolatency", "preset": preset}
    grain, frames = np.random.default_rng(0), []
    for n in range(400):
        noisy = BEFORE + grain.integers(0, 3, BEFORE.shape, np.uint8)
        frame = av.VideoFrame.from_ndarray(noisy, format="rgb24")
        frame.pts = n
        for packet in encoder.encode(frame):
            frames += [picture.to_ndarray(format="rgb24") for picture in decoder.decode(packet)]
    return frames


def through_h264(preset):
    frames = itertools.cycle(decoded(preset))
    rig = Filmed(lambda _: next(frames))
    rig.run(2)
    return rig


@pytest.mark.parametrize("preset", ["ultrafast", "veryfast"])
def test_a_decoded_video_of_a_still_scene_is_no_frozen_camera(preset, monkeypatch):
    monkeypatch.setattr(buffer, "MAX_BYTES", 8 * BEFORE.nbytes)  # As few as if they were large.
    runs = itertools.groupby(decoded(preset), key=np.ndarray.tobytes)
    assert max(len(list(run)) for _, run in runs) > 15  # Longer than max_frame_age_s.
    rig = through_h264(preset)
    for name in "0123456789":
        assert rig.begin(name)
        rig.run(1.3)
        assert rig.verdict(name).passed


@pytest.mark.parametrize("timeout_s", [3.0, 30.0])
def test_its_driver_is_still_caught_when_it_dies(timeout_s):
    rig = through_h264("veryfast")
    rig.run(10)
    assert rig.begin()
    rig.film = lambda _: AFTER
    rig.run(0.5)
    assert rig.verdict(timeout_s=timeout_s).fault == "frozen_camera"
    rig.run(buffer.MAX_REPEAT_S)
    assert rig.begin("b").fault == "frozen_camera"


def test_a_sensor_that_repeats_a_frame_is_caught_at_once():
    rig = Filmed()
    rig.run(1)
    assert rig.begin()
    rig.film = lambda _: AFTER
    rig.run(0.5)
    asked = rig.steady
    assert (rig.verdict().fault, rig.steady - asked < 1.5) == ("frozen_camera", True)
