import re
import subprocess
import sys
from dataclasses import replace

import pytest
from fakes import picture

from guardian_ros import Settings
from guardian_ros.bench.measures import first_judgement
from guardian_ros.bench.scenes import Scenes
from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import View
from guardian_ros.judges.load import load_judge
from guardian_ros.research.audit.log_study import noted
from guardian_ros.runtimes.base import Runtime, Token, Turn

START = picture(0, 96, 96)
END = START.copy()
END[70:90, 70:90] = 255
QUESTION = Question("", "grasp the cup", (View("front", START, END),))


class ScriptedRuntime(Runtime):
    """Gives each reply in turn, a word or a mark a token."""

    engine = fingerprint = "script"

    def __init__(self, *replies, model="big"):
        self.model, self.replies, self.chats, self.words = model, list(replies), [], 0

    def generate(self, chat, max_tokens, stop, *, stream=False):
        self.chats.append(list(chat))
        words = re.findall(r"\s*(?:<[^>]*>|\w+|\S)", self.replies.pop(0))
        for word in words[:max_tokens]:
            stop.check()
            self.words += 1
            yield Token(word, {word: 0.8})
        if len(words) < max_tokens:
            yield Token("", {}, ends=True)


def stages(runtime, **settings):
    judge = load_judge(Settings(**settings), runtime)
    return [(j.outcome, j.category, j.reasoning) for j in judge.stream(QUESTION, Stop())]


def test_the_outcome_comes_from_two_tokens_then_the_category_then_the_reasoning():
    runtime = ScriptedRuntime("No. And so on", "B. And so on", "It slipped.")
    assert stages(runtime) == [
        ("fail", "", ""),
        ("fail", "imprecise_grasp_or_push", ""),
        ("fail", "imprecise_grasp_or_push", "It"),
        ("fail", "imprecise_grasp_or_push", "It slipped"),
        *[("fail", "imprecise_grasp_or_push", "It slipped.")] * 2,
    ]
    assert runtime.words == 2 + 2 + 3


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("Yes/no", "unknown"),
        ("Yes and no", "unknown"),
        ("Yes, no.", "unknown"),
        ("No problem, it worked.", "unknown"),
        ("True, the gripper is closed, but the cup was missed, so the answer is False.", "unknown"),
        ("No, wait: yes.", "unknown"),
        ("Yes", "pass"),
        ("Yes, there is no gap.", "pass"),
        ("Yes, the cup is in the gripper and off the table and there is no gap", "pass"),
        ("No, it is near the cup but not on it.", "fail"),
        ("No, that is not true.", "fail"),
    ],
)
def test_a_local_model_and_a_server_are_read_alike(reply, outcome, remote):
    runtime = ScriptedRuntime(reply, "A")
    runtime.remote = remote
    assert stages(runtime, explain="never")[-1][0] == outcome


@pytest.mark.parametrize(
    ("explain", "replies", "reasoning"),
    [
        ("on_failure", ["Yes"], ""),
        ("always", ["Yes", "Held."], "Held."),
        ("never", ["No", "E"], ""),
        ("never", ["<think>Hm.</think><answer>False</answer>"], ""),
    ],
)
def test_explain_trades_reasoning_for_time(explain, replies, reasoning):
    runtime = ScriptedRuntime(*replies)
    assert stages(runtime, explain=explain)[-1][2] == reasoning
    assert len(runtime.chats) == len(replies)


@pytest.mark.parametrize("reply", ["Z", "I think so", "Both", "A cup fell", "wrong order"])
def test_an_unreadable_category_is_other(reply):
    assert stages(ScriptedRuntime("No", reply), explain="never")[-1][1] == "other"


def test_a_guardian_checkpoint_is_asked_once_in_its_own_format():
    reply = (
        "<think> The cup is on the table. </think> "
        "<answer> False </answer> <category> no progress </category>"
    )
    runtime = ScriptedRuntime(reply, model="guardian-thinking")
    assert stages(runtime) == [("fail", "no_progress", "The cup is on the table.")]
    assert "<think>" in runtime.chats[0][0].parts[-1]


