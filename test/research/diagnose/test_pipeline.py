"""The stages, with a scripted model where an answer has to be known."""

import re

import pytest
from damage import cover, film, scene, spoilt
from fakes import FAIL, PASS, ScriptedJudge

from guardian_ros.core.errors import Undecided
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import undecided
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.examiner import Examiner
from guardian_ros.research.diagnose.pipeline import Case
from guardian_ros.research.diagnose.segments import segment
from guardian_ros.research.diagnose.taxonomy import Taxonomy
from guardian_ros.runtimes.base import Runtime, Token

FRAMES = [scene(0, 2 * n) for n in range(40)]
DROPPED = ("drops or misplaces", "is dropped", "Yes", "all three")


class Model(Runtime):
    """`reply(question, choices by letter)` gives a text, or each letter's probability."""

    model = engine = fingerprint = "scripted"

    def __init__(self, reply):
        self.reply, self.asked = reply, []

    def generate(self, chat, max_tokens, stop, *, stream=False):
        text = chat[0].parts[-1]
        self.asked.append(text)
        answer = self.reply(text, dict(re.findall(r"^([A-Z])\. (.*)", text, re.MULTILINE)))
        odds = answer if isinstance(answer, dict) else {}
        yield Token(max(odds, key=odds.get) if odds else answer, odds, ends=True)


def choosing(*phrases):
    def reply(text, choices):
        liked = (letter for letter, c in choices.items() if any(p in c for p in phrases))
        return next(liked, "A") if choices else "The block falls."

    return reply


@pytest.fixture
def diagnose(tmp_path):
    def run(reply, frames=FRAMES, script=lambda *_: PASS, text="push the block", **more):
        judge = ScriptedJudge(script)
        judge.runtime = run.model = Model(reply) if reply else None
        videos = {"front": film(tmp_path / "a.mp4", frames)}
        clip = Clip.of_videos(videos, text, (), Settings(), **more)
        found = Case(clip, Taxonomy.load()).diagnose(Examiner(judge, Settings()))
        assert found.questions <= found.budget
        return found

    return run


def test_a_clean_clip_gets_an_empty_list_and_three_dimensions(diagnose):
    found = diagnose(choosing("Nothing"))
    assert (found.clean, found.events, found.scene) == (True, (), {"block": True})
    assert found.dimensions == ("task_progress", "instruction_consistency", "visual_quality")


def test_an_event_seen_in_two_windows_is_merged(diagnose):
    (event,) = diagnose(choosing(*DROPPED)).events
    assert (event.type, event.severity, event.source) == ("failed_placement", 4, "model")
    assert (event.start_s, event.end_s, event.description) == (0.4, 3.6, "The block falls.")
    assert [frame.time_s for frame in event.evidence] == [0.4, 1.2, 2.8, 3.6]


def test_the_bounds_are_refined(diagnose):
    (event,) = diagnose(choosing(*DROPPED[:3], "2 and 3"), FRAMES[:18]).events
    assert event.span == (0.9, 1.5)


def test_only_a_generated_clip_can_break_physics(diagnose):
    reply = choosing("physics", "hangs in the air", "Yes")
    assert diagnose(reply).clean
    assert [e.type for e in diagnose(reply, generated=True).events] == ["object_floating"]


def test_the_critic_rejects_what_a_model_says_for_the_letters_sake(diagnose):
    found = diagnose(lambda text, choices: "B")
    assert (found.clean, len(found.rejected)) == (True, 2)


def test_a_window_goes_to_at_most_three_specialists(diagnose):
    def reply(text, choices):
        return dict.fromkeys("BCDEF", 0.2) if "Which is true" in text else "A"

    diagnose(reply, FRAMES[:18], generated=True)
    assert sum("Which of these" in text for text in diagnose.model.asked) == 3


@pytest.mark.parametrize("unreadable", ["Which is true", "Which of these", "Someone claims"])
def test_an_unreadable_answer_is_not_examined_and_never_clean(diagnose, unreadable):
    found = diagnose(lambda t, c: "A robot arm" if unreadable in t else choosing(*DROPPED)(t, c))
    assert (found.events, found.clean) == ((), False)
    assert found.not_examined[0].what == "task_progress"


def test_a_model_that_is_down_is_asked_three_times(diagnose):
    def down(text, choices):
        raise Undecided("server_error", "It is down.")

    found = diagnose(down, FRAMES * 3)
    assert len(diagnose.model.asked) == 3
    assert {gap.reason for gap in found.not_examined} == {"It is down."}


def test_a_step_that_is_not_judged_is_not_examined(diagnose):
    found = diagnose(choosing("Nothing"), script=lambda *_: undecided("unsure", "Unsure."))
    assert not found.clean


def test_a_failed_step_that_no_specialist_can_name_is_not_clean(diagnose):
    found = diagnose(choosing("Nothing", "None of"), script=lambda *_: FAIL)
    assert (found.events, found.clean) == ((), False)


def test_a_covered_lens_is_not_shown_to_the_model(diagnose):
    found = diagnose(choosing(*DROPPED), list(spoilt(FRAMES, cover, 25, 40)))
    assert [(e.type, e.end_s) for e in found.events] == [("failed_placement", 2), ("occlusion", 4)]
    assert found.not_examined


def test_questions_grow_in_step_with_the_length(diagnose):
    short, long = (diagnose(choosing(*DROPPED), FRAMES * n).questions for n in (1, 10))
    assert (short, long) == (2 + 2 * 6, 2 + 20 * 6)


def test_steps_meet_where_the_scene_rests(tmp_path):
    places = [*range(0, 40, 4), *[40] * 6, *range(44, 124, 4), *[124] * 6, *range(128, 148, 4)]
    video = film(tmp_path / "a.mp4", (scene(0, place) for place in places))
    clip = Clip.of_videos({"front": video}, "push it, then lift it and then turn", (), Settings())
    assert [step.phrase for step in clip.steps] == ["push it", "lift it", "turn"]
    first, second, third = segment(Case(clip, Taxonomy.load()).surveys, 3)
    assert 1.0 <= first.end_s == second.start_s <= 1.5
    assert 3.6 <= second.end_s == third.start_s <= 4.1


def test_more_steps_than_frames_still_gives_a_report(diagnose):
    found = diagnose(None, FRAMES[:2], text="push, then pull, then push, then pull")
    assert len(found.steps) == 4


def test_a_judge_with_a_caveat_cannot_call_a_clip_clean(diagnose, monkeypatch):
    monkeypatch.setattr(ScriptedJudge, "caveat", "It failed its gate.")
    found = diagnose(choosing("Nothing"))
    assert not found.clean
    assert "It failed its gate." in found.not_examined[0].reason
