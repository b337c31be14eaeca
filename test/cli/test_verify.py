import json

import pytest
from damage import scene
from fake_server import FakeServer, completion
from PIL import Image

from guardian_ros.cli.main import main
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.episodes.video import first_and_last


@pytest.fixture
def images(tmp_path):
    for n, name in enumerate(("start", "end")):
        Image.fromarray(scene(n)).save(tmp_path / f"{name}.png")
    return [f"--{name}={tmp_path / name}.png" for name in ("start", "end")]


@pytest.mark.parametrize(
    ("reply", "status", "outcome"), [("Yes", 0, "pass"), ("No", 1, "fail"), ("!!!!", 3, "unknown")]
)
def test_the_exit_status_is_the_outcome(images, capsys, reply, status, outcome):
    with FakeServer(lambda request: completion(reply)) as server:
        flags = ["--instruction=grasp", f"--server-url={server.url}", "--no-check-server"]
        assert main(["verify", *images, *flags, "--json"]) == status
        verdict = json.loads(capsys.readouterr().out)
        assert (verdict["outcome"], verdict["p_success"]) == (outcome, None)
        assert main(["verify", *images, *flags]) == status
        assert capsys.readouterr().out.startswith(outcome.upper())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Give videos, or --start"),
        (["a.mp4", "--start=a.png"], "not both"),
        (["absent.mp4"], "absent.mp4"),
        (["--start=absent.png", "--end=absent.png"], "absent.png"),
        (["a.mp4", "--timeout-s=-1"], "'timeout_s' must be from"),
        (["a.mp4", "--runtime=tensort"], "Did you mean 'tensorrt'"),
        (["a.mp4", "--config=absent.yaml"], "absent.yaml"),
    ],
)
def test_bad_input_exits_with_2(capsys, words, message):
    assert main(["verify", "--instruction=grasp", "--model=/no/model", *words]) == 2
    assert message in capsys.readouterr().err


def test_a_real_clip_gets_the_real_models_verdict(real_judge, public_data, capsys):
    clip = public_data / "clips" / "bridge_v2_eval_f0b5677a.mp4"
    flags = ["--instruction=put the mushroom in the pot", "--explain=always", "--timeout-s=300"]
    status = main(["verify", str(clip), *flags, "--model=smolvlm", "--runtime=cpu", "--json"])
    verdict = json.loads(capsys.readouterr().out)
    assert status == {"pass": 0, "fail": 1}[verdict["outcome"]]
    view = View(*verdict["views"], *first_and_last(clip))
    own = real_judge.decide(Question("", "put the mushroom in the pot", (view,)), 600)
    assert verdict["p_success"] == pytest.approx(own.p_success, abs=0.01)
    assert verdict["judge"] == "SmolVLM2-500M-Video-Instruct on cpu int8"
    assert "view changed" in verdict["reasoning"]
