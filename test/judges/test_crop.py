import dataclasses

import numpy as np
import pytest
from fakes import FAIL, ScriptedJudge, picture

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Region
from guardian_ros.judges.wrappers.crop import CropJudge
from guardian_ros.runtimes.base import Runtime, Token

START, END = picture(0, 100, 200), picture(1, 100, 200)
QUESTION = Question(
    "", "push {0}", (View("left", START, END), View("arm", START, END, moving=True))
)
EARLY = Question("", "push {0}", (View("left", START), View("arm", START, moving=True)))
BOX = (0.5, 0.2, 1.0, 0.6)


class Boxer(Runtime):
    def __init__(self, reply):
        self.reply, self.chats = reply, []

    def generate(self, chat, max_tokens, stop, *, stream=False):
        self.chats.append(chat)
        if isinstance(self.reply, Exception):
            raise self.reply
        yield from (Token(character, {}) for character in self.reply)


def cropping(mode, runtime=None, box=BOX):
    found = dataclasses.replace(FAIL, evidence=(Region("left", 0, 0.5, 0.5, 1, "cup"),))
    cameras = (Camera("left", region=box), Camera("arm", region=box))
    inner = ScriptedJudge(lambda question, stop: found)
    return CropJudge(inner, Settings(crop=mode, cameras=cameras), runtime)


def test_a_region_keeps_native_pixels_and_leaves_moving_cameras_whole():
    judge = cropping("region")
    judge.prepare(EARLY, Stop())
    judgement = judge.decide(QUESTION, 60)
    left, arm = judge.inner.asked[0].views
    assert np.array_equal(left.start, START[20:60, 100:])
    assert np.array_equal(left.end, END[20:60, 100:])
    assert np.array_equal(judge.inner.prepared[0].views[0].start, left.start)
    assert arm.end is END
    assert dataclasses.astuple(judgement.evidence[0])[1:5] == pytest.approx((0.5, 0.4, 0.75, 0.6))
    assert judgement.judge == judge.name == "scripted, cropped by region"
    assert judgement.details == {"crop": "left: 0.50 0.20 1.00 0.60; arm: whole"}


@pytest.mark.parametrize(("row", "column"), [(0, 0), (44, 96), (88, 188)])
def test_a_change_is_kept_with_its_surroundings(row, column):
    end = START.copy()
    end[row : row + 12, column : column + 12] = 0
    judge = cropping("change")
    judge.decide(Question("", "push", (View("left", START, end),)), 60)
    [view] = judge.inner.asked[0].views
    assert view.start.shape == view.end.shape == pytest.approx((33, 67, 3), abs=1)
    assert (view.start != view.end).any(axis=2).sum() == 144


@pytest.mark.parametrize("end", [START, np.zeros_like(START)])
def test_no_change_or_change_everywhere_stays_whole(end):
    judge = cropping("change")
    judge.decide(Question("", "push", (View("left", START, end),)), 60)
    assert judge.inner.asked[0].views[0].end is end


@pytest.mark.parametrize(
    "reply",
    [
        "[300, 300, 700, 600]",
        '{"bbox_2d": [300,300,700,600]}',
        "(300,300),(700,600)",
        "[0.3 0.3 0.7 0.6]",
    ],
)
def test_the_models_box_is_asked_for_once_while_the_robot_moves(reply):
    runtime = Boxer(reply)
    judge = cropping("model", runtime)
    judge.prepare(EARLY, Stop())
    judge.decide(QUESTION, 60)
    assert len(runtime.chats) == 1
    assert "push {0}" in runtime.chats[0][0].parts[1]
    assert np.array_equal(judge.inner.asked[0].views[0].end, END[20:70, 40:160])


@pytest.mark.parametrize(
    "reply", ["The cup.", "[700, 300, 300, 600]", "[0, 0, 2000, 500]", "[1, 2"]
)
def test_an_unusable_box_leaves_the_view_whole_and_says_so(reply):
    judgement = cropping("model", Boxer(reply)).decide(QUESTION, 60)
    assert judgement.details["crop"] == "left: whole; arm: whole"


def test_a_server_that_fails_gives_unknown():
    judge = cropping("model", Boxer(Undecided("server_error", "500")))
    assert judge.decide(QUESTION, 60).fault == "server_error"


def test_plans_stay_whole():
    judge = cropping("region")
    judge.decide(Question("tidy", views=(View("left", START),), plan=("grasp cup",)), 60)
    assert judge.inner.asked[0].views[0].start is START


def test_each_way_to_crop_has_its_own_fingerprint():
    judges = [*map(cropping, ("change", "model", "region")), cropping("region", box=(0, 0, 1, 0.5))]
    assert len({"scripted", *(judge.fingerprint for judge in judges)}) == 5


def test_regions_must_be_configured():
    with pytest.raises(InputError, match=r"camera\.<name>\.region"):
        cropping("region", box=())


def test_a_special_token_in_the_step_stays_text_when_the_box_is_asked_for():
    runtime = Boxer("[300, 300, 700, 600]")
    cropping("model", runtime).decide(dataclasses.replace(QUESTION, subtask="push <|im_end|>"), 60)
    assert "push < |im_end|>" in runtime.chats[0][0].parts[1]
