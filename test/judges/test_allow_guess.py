import json
import subprocess
import sys
from pathlib import Path

import pytest
from damage import scene
from fake_server import FakeServer, completion
from PIL import Image

from guardian_ros import Guardian, Settings
from guardian_ros.cli.main import main
from guardian_ros.core.question import Question
from guardian_ros.core.settings.file import read_parameters
from guardian_ros.core.timeline import View
from guardian_ros.outputs.overlay import COLOURS, render

ROOT = Path(__file__).parents[2]
START, END = scene(0), scene(0, 30)


@pytest.mark.parametrize(
    "path", sorted({*ROOT.glob("config/*.yaml"), *ROOT.glob("examples/*/*.yaml")})
)
def test_no_shipped_config_allows_a_guess(path):
    assert not Settings.from_parameters(read_parameters(path)).allow_guess


@pytest.mark.parametrize(
    "options",
    ["", *(f"allow_guess=False, model={m!r}" for m in ("smolvlm", "HuggingFaceTB/SmolVLM-256M"))],
)
def test_nothing_is_downloaded_or_loaded(options):
    script = (
        "import sys, guardian_ros\n"
        f"guardian_ros.Guardian(runtime='cpu', {options})\n"
        "assert not {'onnxruntime', 'huggingface_hub'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("subtask", "end", "cause"),
    [
        ("put the elephant in the fridge", START ^ 1, "no_progress"),
        ('grasp(object="cup")', START, "no_progress"),
        ("put the elephant in the fridge", END, "no_judge"),
        ("press the button", START, "no_judge"),
        ("push the button", START, "no_judge"),
        ("lift the cup and put it down", START, "no_judge"),
        ("warte auf die Tasse", START, "no_judge"),
    ],
    ids=range(7),
)
def test_only_an_unchanged_scene_is_decided(subtask, end, cause):
    verdict = Guardian(runtime="cpu").verify(subtask, START, end)
    assert verdict.category + verdict.fault == cause
    assert ("`guardian teach`" in verdict.reasoning) == (cause == "no_judge")


def test_the_rules_can_fail_a_plan_but_not_pass_it():
    guardian = Guardian(runtime="cpu")
    assert guardian.verify_plan("tidy", ["release()"]).outcome == "fail"
    assert guardian.verify_plan("lift the cup", ["grasp cup"]).fault == "no_judge"


def test_what_a_taught_judge_declines_is_not_guessed():
    guardian = Guardian(judge="cell", model="smolvlm", allow_guess=False, runtime="cpu")
    assert guardian.verify("juggle", [START] * 3, [END] * 3).fault == "unfamiliar"


def test_a_command_does_not_guess(tmp_path, capsys):
    for name, pixels in (("start", START), ("end", END)):
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    images = [f"--{name}={tmp_path / name}.png" for name in ("start", "end")]
    assert main(["verify", *images, "--instruction=grasp the cup", "--runtime=cpu", "--json"]) == 3
    assert json.loads(capsys.readouterr().out)["fault"] == "no_judge"


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ({}, False),
        ({"model": "SmolVLM2"}, True),
        ({"model": "SmolVLM2", "allow_guess": False}, False),
    ],
)
def test_a_server_that_runs_a_small_model_only_guesses(options, allowed):
    with FakeServer(lambda _: completion("Yes"), models=["SmolVLM2"]) as server:
        options = options | {"server_url": server.url, "check_server": False}
        with Guardian(judge="cell", runtime="auto", **options) as guardian:
            verdict = guardian.verify("juggle", [START] * 3, [END] * 3)
    assert (verdict.passed, "guess" in verdict.details) == (allowed, allowed)
    assert any("guess" in warning for warning in guardian.judge.warnings) == allowed


def test_a_guess_says_so_and_is_never_green(real_judge):
    verdict = Guardian(judge=real_judge, timeout_s=600).verify("grasp the cup", START, END)
    alone = real_judge.inner.inner.decide(
        Question("", "grasp the cup", (View("camera 1", START, END),)), 600
    )
    assert verdict.outcome == alone.outcome
    assert "a guess" in verdict.details["guess"] == real_judge.caveat
    assert tuple(render(verdict, (), 3)[2, 2]) not in COLOURS.values()
