"""The cost of watching one long attempt: `watch_load.py JUDGE FOLDER --seconds N`.

The first episode of FOLDER is played to and fro, as cameras of 640 x 480 at 30 Hz. Then short
attempts time the verdict while watching is on, and while it is off.
"""

import argparse
import itertools
import json
import queue
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from common import episodes_in
from PIL import Image

from guardian_ros import Settings
from guardian_ros.core.request import Request
from guardian_ros.core.settings import Camera
from guardian_ros.judges.load import load_judge
from guardian_ros.sensing.stamps import Encoded
from guardian_ros.verifier.events import Progressed
from guardian_ros.verifier.threads import LiveVerifier

RATE_HZ, TICKS_A_FRAME = 30, 6


class Player:
    def __init__(self, episode, live):
        self.live, self.episode, self.ticks = live, episode, itertools.count()
        self.frames = {}
        for view in episode.views:
            own = [np.asarray(Image.fromarray(f.read()).resize((640, 480))) for f in view.frames]
            self.frames[view.name] = own + own[::-1]

    def play(self, until):
        while not until():
            tick = next(self.ticks)
            for name, frames in self.frames.items():
                pixels = frames[tick // TICKS_A_FRAME % len(frames)].copy()
                pixels[0, 0] = tick % 256  # No real camera repeats a frame.
                self.live.add_frame(name, Encoded.of(pixels))
            time.sleep(-time.monotonic() % (1 / RATE_HZ))

    def play_for(self, seconds):
        end = time.monotonic() + seconds
        self.play(lambda: time.monotonic() >= end)

    def begin(self, name):
        self.ticks, receipts = itertools.count(), queue.Queue()
        self.play_for(0.1)
        self.live.begin(Request(name, self.episode.instruction), receipts.put)
        self.play(receipts.qsize)

    def stall_s(self, name, after_s):
        self.begin(name)
        self.play_for(after_s)
        reports = queue.Queue()
        self.live.verify(name, reports.put)
        self.play(reports.qsize)
        return reports.get().verdict.latency_s


def long_attempt(player, seconds):
    me, looks, memory = psutil.Process(), itertools.count(), []
    player.live.events.listen(Progressed, lambda event: event.progress.fault or next(looks))
    player.begin("long")
    began_s = time.process_time()
    for _ in range(10):
        player.play_for(seconds / 10)
        memory.append(round(me.memory_info().rss / 1e6))
    player.live.aborted("long")
    cores = (time.process_time() - began_s) / seconds
    return {"rate_hz": round(next(looks) / seconds, 2), "cores": round(cores, 2), "MB": memory}


def main(args):
    episode = episodes_in(args.folder)[0]
    cameras = tuple(Camera(view.name, moving=view.moving) for view in episode.views)
    settings = Settings(cameras=cameras, judge=args.judge, judge_ahead="never", max_frame_age_s=10)
    judge = load_judge(settings)
    with (
        LiveVerifier(settings, judge) as watching,
        LiveVerifier(replace(settings, watch_hz=0), judge) as plain,
    ):
        players = Player(episode, watching), Player(episode, plain)
        found = long_attempt(players[0], args.seconds)
        waits = np.random.default_rng(0).uniform(1, 1.2, args.verdicts)
        stalls = [[player.stall_s(str(wait), wait) for player in players] for wait in waits]
    medians = np.median(stalls, axis=0).round(3).tolist()
    print(json.dumps(found | dict(zip(("stall_s", "stall_unwatched_s"), medians, strict=True))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=1800)
    parser.add_argument("--verdicts", type=int, default=20)
    main(parser.parse_args())
