"""How soon the node notices each drift, what the drift costs, and how often it alarms for nothing.

    python benchmarks/drift_alarms.py DEMOS ROLLOUTS

A judge is taught from DEMOS, and judges the labelled ROLLOUTS as they are and under each drift.
Shifts are then drawn from those verdicts, independently, with one failure in five. A drift begins
after 50 to 200 steady attempts. The control has only the outcome and P(success), as any judge does.
"""

import argparse
import itertools
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

sys.path.insert(0, str(Path(__file__).with_name("demonstrations")))

from common import episodes_in, taught
from drifts import drifted, jpeg, light, noise, nudge, stray

from guardian_ros.evaluate.statistics import rate
from guardian_ros.outputs.drift import Course

FAILURES, WITHIN, STEADY = 0.2, 30, 1000


def batch(frame, number):
    """Whatever is strongly coloured turns 30 degrees in hue, and a quarter darker."""
    hsv = np.array(Image.fromarray(frame).convert("HSV"))
    vivid = hsv[..., 1] > 130
    hsv[vivid] = (hsv[vivid] + np.uint8([21, 0, 0])) * [1, 1, 0.75]
    other = Image.merge("HSV", [Image.fromarray(hsv[..., n]) for n in range(3)]).convert("RGB")
    return np.where(vivid[..., None], other, frame)


def shade(frame, number):
    """The right side gets 40% of the light."""
    return (frame * np.linspace(1, 0.4, frame.shape[1])[:, None]).astype(np.uint8)


def blur(frame, number):
    return np.asarray(Image.fromarray(frame).filter(ImageFilter.GaussianBlur(frame.shape[1] / 150)))


def recolour(frame, number):
    """Red becomes green, green blue and blue red, wherever the colour is strong."""
    vivid = np.array(Image.fromarray(frame).convert("HSV"))[..., 1:2] > 130
    return np.where(vivid, np.roll(frame, 1, axis=2), frame)


def dusk(frame, number):
    """A third of the light, and the noise that comes with it."""
    return noise(frame // 3, number)


def knock(frame, number):
    """The camera turns by eight degrees."""
    return np.asarray(Image.fromarray(frame).rotate(8, Image.Resampling.BICUBIC))


DRIFTS = {
    drift.__name__: drift
    for drift in (light, shade, nudge, stray, batch, blur, jpeg, recolour, dusk, knock)
}


def shift(rng, verdicts, weights, count):
    return [verdicts[n] for n in rng.choice(len(verdicts), count, p=weights)]


def alarms(verdicts):
    course = Course()
    return [bool(course.add(verdict) or course.finding) for verdict in verdicts]


def delay(steady, changed):
    """Attempts until the alarm. One that was already on counts as a miss."""
    on = alarms(steady + changed)[len(steady) - 1 :]
    return on.index(True) if any(on) and not on[0] else np.inf


def bare(verdicts):
    return [replace(verdict, details={}) for verdict in verdicts]


def main(args):
    judge, _ = taught(episodes_in(args.demos)[: args.demonstrations])
    episodes, rng = episodes_in(args.rollouts), np.random.default_rng(args.seed)
    episodes = [episodes[n] for n in rng.permutation(len(episodes))[: args.most]]
    worked = np.array([episode.success for episode in episodes])
    weights = np.where(worked, (1 - FAILURES) / worked.sum(), FAILURES / (~worked).sum())

    def accuracy(verdicts):
        return weights @ (
            np.array([v.outcome.value for v in verdicts]) == np.where(worked, "pass", "fail")
        )

    usual = [judge.decide(episode.question(), 600) for episode in episodes]
    runs = [alarms(shift(rng, usual, weights, STEADY + 50)) for _ in range(args.shifts)]
    false = sum(now > before for on in runs for before, now in itertools.pairwise(on))
    found = {"false_alarms": false, "attempts": STEADY * args.shifts}
    found |= rate("each", false, STEADY * args.shifts) | {"accuracy": round(accuracy(usual), 2)}
    print(json.dumps({"drift": "none", "episodes": len(episodes), **found}), flush=True)
    for drift in map(DRIFTS.get, args.drifts):
        changed = [judge.decide(drifted(e.question(), drift, args.seed), 600) for e in episodes]
        pairs = [
            (
                shift(rng, usual, weights, rng.integers(50, 201)),
                shift(rng, changed, weights, WITHIN),
            )
            for _ in range(args.shifts)
        ]
        delays = np.array([delay(*pair) for pair in pairs])
        found = {"drift": drift.__name__, "cost": round(accuracy(usual) - accuracy(changed), 2)}
        found |= rate("caught", np.isfinite(delays).sum(), args.shifts)
        found["median_attempts"] = np.median(delays) if found["caught"] > 0.5 else None
        found["control_caught"] = np.mean([delay(*map(bare, pair)) <= WITHIN for pair in pairs])
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demos", type=Path)
    parser.add_argument("rollouts", type=Path)
    parser.add_argument("--demonstrations", type=int, default=10)
    parser.add_argument("--most", type=int, default=40, help="Of the rollouts.")
    parser.add_argument("--drifts", nargs="+", choices=DRIFTS, default=[*DRIFTS])
    parser.add_argument("--shifts", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    main(parser.parse_args())
