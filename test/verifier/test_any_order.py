"""Whatever happens, and in whatever order, a PASS rests on its attempt's own start and end.

Each picture shows the number of the scene that was really in front of the camera, so the check
does not rely on the verifier's own stamps.
"""

from dataclasses import dataclass, field
from functools import partial

from fakes import PASS, number_of, numbered
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from rig import Rig

from guardian_ros.core.request import Request
from guardian_ros.core.verdict import undecided
from guardian_ros.sensing.selection import RESEND_S
from guardian_ros.sensing.stamps import MAX_AHEAD_S, NS, Encoded
from guardian_ros.verifier.events import Concluded, StateChanged
from guardian_ros.verifier.states import NEXT, State

AGE_S, LIFE_S, TIMEOUT_S = 0.5, 8.0, 3.0
SLACK_S = MAX_AHEAD_S + 0.11  # What a clock may be out by, and one frame.
NAMES = st.sampled_from("ab")
LAGS = st.sampled_from([0.0, 0.0, 0.2, 2.0, 11.0, 60.0])


class World(Rig):
    """The camera has our clock, or with `offset_s` its own. Its frames come `lag_s` late."""

    def __init__(self, offset_s, ahead):
        self.offset_s, self.lag_s, self.still = offset_s, 0.0, False
        self.changes = [-float("inf")]  # When each scene came.
        super().__init__(
            ahead=ahead, max_frame_age_s=AGE_S, max_attempt_s=LIFE_S, timeout_s=TIMEOUT_S
        )

    def scenes(self, first_s, last_s):
        first, last = (sum(time <= s for time in self.changes) - 1 for s in (first_s, last_s))
        return range(first, last + 1)

    def frame(self, camera):
        if not self.still:
            self.changes.append(self.steady)
        (scene,) = self.scenes(*[self.steady - self.lag_s] * 2)
        grain = self._random.integers(0, 3, self.scene.shape, self.scene.dtype)
        clock = round((self.offset_s + self.steady) * NS) if self.offset_s else self.ros
        image = Encoded.of(numbered(self.scene + grain, scene))
        super().frame(camera, clock - round(self.lag_s * NS), image)


@dataclass
class Try:
    """When the planner began it, when the robot could move, and each time that it was ended."""

    began: float
    moved: float
    slack: float = 0.0
    ends: list = field(default_factory=list)
    overtaken: bool = False


class AnyOrder(RuleBasedStateMachine):
    passes = 0

    @initialize(offset_s=st.sampled_from([0, 0, 500, 10**6]), ahead=st.booleans())
    def power_on(self, offset_s, ahead):
        self.world = World(offset_s, ahead)
        self.world.ros += 10_000 * NS
        self.world.run(0.5)
        self.tries, self.states, self.asked, self.faults = {}, {}, [], []
        self.world.events.listen(Concluded, partial(self.checking, self.concluded))
        self.world.events.listen(StateChanged, partial(self.checking, self.changed))

    def checking(self, check, event):
        try:
            check(event)
        except AssertionError as error:  # The verifier would only log it.
            self.faults.append(error)

    def changed(self, event):
        name = event.request.attempt_id
        before = self.states.get(name, State.CLOSED)
        assert event.state in (NEXT[before] or {State.STARTING})
        self.states[name] = event.state

    def concluded(self, event):
        if not event.report.verdict.passed:
            return
        AnyOrder.passes += 1
        own, (view,) = self.tries[event.report.verdict.attempt_id], event.report.timeline.views
        earliest = own.began - own.slack - AGE_S - SLACK_S
        assert number_of(view.start) in self.world.scenes(earliest, own.moved)
        assert own.ends[0] - own.began <= LIFE_S + own.slack + SLACK_S
        late_s = AGE_S + TIMEOUT_S / 2 + SLACK_S
        ends = [self.world.scenes(end - SLACK_S, end + late_s) for end in own.ends]
        assert any(number_of(view.end) in scenes for scenes in ends)

    def note_start(self, name, new):
        for other in self.tries.values():
            other.overtaken = bool(other.ends)
        self.tries[name] = new
        for since, asked, replies in self.asked:  # A request may overtake its attempt's start.
            if asked == name and not replies and self.world.steady - since < 1:
                self.note_end(name)

    def note_end(self, name):
        own = self.tries.get(name)
        if own and not own.overtaken:
            own.ends.append(self.world.steady)

    @rule(name=NAMES)
    def begin(self, name):
        new, receipts = Try(self.world.steady, float("inf")), []
        self.world.do("begin", Request(name, "grasp"), receipts.append)
        self.note_start(name, new)
        while not receipts:
            self.world.run(0.1)
        new.moved = self.world.steady

    @rule(name=NAMES)
    def started(self, name):
        self.world.do("started", Request(name, "grasp"), 0)
        old, now = self.tries.get(name), self.world.steady
        if self.states[name] is State.RUNNING and old and now - old.began < 2 * RESEND_S + AGE_S:
            old.began, old.moved, old.slack = now, now + SLACK_S, RESEND_S  # It may be a repeat.
        else:
            self.note_start(name, Try(now, now + SLACK_S, RESEND_S))

    @rule(name=NAMES)
    def finished(self, name):
        self.note_end(name)
        self.world.do("finished", name, 0)

    @rule(name=NAMES, timeout_s=st.sampled_from([0.0, 0.3]), answer=st.booleans())
    def verify(self, name, timeout_s, answer):
        self.note_end(name)
        self.asked.append((self.world.steady, name, self.world.ask(name, timeout_s)))
        self.world.run(0.2)
        if answer:
            self.answer(PASS)

    @rule(judgement=st.sampled_from([PASS, PASS, undecided("unsure", "")]))
    def answer(self, judgement):
        if self.world.verifier.jobs.running or self.world.take():
            self.world.say(judgement)

    @rule(name=NAMES, lag_s=LAGS, restarted=st.booleans())
    def whole_attempt(self, name, lag_s, restarted):
        self.begin(name)
        if restarted:
            self.wait(3.0, False)
            self.started(name)
        self.fall_behind(lag_s)
        self.verify(name, 0.0, True)

    @rule(name=NAMES)
    def abort(self, name):
        self.world.do("aborted", name)

    @rule()
    def deactivate(self):
        self.world.do("interrupt", "inactive", "")

    @rule(seconds=st.sampled_from([0.1, 0.6, 1.5, 4.0, 9.0]), still=st.booleans())
    def wait(self, seconds, still):
        self.world.still = still
        self.world.run(seconds)

    @rule(lag_s=LAGS)
    def fall_behind(self, lag_s):
        self.world.lag_s = lag_s
        self.world.run(0.5)

    @rule(silent=st.booleans())
    def unplug(self, silent):
        self.world.silent = {"front"} if silent else set()

    @rule(seconds=st.sampled_from([-30, -1, 1, 30]))
    def jump(self, seconds):
        self.world.ros += seconds * NS
        self.world.do("tick")

    def teardown(self):
        if hasattr(self, "world"):
            self.world.run(TIMEOUT_S + 0.1)
            assert self.faults == []
            assert all(replies.final is not None for *_, replies in self.asked)


def test_a_pass_rests_on_its_own_start_and_end():
    AnyOrder.TestCase.settings = settings(max_examples=200, stateful_step_count=40)
    AnyOrder.TestCase().runTest()
    assert AnyOrder.passes > 100
