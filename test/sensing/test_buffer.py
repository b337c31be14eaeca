import numpy as np
import pytest
from fakes import picture
from hypothesis import given
from hypothesis import strategies as st

from guardian_ros.core.settings import Camera
from guardian_ros.sensing.buffer import MAX_BYTES, CameraBuffer
from guardian_ros.sensing.stamps import NS, Encoded, Moment

T = 20_000 * NS


def fed(stamps, **camera):
    """A feed given one frame every 0.1 s from T, stamped by `stamps(now)` in turn."""
    feed = CameraBuffer(Camera("front", **camera))
    for index, stamp in enumerate(stamps):
        now = Moment(T + index * NS // 10, index / 10)
        feed.add(Encoded.of(picture(index)), stamp(now.ros), now)
    return feed, now


@pytest.mark.parametrize(
    ("stamp", "words"),
    [
        (lambda now: 0, "zero"),
        (lambda now: now - 3 * 3600 * NS, "10800 s old"),
        (lambda now: now + 37 * NS, "37.0 s ahead"),
        (lambda now: T, "constant"),
    ],
)
def test_bad_stamps_give_way_to_receipt_time_until_they_mend(stamp, words):
    feed, now = fed([stamp] * 5)
    assert (feed.newest.stamp, feed.stamps.distrust) == (now.ros, words)
    feed, now = fed([stamp] * 5 + [lambda now: now - 7] * 3)
    assert (feed.newest.stamp, feed.stamps.distrust) == (now.ros - 7, "")


def test_a_frame_that_differs_in_one_byte_is_no_repeat():
    first, second = picture(0), picture(0).copy()
    assert Encoded.of(first).is_same(Encoded.of(second))
    second[0, 0, 1] ^= 1
    assert not Encoded.of(first).is_same(Encoded.of(second))


def test_one_late_frame_keeps_its_time_and_clears_nothing():
    feed, now = fed([int] * 5 + [lambda now: now - 60 * NS])
    assert (feed.newest.stamp, feed.stamps.distrust) == (now.ros - NS // 10, "")
    assert feed.at_or_before(Moment(T, 0)).stamp == T


def test_one_frame_from_the_future_cannot_pass_for_a_later_one():
    feed, now = fed([int] * 5 + [lambda now: now + 5 * NS])
    assert feed.at_or_after(Moment(now.ros + 1, 9)) is None


@pytest.mark.parametrize(("detect", "newest"), [(True, 0), (False, 4)])
def test_a_repeated_frame_is_not_a_new_one(detect, newest):
    feed = CameraBuffer(Camera("front", detect_frozen=detect))
    for index in range(5):
        feed.add(Encoded.of(picture(0)), T + index, now := Moment(T + index, index))
    assert feed.newest.stamp == T + newest
    assert (feed.fault(now, "now", 1).fault == "frozen_camera") == detect


@pytest.mark.parametrize(
    ("cameras", "size", "kept"),
    [(1, MAX_BYTES // 10, 10), (4, MAX_BYTES // 10, 5), (1, MAX_BYTES, 2)],
)
def test_the_buffer_is_bounded_in_bytes(cameras, size, kept):
    feed = CameraBuffer(Camera("front", detect_frozen=False), cameras)
    image = Encoded(np.broadcast_to(np.uint8(0), size), None)
    for index in range(30):
        feed.add(image, T + index, Moment(T + index, index))
    assert feed.bytes == kept * size


@given(st.lists(st.integers(0, 50), min_size=1, max_size=20, unique=True), st.integers(0, 50))
def test_selection_does_not_depend_on_the_order_of_arrival(offsets, at):
    feed, _ = fed([lambda now, offset=offset: T - offset for offset in offsets])
    moment = Moment(T - at, 0)
    before, after = feed.at_or_before(moment), feed.at_or_after(moment)
    assert (before and T - before.stamp) == min((o for o in offsets if o >= at), default=None)
    assert (after and T - after.stamp) == max((o for o in offsets if o <= at), default=None)


@pytest.mark.parametrize("stamp", [0, T - 3600 * NS, T + 37 * NS])
def test_an_event_with_a_bad_stamp_happened_on_receipt(stamp):
    assert Moment(T, 5.0).stamped(stamp) == Moment(T, 5.0)
    assert Moment(T, 5.0).stamped(T - NS) == Moment(T - NS, 4.0)
