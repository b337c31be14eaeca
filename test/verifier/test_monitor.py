"""When a running attempt is looked at. The judge is scripted: it always looks done."""

import functools

from fakes import FAIL, PASS, ScriptedJudge
from rig import Rig
from watchers import DONE, ScriptedWatcher

from guardian_ros.core.errors import Undecided
from guardian_ros.sensing.stamps import Encoded
from guardian_ros.verifier.events import Progressed


class Watched(Rig):
    def __init__(self, watches=True, **settings):
        self.progress, judge = [], ScriptedJudge()
        judge.watcher = ScriptedWatcher(lambda *_: DONE) if watches else None
        super().__init__(judge=judge, **settings)
        self.events.listen(Progressed, lambda event: self.progress.append(event.progress))

    def work(self, seconds, each_s=0.0):
        """Run, with a judge that takes `each_s` for a look."""
        end = self.steady + seconds
        while self.steady < end - 0.01:
            if job := self.take():
                self.run(each_s)
                job.work(job.stop)
                self.verifier.jobs.finish()
                self.do("tick")
            self.run(0.1)


def test_it_looks_at_the_chosen_rate_and_names_the_attempt():
    rig = Watched()
    rig.start(episode_id="run")
    rig.work(4)
    first, *_, last = rig.progress
    assert (first.done, last.done, last.attempt_id, last.episode_id) == (False, True, "a", "run")
    assert 19 <= len(rig.progress) <= 21
    assert 4.9 < last.rate_hz < 5.1


def test_a_slow_machine_skips_frames_and_says_its_rate():
    rig = Watched()
    rig.start()
    rig.work(6, each_s=0.9)
    assert 0.9 < rig.progress[-1].rate_hz < 1.2
    assert len(rig.verifier.jobs) <= 1


def test_a_verdict_stops_a_look_and_nothing_follows_it():
    rig = Watched()
    rig.start()
    rig.run(0.2)
    look = rig.take()
    replies = rig.ask()
    assert look.stop.is_set()
    look.work(look.stop)
    rig.verifier.jobs.finish()
    rig.run(0.1)
    rig.say(PASS)
    assert (replies.final.passed, rig.progress) == (True, [])


def test_a_dead_camera_suspends_it_and_done_must_hold_afresh():
    rig = Watched()
    rig.start()
    rig.work(1)
    rig.silent.add("front")
    rig.work(0.4)
    rig.progress.clear()
    rig.work(2)
    assert {(p.fault, p.done, p.share) for p in rig.progress} == {("stale_camera", False, None)}
    rig.silent.clear()
    rig.progress.clear()
    rig.work(1)
    assert [p.done for p in rig.progress if not p.fault][:2] == [False, True]


def test_a_frozen_driver_never_makes_it_done():
    rig = Watched()
    rig.start()
    frozen = Encoded.of(rig.scene)
    rig.frame = functools.partial(rig.frame, image=frozen)
    rig.work(4)
    assert {p.done for p in rig.progress} == {False}


def test_a_look_that_outlasts_its_camera_is_not_done():
    rig = Watched()
    rig.start()
    rig.work(1)
    rig.run(0.2)
    rig.silent.add("front")
    rig.progress.clear()
    rig.work(0.1, each_s=2)
    assert {(p.fault, p.done) for p in rig.progress} == {("stale_camera", False)}


def test_a_retry_that_starts_on_a_broken_frame_suspends_it():
    def decode():
        raise Undecided("bad_image", "It is cut short.")

    rig = Watched()
    rig.attempt(FAIL, episode_id="run")
    rig.frame(image=Encoded(rig.scene, decode))
    rig.start("b", episode_id="run")
    rig.work(1)
    assert {(p.attempt_id, p.fault) for p in rig.progress} == {("b", "bad_image")}


def test_only_the_newest_attempt_is_watched_and_the_older_is_told():
    rig = Watched()
    rig.start("old")
    rig.start("new")
    rig.work(1)
    assert [p.fault for p in rig.progress if p.attempt_id == "old"] == ["busy"]
    assert rig.progress[-1].done


def test_a_judge_that_cannot_watch_says_so_once_an_attempt():
    rig = Watched(watches=False)
    rig.start()
    rig.work(2)
    [told] = rig.progress
    assert (told.fault, "guardian teach" in told.reasoning) == ("no_judge", True)


def test_a_rate_of_zero_watches_nothing():
    rig = Watched(watch_hz=0)
    rig.start()
    rig.work(2)
    assert [(p.fault, "watch_hz" in p.reasoning) for p in rig.progress] == [("no_judge", True)]
