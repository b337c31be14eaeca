"""Scripted parts, for injecting faults and known answers."""

import numpy as np

from guardian_ros.core.verdict import Judgement, Outcome, undecided
from guardian_ros.judges.base import Judge

PASS = Judgement(outcome=Outcome.PASS, p_success=0.9, judge="scripted")
FAIL = Judgement(outcome=Outcome.FAIL, p_success=0.1, category="no_progress", judge="scripted")
ALREADY_DONE = undecided("already_done", "It was there before.", "scripted")


def picture(seed, height=48, width=64):
    """An RGB image that differs for each seed."""
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)


def numbered(pixels, number):
    """A copy with six hexadecimal digits in a corner, too large and bold to be taken for noise."""
    digits = np.array([17 * int(digit, 16) for digit in f"{number:06x}"]).reshape(2, 3)
    pixels = pixels.copy()
    pixels[:4, :8] = digits.repeat(4, axis=0)
    return pixels


def number_of(pixels):
    return int("".join(f"{level // 17:x}" for level in pixels[0, :8:4].flat), 16)


class ScriptedJudge(Judge):
    """Answers by `script(question, stop)`, which gives a judgement or yields several."""

    name = fingerprint = "scripted"

    def __init__(self, script=lambda question, stop: PASS):
        self.script = script
        self.prepared = []
        self.asked = []

    def prepare(self, question, stop):
        self.prepared.append(question)

    def judge(self, question, stop):
        self.asked.append(question)
        answer = self.script(question, stop)
        yield from [answer] if isinstance(answer, Judgement) else answer
