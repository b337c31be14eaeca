import json

import pytest
from fakes import picture
from PIL import Image

from guardian_ros.cli.main import main
from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import View

GOOD = 'cup = grasp(object="cup")\nmove_grasped_object(target="bin")\nrelease()\n'


@pytest.fixture
def verify(tmp_path, capsys):
    def run(content, *flags):
        (tmp_path / "plan.txt").write_bytes(content)
        status = main(["verify-plan", f"{tmp_path}/plan.txt", "--task", "bin it", "--json", *flags])
        return status, json.loads(capsys.readouterr().out)

    return run


def test_a_plan_saved_on_windows_passes_the_rules(verify):
    status, verdict = verify(GOOD.replace("\n", "\r\n").encode("utf-8-sig"), "--rules-only")
    assert (status, verdict["outcome"], verdict["advice"]) == (0, "pass", "continue")


def test_a_broken_rule_advises_replan_and_loads_no_model(verify, tmp_path):
    status, verdict = verify((GOOD + "release()").encode(), "--model", f"{tmp_path}/absent")
    assert (status, verdict["advice"], verdict["failed_step"]) == (1, "replan", 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"release()\ngrasp(", "line 2"), (GOOD.encode("utf-16"), "UTF-8"), (b"x" * 9000, "limit")],
    ids=["syntax", "utf-16", "size"],
)
def test_bad_input(verify, content, message):
    status, reply = verify(content, "--rules-only")
    assert status == 2
    assert message in reply["error"]


def test_a_lawful_plan_goes_to_the_real_model_with_the_scene(verify, real_judge, tmp_path):
    Image.fromarray(picture(0)).save(tmp_path / "scene.png")
    flags = ["--model=smolvlm", "--runtime=cpu", "--timeout-s=600", "--explain=never"]
    status, verdict = verify(GOOD.encode(), f"--image={tmp_path}/scene.png", *flags)
    assert (verdict["judge"], verdict["views"]) == (real_judge.name, ["scene"])
    question = Question("bin it", views=(View("scene", picture(0)),), plan=(*GOOD.splitlines(),))
    own = next(real_judge.stream(question, Stop()))
    assert (status, verdict["advice"]) == ((0, "continue") if own.passed else (1, "replan"))
    assert verdict["p_success"] == pytest.approx(own.p_success, abs=0.01)