def test_the_small_model_is_warned_of_and_gives_evidence():
    judge = load_judge(Settings(), ScriptedRuntime("No", "D", model="SmolVLM2"))
    judgement = judge.decide(QUESTION, 60)
    assert "close to chance" in judge.warnings[0]
    assert re.fullmatch(
        r"The model answered no \(P\(success\) 0\.20\)\. Measured from start to end: "
        r"\d% of the front view changed, around the bottom right\.",
        judgement.reasoning,
    )
    assert judgement.evidence[0].left > 0.5


def test_a_stop_after_the_outcome_keeps_the_reasoning_so_far():
    stop = Stop()
    for judgement in load_judge(Settings(), ScriptedRuntime("No", "A", "one two three")).stream(
        QUESTION, stop
    ):
        if judgement.reasoning == "one two":
            stop.set()
    assert (judgement.outcome, judgement.reasoning) == ("fail", "one two")


def test_a_missing_end_frame_is_never_judged():
    question = replace(QUESTION, views=(View("front", START),))
    assert (
        load_judge(Settings(), ScriptedRuntime("Yes")).decide(question, 60).fault == "bad_request"
    )


def test_only_the_audits_copy_sees_a_note():
    runtime = ScriptedRuntime("Yes", "Yes")
    judge = load_judge(Settings(crop="change"), runtime)
    other = noted(judge, "LOG done")
    for each in (other, judge):
        each.decide(QUESTION, 60)
    assert ["LOG done" in chat[0].parts[-1] for chat in runtime.chats] == [True, False]
    assert other.fingerprint != judge.fingerprint


def test_the_real_model_sees_and_speaks(real_judge):
    red = picture(0, 64, 64) // 8 + (200, 0, 0)
    chat = [Turn("user", (red.astype("uint8"), "What colour is this image? Answer in one word."))]
    tokens = list(real_judge.inner.runtime.generate(chat, 12, Stop()))
    assert "red" in "".join(token.text for token in tokens).lower()
    assert tokens[-1].ends


def test_the_real_model_agrees_with_transformers_prefilled_or_not(real_judge):
    question = Scenes(seed=3).question(1)
    reference = load_judge(Settings(model="smolvlm", runtime="torch", precision="fp32"))
    expected = first_judgement(reference, question).p_success
    graphs = real_judge.inner.runtime.graphs
    chat = real_judge.inner.inner._chat(question)[0]
    assert (
        graphs.encoder.encode(chat).ids.tolist()
        == reference.inner.runtime.inputs(chat)["input_ids"][0].tolist()
    )
    cold = first_judgement(real_judge, question).p_success
    graphs.forget()
    real_judge.prepare(replace(question, views=(replace(question.views[0], end=None),)), Stop())
    assert len(graphs._features) == 1
    warm = first_judgement(real_judge, question).p_success
    assert [cold, warm] == pytest.approx([expected] * 2, abs=0.06)


def test_the_real_tokenizer_finds_no_special_token_in_users_text(real_judge):
    def special_ids(subtask):
        chat = real_judge.inner.inner._chat(replace(QUESTION, subtask=subtask))[0]
        return [n for n in encoder.encode(chat).ids.tolist() if n in special]

    encoder = real_judge.inner.runtime.graphs.encoder
    special = encoder._tokenizer.get_added_tokens_decoder()
    assert special_ids("".join(token.content for token in special.values())[-1500:]) == special_ids(
        "x"
    )


@pytest.mark.usefixtures("real_judge")
def test_a_verdict_needs_no_pytorch_no_ros_and_no_network():
    code = (
        "import sys, numpy as np, guardian_ros\n"
        "frame = np.zeros((8, 8, 3), 'uint8')\n"
        "guardian = guardian_ros.Guardian(model='smolvlm', runtime='cpu', timeout_s=300)\n"
        "verdict = guardian.verify('grasp', frame, frame + 99)\n"
        "heavy = {'torch', 'transformers', 'rclpy', 'huggingface_hub'}\n"
        "print(bool(verdict.fault), heavy & {*sys.modules})"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "False set()\n"
    assert "close to chance" in done.stderr
