"""`verifier_node` with a scripted judge. Its `model` parameter names the script."""

import sys
import time
from collections import deque
from dataclasses import replace

from fakes import FAIL, PASS, ScriptedJudge, number_of
from watchers import DONE, ScriptedWatcher

from guardian_ros.core.errors import SetupError
from guardian_ros.ros.node.main import main


def by_brightness(question, stop):
    """Passes when every end frame is brighter than its start frame."""
    views = question.views
    return PASS if all(v.end is None or v.end.mean() > v.start.mean() for v in views) else FAIL


def hang(question, stop):
    print("judging", file=sys.stderr, flush=True)
    time.sleep(3600)


def soak(question, stop):
    """Does as the subtask says, heedless of `stop`, and names the pictures that it was shown."""
    time.sleep({"hang": 3.0, "dawdle": 0.5}.get(question.subtask, 0))
    ticks = [[number_of(view.start), number_of(view.end)] for view in question.views]
    ticks += [s.read().values[[0, -1], 0].astype(int).tolist() for s in question.signals]
    return replace(FAIL if question.subtask == "fail" else PASS, details={"ticks": str(ticks)})


def load(settings):
    print("loading", file=sys.stderr, flush=True)
    if settings.model == "missing":
        raise SetupError("There is no model 'missing'.")
    time.sleep({"slow": 2, "endless": 3600}.get(settings.model, 0))
    judge = ScriptedJudge({"hang": hang, "soak": soak}.get(settings.model, by_brightness))
    judge.asked = judge.prepared = deque(maxlen=0)  # Kept questions would look like a leak.
    judge.watcher = ScriptedWatcher(lambda *_: DONE) if settings.model == "soak" else None
    return judge


if __name__ == "__main__":
    main(load)
