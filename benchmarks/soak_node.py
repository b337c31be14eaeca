"""The node that `soak.py` drives. On SIGUSR1 it writes its heap's size to the file in `argv[1]`."""

import ctypes
import gc
import json
import signal
import sys
import time
from collections import deque
from dataclasses import replace
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

import psutil
from fakes import FAIL, PASS, ScriptedJudge, number_of
from watchers import DONE, ScriptedWatcher

from guardian_ros.judges.base import Wrapper
from guardian_ros.judges.load import load_judge
from guardian_ros.ros.node.main import main

LEAKED_OBJECTS, OBJECT_BYTES = 4, 1000
# A store that is still filling looks like a leak, so these are made to fill in the first seconds.
SMALL_STORES = {
    "guardian_ros.verifier.registry.MAX_KEPT": 64,
    "guardian_ros.core.recovery.MAX_COUNTS": 16,
    "guardian_ros.ros.node.labelling._RECENT": 64,
    "guardian_ros.outputs.drift.MOST_USUAL": 30,
}
leaked = []


class Witness(Wrapper):
    """Names the pictures and samples that it was shown, and misbehaves as the task says."""

    def __init__(self, inner, timeout_s):
        super().__init__(inner)
        self.reads_signals = True
        self._delays = {"hang": timeout_s + 1, "dawdle": 0.5}

    def judge(self, question, stop):
        time.sleep(self._delays.get(question.task, 0))
        if question.task == "leak":
            leaked.extend(bytes(OBJECT_BYTES) for _ in range(LEAKED_OBJECTS))
        ticks = [[number_of(view.start), number_of(view.end)] for view in question.views]
        ticks += [s.read().values[[0, -1], 0].astype(int).tolist() for s in question.signals]
        for found in self.inner.judge(replace(question, signals=()), stop):
            yield replace(found, details={**found.details, "ticks": str(ticks)})


def load(settings):
    if settings.judge:
        return Witness(load_judge(settings), settings.timeout_s)
    judge = ScriptedJudge(lambda question, stop: FAIL if question.task == "fail" else PASS)
    judge.asked = judge.prepared = deque(maxlen=0)
    judge.watcher = ScriptedWatcher(lambda *_: DONE)
    return Witness(judge, settings.timeout_s)


class Mallinfo(ctypes.Structure):
    """glibc's `struct mallinfo2`, of which only two fields are read."""

    _fields_ = (
        ("_first", ctypes.c_size_t * 4),
        ("hblkhd", ctypes.c_size_t),
        ("_middle", ctypes.c_size_t * 2),
        ("uordblks", ctypes.c_size_t),
        ("_last", ctypes.c_size_t * 2),
    )


def weigh(*_):
    """Python's small objects, the bytes held from `malloc`, and all that is resident and in use."""
    gc.collect()
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)  # How much free memory it keeps depends on how busy the machine was.
    mallinfo = libc.mallinfo2
    mallinfo.restype = Mallinfo
    heap = mallinfo()
    weight = {"objects": sys.getallocatedblocks(), "bytes": heap.uordblks + heap.hblkhd}
    weight["resident"] = psutil.Process().memory_info().rss
    (partial := Path(f"{sys.argv[1]}.partial")).write_text(json.dumps(weight))
    partial.rename(sys.argv[1])


if __name__ == "__main__":
    for name, size in SMALL_STORES.items():
        mock.patch(name, size).start()
    signal.signal(signal.SIGUSR1, weigh)
    main(load)
