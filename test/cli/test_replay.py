import json
import re
import subprocess
import sys

from ros_rig import SCRIPTED_NODE  # isort: skip

import pytest
from damage import scene
from drawn_signals import gripper, stroke
from PIL import Image
from table import DONE_S, FAULT_S, record_runs

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Signal, View
from guardian_ros.episodes import EpisodeWriter, read_folder
from guardian_ros.ros.tools.process import parameter_file
from guardian_ros.ros.tools.replay import replay


def write_episodes(folder, rows):
    """Each row is an id and {view: [how bright each frame is]}."""
    for level in (10, 100, 200):
        Image.fromarray(scene(0, 0, 120, 160) // 2 + level // 4).save(folder / f"{level}.png")
    Image.new("RGB", (160, 120)).save(folder / "black.png")
    lines = [
        {
            "id": name,
            "instruction": "turn on the light",
            "views": {view: [f"{level}.png" for level in levels] for view, levels in views.items()},
        }
        for name, views in rows
    ]
    (folder / "episodes.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return folder


def guardian(*arguments):
    command = [sys.executable, "-m", "guardian_ros", "replay", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=1200, check=False)


def test_each_episode_is_judged_on_its_own_first_and_last_frames(tmp_path):
    two = {"left cam.1": [10, 100], "7": [10, 200]}
    rows = [
        ("brighter", {"front": [100, 10, 200]}),
        ("two views", two),
        ("darker", {"front": [100, 200, 10]}),
        ("same", {"front": [100, 100]}),
        ("broken", {"front": [10, "empty", 100]}),
        ("brighter again", {"front": [10, 100]}),
    ]
    (tmp_path / "empty.png").touch()
    episodes = list(read_folder(write_episodes(tmp_path, rows)))
    parameters = {"cameras": ["robot"], "camera.robot.topic": "x", "max_frame_age_s": 30}
    found = {e.id: v for e, v in replay(episodes, parameters, SCRIPTED_NODE)}
    assert "empty.png" in found.pop("broken").reason
    assert {name: (verdict.advice, verdict.retries_used) for name, verdict in found.items()} == {
        "brighter": ("continue", 0),
        "two views": ("continue", 0),
        "darker": ("retry", 1),
        "same": ("retry", 1),
        "brighter again": ("continue", 0),
    }
    assert (found["two views"].attempt_id, found["two views"].views) == ("two views", tuple(two))


@pytest.mark.parametrize(("checked", "fault"), [(True, "unusable_frame"), (False, "")])
def test_a_cameras_quality_check_can_be_turned_off(tmp_path, checked, fault):
    episodes = list(read_folder(write_episodes(tmp_path, [("one", {"front": ["black", 100]})])))
    parameters = {"camera.front.check_quality": checked, "max_frame_age_s": 30}
    ((_, verdict),) = replay(episodes, parameters, SCRIPTED_NODE)
    assert verdict.fault == fault


def test_the_real_model_judges_through_a_live_node(tmp_path):
    pytest.importorskip("onnxruntime")
    folder = write_episodes(tmp_path, [("one", {"front": [10, 100, 200]})])
    flags = ["--model", "smolvlm", "--runtime", "cpu", "--timeout-s", 600, "--max-frame-age-s", 60]
    result = guardian(folder, "--json", *flags)
    assert result.returncode == 0, result.stderr
    (verdict,) = json.loads(result.stdout)["verdicts"]
    assert (verdict["attempt_id"], verdict["fault"]) == ("one", "")
    assert (verdict["outcome"] == "pass") == (verdict["p_success"] >= 0.5)
    assert "SmolVLM2-500M" in verdict["judge"]
    assert "close to chance" in result.stderr


def test_a_bad_model_or_folder_exits_with_the_cause(tmp_path):
    result = guardian(tmp_path)
    assert (result.returncode, "episodes.jsonl" in result.stderr) == (2, True)
    folder = write_episodes(tmp_path, [("one", {"front": [10, 100]})])
    result = guardian(folder, "--model", tmp_path / "no-such-model")
    assert (result.returncode, "no-such-model" in result.stderr) == (2, True)
    assert "Traceback" not in result.stderr


def test_signals_are_played_to_the_node_with_or_without_a_camera(tmp_path):
    writer = EpisodeWriter(tmp_path / "episodes")
    for name, views, shares in (
        ("a", (), (1, 0)),
        ("b", (View("top", scene(0), scene(0, 9)),), (1, 1)),
    ):
        times, values = stroke(*shares)
        felt = (Signal.of("gripper", times / 4, {"finger.position": values}),)
        writer.append(name, Question("", "grasp the cup", views, signals=felt))
    settings = gripper(joint="finger", topic="/joint_states") | {"allow_guess": False}
    (config := tmp_path / "cell.yaml").write_text(parameter_file(settings))
    done = guardian(writer.folder, f"--config={config}", "--runtime=cpu", "--json")
    verdicts = json.loads(done.stdout)["verdicts"]
    assert [v["category"] for v in verdicts] == ["imprecise_grasp_or_push", "no_gripper_close"]


def test_it_says_when_each_episode_first_looked_done_or_was_warned_of(tmp_path, watching_judge):
    record_runs(tmp_path / "new", [20], rest=25)
    record_runs(tmp_path / "new", [21], fault="stray", rest=25)
    done = guardian(tmp_path / "new", f"--judge={watching_judge}", "--threads=1", "--timeout-s=300")
    good, strayed = done.stdout.split("e21: ")
    # A loaded machine looks less often, so only the earliest possible times are certain.
    assert float(re.search(r"Looked done at ([\d.]+) s", good)[1]) >= DONE_S - 0.4
    assert float(re.search(r"Warned \(\w+\) at ([\d.]+) s", strayed)[1]) >= FAULT_S
    assert "Looked done" not in strayed
