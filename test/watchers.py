"""A scripted judge that can watch, for injecting faults and known answers."""

from fakes import PASS, ScriptedJudge

from guardian_ros.judges.watch.base import Estimate, Tracker, Watcher

GOING, DONE = Estimate(0.5, False, False), Estimate(1.0, True, True)
STALLED = Estimate(0.5, False, False, "stalled", "Still.")


class ScriptedWatcher(Watcher, Tracker):
    """Follows by `script(moment, time_s, stop)`."""

    def __init__(self, script):
        self.script = script

    def tracker(self, begun, settings, stop, retry):
        return self

    def follow(self, moment, time_s, stop):
        return self.script(moment, time_s, stop)


def watching(follow, verdict=lambda question, stop: PASS):
    judge = ScriptedJudge(verdict)
    judge.watcher = ScriptedWatcher(follow)
    return judge
