"""A learner in place of the goal method's, so that teaching is tested with faults that we choose.

It passes an end that is nearer to a success's end than to any start or any failure's end.
"""

import dataclasses
import sys

import numpy as np

from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.judges.base import Judge
from guardian_ros.judges.manifest import LOADERS, TASKS
from guardian_ros.runtimes.arrays import load_arrays, save_arrays
from guardian_ros.teach.lesson import HeldOut, TaughtTask
from guardian_ros.teach.methods import from_examples

FILE = "pixels.safetensors"


def colour(frame):
    return frame.mean(axis=(0, 1))


def memory(demonstrations, failures):
    good = [e.views[0].end for e in demonstrations]
    bad = [e.views[0].start for e in demonstrations] + [e.views[0].end for e in failures]
    return {"good": np.array([*map(colour, good)]), "bad": np.array([*map(colour, bad)])}


def decide(learned, question):
    end = colour(question.views[0].end)
    good, bad = (np.linalg.norm(learned[kind] - end, axis=1).min() for kind in ("good", "bad"))
    outcome = Outcome.PASS if good < bad else Outcome.FAIL
    return Judgement(outcome=outcome, p_success=0.9 if good < bad else 0.1, judge="pixels")


class PixelLearner:
    """`change` may alter what it reports. `lessons` has all that it was given."""

    encoder = "none"

    def __init__(self, monkeypatch):
        self.details, self.lessons, self.change = {"version": 1}, [], lambda taught: {}
        monkeypatch.setattr(from_examples, "_learner", lambda *_: self)
        monkeypatch.setitem(LOADERS, "goal", sys.modules[__name__].__name__)

    def teach(self, lesson):
        self.lessons.append(lesson)
        good, bad, held = lesson.demonstrations, lesson.failures, []
        save_arrays(lesson.folder / FILE, memory(good, bad))
        for e in (*good, *bad):
            learned = memory(*([one for one in own if one is not e] for own in (good, bad)))
            asked = {"success" if e.success else "failure": e.question()}
            if e.success:
                asked["undone"] = e.question().with_timeline(e.timeline.frozen().judged())
            held += [HeldOut(kind, e, q, decide(learned, q)) for kind, q in asked.items()]
        taught = TaughtTask(learned_from=len(good), suspects=(), held_out=held, notes=())
        return dataclasses.replace(taught, **self.change(taught))


class PixelJudge(Judge):
    name = fingerprint = "pixels"

    def __init__(self, manifest):
        self._manifest = manifest

    def judge(self, question, stop):
        home = self._manifest.folder / TASKS / self._manifest.task_of(question.subtask)
        yield decide(load_arrays(home / FILE), question)


def load(manifest, settings):
    return PixelJudge(manifest)
