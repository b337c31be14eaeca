"""`~/progress` from a real node, through the client and the executor."""

from ros_rig import PATIENCE_S, until  # isort: skip

import queue

import pytest
import table
from rosgraph_msgs.msg import Clock
from watchers import DONE, GOING, STALLED, watching

from guardian_ros import Progress, Settings
from guardian_ros.judges.load import load_judge
from guardian_ros.ros import feeds
from guardian_ros.ros.client import Client
from guardian_ros.ros.executor import connect
from guardian_ros.ros.messages import to_image, to_progress_message, to_time

STEP_NS = 200_000_000


class DrawnRobot:
    """Moves on a frame once the last was looked at, on a clock of its own that the node follows.

    So it keeps pace with any machine, and a slow look is not taken for a stall.
    """

    def __init__(self, robot, run):
        self.frames, self.index, self.origin = run.views[0].frames, 0, 10**12
        self.now = self.origin
        self._clock = robot.node.create_publisher(Clock, "/clock", 1)
        robot.camera("top", self._shoot, reliability="reliable")

    def advance(self, progress):
        if progress.elapsed_s > (self.index - 0.5) * 0.2 and not progress.calls_for_stop:
            self.index += 1

    def _shoot(self, count, _):
        index = self.index
        self.now = max(self.now + 1000, self.origin + index * STEP_NS)
        self._clock.publish(Clock(clock=to_time(self.now)))
        return to_image(self.frames[min(index, len(self.frames) - 1)].read(), self.now)


@pytest.mark.parametrize(
    ("fault", "warning", "outcome"), [("", "", "pass"), ("stall", "stalled", "fail")]
)
def test_a_taught_judge_stops_a_drawn_run(robot, watching_judge, fault, warning, outcome):
    drawn, heard = DrawnRobot(robot, table.run(20, fault)), []
    judge = load_judge(Settings(judge=str(watching_judge), runtime="cpu", threads=1))
    camera = {"top__reliability": "reliable", "top__detect_frozen": False}
    robot.verifier(judge, ["top"], use_sim_time=True, **camera)
    attempt = until(lambda: robot.client.begin(table.PUT, episode_id="e"))
    robot.client.watch(attempt, on_progress=heard.append)
    stop = robot.client.watch(attempt, on_progress=drawn.advance).wait(3 * PATIENCE_S)
    assert (stop.done, stop.warning, stop.fault) == (not fault, warning, "")
    assert (stop.attempt_id, stop.episode_id, stop.subtask) == (attempt.attempt_id, "e", table.PUT)
    frame = round(stop.elapsed_s * 5)  # The attempt began a few microseconds after the first.
    assert frame >= round(5 * (table.FAULT_S + 0.4 if fault else table.DONE_S))
    assert robot.client.verify(attempt).outcome == outcome
    until(lambda: stop in heard)
    assert any(0.2 < (progress.share or 0) < 0.6 for progress in heard)


def test_a_warning_that_came_and_went_before_the_wait_is_not_lost(robot):
    looks, course = [], iter([STALLED])
    robot.camera()
    robot.verifier(watching(lambda *_: looks.append(1) or next(course, GOING)), watch_hz=20)
    with Client(namespace=robot.namespace, connect_s=PATIENCE_S) as fresh:
        attempt = fresh.begin("grasp", attempt_id="a")
        until(lambda: len(looks) > 4)
        assert fresh.watch(attempt).wait(PATIENCE_S).warning == "stalled"
        again = fresh.watch(fresh.begin("grasp", attempt_id="a"))
        for feed in (again, robot.client.watch("a")):
            until(lambda feed=feed: feed.latest.share)
            assert not feed.should_stop
    assert again.wait(600).fault == "unavailable"


def test_a_callback_may_ask_for_the_verdict(robot):
    robot.camera()
    robot.verifier(watching(lambda *_: DONE))
    attempt, verdicts = robot.client.begin("grasp"), queue.Queue()
    feed = robot.client.watch(
        attempt, on_progress=lambda p: p.done and verdicts.put(robot.client.verify(attempt))
    )
    assert verdicts.get(timeout=PATIENCE_S).passed
    assert feed.closed


def test_no_wait_hangs_on_what_cannot_be_watched(robot):
    robot.camera()
    robot.verifier()
    guardian = robot.client
    found = guardian.watch(guardian.begin("grasp")).wait(600)
    assert (found.fault, "guardian teach" in found.reasoning) == ("no_judge", True)
    assert guardian.watch(guardian.begin(" ")).wait(600).fault == "bad_request"
    orphan = guardian.watch("begun elsewhere")
    robot.spinners.pop().close()
    assert orphan.wait(600).fault == "unavailable"


def test_memory_is_bounded_and_an_open_attempt_outlasts_ended_ones(robot):
    kept = feeds.Feeds(robot.node, "progress")
    first = kept.open(Progress(attempt_id="first"), str)
    for name in map(str, range(2 * feeds.MAX_FEEDS)):
        kept.open(Progress(attempt_id=name), str)
        kept.end(name)
        kept._take(to_progress_message(Progress(attempt_id=f"another's {name}"), 0))
    assert (len(kept._feeds), first.closed) == (feeds.MAX_FEEDS, False)


def test_the_executor_stops_a_skill_and_then_verifies(robot):
    robot.camera()
    robot.verifier(watching(lambda *_: DONE))
    with connect(
        lambda *_: ["wipe the table"],
        lambda step, stop: stop.wait(PATIENCE_S),
        namespace=robot.namespace,
        stop_early=True,
    ) as executor:
        result = executor.run("clean up")
    assert (result.completed, [stop.done for stop in result.stops]) == (True, [True])
