"""The verifier's rules on a clock that the test moves, with the test playing the judge."""

from concurrent.futures import Future
from dataclasses import replace

import numpy as np
from fakes import ScriptedJudge

from guardian_ros.core.request import Request
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.sensing.stamps import NS, Encoded, Moment
from guardian_ros.verifier.events import Concluded, Events
from guardian_ros.verifier.verifier import Verifier


def at_once(work):
    future = Future()
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
    return future


class Rig:
    """Cameras show `scene` under a little noise. Times are in seconds."""

    def __init__(self, cameras=None, ahead=False, checked=False, judge=None, **settings):
        cameras = (
            replace(c, check_quality=checked)
            for c in ([Camera("front")] if cameras is None else cameras)
        )
        self.settings = Settings(
            cameras=tuple(cameras), judge_ahead="always" if ahead else "never", **settings
        )
        self.published = []
        self.events = Events()
        self.events.listen(Concluded, lambda event: self.published.append(event.report))
        self.verifier = Verifier(self.settings, at_once, judge or ScriptedJudge(), self.events)
        self.ros, self.steady = 100 * NS, 0.0
        self.scene = np.full((48, 64, 3), 100, np.uint8)
        self.silent = set()
        self._random = np.random.default_rng(0)
        self.run(0.3)

    @property
    def now(self):
        return Moment(self.ros, self.steady)

    @property
    def verdicts(self):
        return [report.verdict for report in self.published]

    def do(self, method, *args):
        self.verifier.catch_up(self.now)
        result = getattr(self.verifier, method)(*args, self.now)
        self.verifier.tick(self.now)
        return result

    def frame(self, camera="front", stamp=None, image=None):
        noise = self._random.integers(0, 3, self.scene.shape, np.uint8)
        image = image or Encoded.of(self.scene + noise)
        self.verifier.catch_up(self.now)
        self.verifier.cameras[camera].add(image, self.ros if stamp is None else stamp, self.now)
        self.verifier.tick(self.now)

    def run(self, seconds, paused=False):
        """Let time pass, with a frame from each camera that is not silent every 0.1 s."""
        for _ in range(round(seconds * 10)):
            self.ros += 0 if paused else NS // 10
            self.steady += 0.1
            for camera in self.verifier.cameras.keys() - self.silent:
                self.frame(camera)
            self.do("tick")

    def start(self, name="a", subtask="grasp the cup", stamp=0, **about):
        self.do("started", Request(name, subtask, **about), stamp)
        self.run(0.1)

    def ask(self, name="a", timeout_s=0.0):
        """The list that the verdicts of this request go into, partial ones first."""
        replies = Replies()
        replies.waiter = self.do("verify", name, timeout_s, replies.add)
        return replies

    def take(self):
        """Start the next job that is a question, after any that only prepare."""
        while (job := self.verifier.jobs.take()) and job.prepare:
            self.verifier.jobs.finish()
        return job

    def say(self, judgement, done=True):
        job = self.verifier.jobs.running or self.take()
        job.latest = judgement
        self.do("tick")
        if done:
            self.verifier.jobs.finish()
            self.do("tick")
        return job

    def attempt(self, judgement, name="a", **about):
        self.start(name, **about)
        replies = self.ask(name)
        self.run(0.1)
        self.say(judgement)
        return replies.final


class Replies(list):
    def add(self, report):
        self.append(report.verdict)

    @property
    def final(self):
        (verdict,) = [verdict for verdict in self if verdict.complete]
        assert verdict is self[-1]
        return verdict
