"""`verifier_node` with a scripted judge. Its `model` parameter names the script."""

import sys
import time
from collections import deque

from fakes import FAIL, PASS, ScriptedJudge

from guardian_ros.core.errors import SetupError
from guardian_ros.ros.node.main import main


def by_brightness(question, stop):
    """Passes when every end frame is brighter than its start frame."""
    views = question.views
    return PASS if all(v.end is None or v.end.mean() > v.start.mean() for v in views) else FAIL


def hang(question, stop):
    print("judging", file=sys.stderr, flush=True)
    time.sleep(3600)


def load(settings):
    print("loading", file=sys.stderr, flush=True)
    if settings.model == "missing":
        raise SetupError("There is no model 'missing'.")
    time.sleep({"slow": 2, "endless": 3600}.get(settings.model, 0))
    judge = ScriptedJudge(hang if settings.model == "hang" else by_brightness)
    judge.asked = judge.prepared = deque(maxlen=0)  # Kept questions would look like a leak.
    return judge


if __name__ == "__main__":
    main(load)
