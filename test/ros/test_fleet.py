"""A shadow judge, drift, metrics and a judge from another cell, in a real node."""

import contextlib
import json
import os
import signal
import socket
import zipfile
from dataclasses import replace

import httpx
import numpy as np
import pytest
from fakes import PASS, ScriptedJudge
from prometheus_client.parser import text_string_to_metric_families
from ros_rig import Robot, until
from table import PUT, frames

from guardian_ros import InputError, Settings
from guardian_ros.cli.main import main
from guardian_ros.core.cache import cache_root
from guardian_ros.judges import packed
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.manifest import Manifest
from guardian_ros.outputs.drift import Drift
from guardian_ros.ros.messages import to_image
from guardian_ros.ros.node.deployment import Deployment
from guardian_ros.srv import LoadJudge


@pytest.fixture
def robot(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "cache_root", lambda _: tmp_path / "cache")
    with contextlib.closing(Robot()) as robot:
        robot.scene = frames(0)[0]
        robot.camera("top", lambda _, now: to_image(robot.scene, now), reliability="reliable")
        yield robot


def start(robot, *judge, **parameters):
    camera = {"top__reliability": "reliable", "top__detect_frozen": False}
    robot.verifier(*judge, cameras=["top"], runtime="cpu", threads=1, **camera, **parameters)
    until(lambda: robot.received("top"))


def test_a_shadow_is_recorded_decides_nothing_and_outlasts_a_restart(
    robot, tmp_path, watching_judge
):
    start(robot, record_dir=str(tmp_path))
    assert "There is no" in robot.call(LoadJudge, "shadow_judge", judge="absent").message
    assert robot.call(LoadJudge, "shadow_judge", judge=str(watching_judge)).name.startswith("goal")
    shadowing, rows = robot.guardian._shadowing, tmp_path / "shadow.jsonl"
    os.kill(shadowing.shadow._process.pid, signal.SIGSTOP)
    assert robot.attempt(PUT).passed  # Though nothing moved, and the shadow hangs.
    os.kill(shadowing.shadow._process.pid, signal.SIGCONT)
    row = json.loads(until(lambda: rows.exists() and rows.read_text()))
    assert (row["verdict"]["outcome"], row["folder"]) == ("fail", str(watching_judge))
    shadowing.shadow._process.kill()
    assert robot.attempt(PUT).passed
    robot.status("shadow", "has ended")
    assert all(map(robot.transition, ("deactivate", "cleanup", "configure", "activate")))
    until(lambda: shadowing.shadow)
    assert robot.call(LoadJudge, "load_judge", judge=str(watching_judge)).accepted
    until(lambda: not shadowing.shadow)


def test_prometheus_gets_the_verdicts_and_a_drift_that_diagnostics_name(robot):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    lights = iter(["1.0"] * 50 + ["0.5"] * 15)
    judge = ScriptedJudge(lambda *_: replace(PASS, details={"light": next(lights)}))
    start(robot, judge, metrics_port=port)
    for _ in range(65):
        robot.attempt('lift "it"')
    robot.status("drift", "the light has changed")
    text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
    families = text_string_to_metric_families(text)
    found = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert found["guardian_verdicts_total", "", "pass", 'lift "it"'] == 65
    assert (found["guardian_health", "drift"], found["guardian_health", "judge"]) == (1, 0)
    assert all(map(robot.transition, ("deactivate", "cleanup", "configure")))  # The port is free.


def test_a_judge_from_a_file_must_know_what_the_cameras_show(robot, tmp_path, watching_judge):
    file = str(tmp_path / "judge.zip")
    assert [main(["pack", str(watching_judge), f"--out={file}"]) for _ in range(2)] == [0, 2]
    start(robot, load=load_judge)
    home, elsewhere = robot.scene, np.random.default_rng(0).integers(0, 255, (12, 16, 3), np.uint8)
    for scene, accepted in ((elsewhere.repeat(20, 0).repeat(20, 1), False), (home, True)):
        robot.scene = scene
        robot.messages_pass(10, "top")  # More than both ends can have queued.
        reply = robot.call(LoadJudge, "load_judge", judge=file)
        assert (reply.accepted, "this cell's cameras" in reply.message) == (accepted, not accepted)
    assert Manifest.open(watching_judge).digest[:8] in robot.attempt(PUT).judge


def test_a_judge_from_a_file_is_unpacked_in_the_cache_that_is_set(tmp_path, monkeypatch):
    main(["pack", "cell", f"--out={tmp_path / 'judge.zip'}"])
    (cache := tmp_path / "cache").mkdir()
    (encoders := cache_root(Settings()) / "encoders").mkdir(parents=True, exist_ok=True)
    (cache / "encoders").symlink_to(encoders)
    default = tmp_path / "default"
    monkeypatch.setattr(packed, "cache_root", lambda own: cache if own.cache_dir else default)
    settings = Settings(judge=str(tmp_path / "judge.zip"), cache_dir=str(cache), runtime="cpu")
    Deployment().judge_for(settings)
    load_judge(settings).close()
    Drift(None, "judge", settings.judge, settings.cache_dir).close()
    assert len([*cache.glob("judges/*/guardian_judge.json")]) == 1
    assert not default.exists()


def test_a_file_that_is_no_whole_judge_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "cache_root", lambda _: tmp_path / "cache")
    cell, file = Manifest.named("cell"), tmp_path / "by hand.zip"
    with zipfile.ZipFile(file, "w") as archive:
        for path in cell.folder.iterdir():
            archive.write(path, f"my judge/{path.name}")
    assert Manifest.named(str(file)).digest == cell.digest
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match="no whole judge"):
        Manifest.named(str(file))
    zipfile.ZipFile(file, "w").close()
    with pytest.raises(InputError, match="is no judge"):
        Manifest.named(str(file))
