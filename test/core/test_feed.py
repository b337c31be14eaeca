import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from guardian_ros import InputError, Progress
from guardian_ros.core.feed import MAX_BACKLOG, Feed

DROPPED, DONE = Progress(warning="dropped"), Progress(done=True)


def fed(*news):
    feed = Feed(Progress(attempt_id="a"))
    for progress in news:
        feed.put(progress)
    return feed


def test_a_passing_warning_is_remembered_until_it_is_waived():
    feed = fed(DROPPED, *[Progress(share=0.5)] * 10 * MAX_BACKLOG)
    assert (feed.wait(600), feed.latest.share, len(feed._backlog)) == (DROPPED, 0.5, MAX_BACKLOG)
    feed.stop_on = "done"
    assert (feed.should_stop, feed.wait(0).share) == (False, 0.5)
    feed.put(DONE)
    assert feed.wait(600) is DONE


def test_only_a_final_fault_ends_a_wait():
    feed = fed(Progress(fault="stale_camera"))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(feed.wait, 600)
        assert (feed.wait(0.05).fault, waiting.done()) == ("stale_camera", False)
        feed.put(Progress(fault="no_judge"))
        assert waiting.result(60).fault == "no_judge"


def test_silence_and_a_lost_source_are_named():
    silent, lost = fed().wait(0), Feed(Progress(), lambda: "Gone.").wait(600)
    assert (silent.attempt_id, silent.fault, "No progress" in silent.reasoning) == (
        "a",
        "timeout",
        True,
    )
    assert (lost.fault, lost.reasoning) == ("unavailable", "Gone.")


def test_a_slow_callback_that_raises_skips_the_oldest_but_no_cause():
    heard, free = queue.Queue(), threading.Event()

    def hear(progress):
        heard.put(progress)
        free.wait(60)
        if progress.warning:
            raise RuntimeError("a bug")

    feed, rest = fed(Progress(share=0.0)), [Progress(elapsed_s=n) for n in range(2 * MAX_BACKLOG)]
    feed.listen(hear)
    assert heard.get(timeout=60).share == 0
    for progress in (DROPPED, *rest):
        feed.put(progress)
    feed.close()
    free.set()
    assert [heard.get(timeout=60) for _ in range(MAX_BACKLOG + 1)] == [DROPPED, *rest[MAX_BACKLOG:]]


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="Did you mean 'stalled'"):
        fed().stop_on = ["stall"]
    for timeout_s in (-1, float("nan"), float("inf")):
        with pytest.raises(InputError, match="timeout_s"):
            fed().wait(timeout_s)
