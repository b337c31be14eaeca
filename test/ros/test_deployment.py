"""A judge that `~/load_judge` chose, after the node has started again."""

import contextlib
from dataclasses import replace

import pytest
from fakes import ScriptedJudge
from ros_rig import Robot

from guardian_ros import InputError, Settings
from guardian_ros.judges.manifest import MANIFEST, Manifest
from guardian_ros.ros.node.deployment import FILE, Deployment
from guardian_ros.srv import LoadJudge


def judge_in(folder, **details):
    folder.mkdir(exist_ok=True)
    Manifest(folder=folder, method="goal", encoder="", cameras=(), details=details).save()
    return str(folder)


def test_a_new_node_starts_with_the_judge_that_was_deployed(tmp_path):
    new, loaded = judge_in(tmp_path / "new"), []
    for deploy in (True, False):
        with contextlib.closing(Robot()) as robot:
            robot.camera()
            robot.verifier(
                load=lambda settings: loaded.append(settings.judge) or ScriptedJudge(),
                record_dir=str(tmp_path),
            )
            assert not deploy or robot.call(LoadJudge, "load_judge", judge=new).accepted
            assert robot.guardian.get_parameter("judge").value == new
    assert loaded == ["", new, new]


@pytest.fixture
def settings(tmp_path):
    """Their judge is `old`, and `new` has been deployed over it."""
    found = Settings(judge=judge_in(tmp_path / "old"), record_dir=str(tmp_path))
    (deployment := Deployment()).judge_for(found)
    assert not deployment.note(judge_in(tmp_path / "new"))
    return found


def test_configuring_again_does_not_forget_it(settings, tmp_path):
    deployed = (deployment := Deployment()).judge_for(settings)
    assert deployment.judge_for(replace(settings, judge=deployed)) == str(tmp_path / "new")
    assert Deployment().judge_for(settings) == deployed


def test_a_config_that_has_changed_wins_for_good(settings):
    assert Deployment().judge_for(replace(settings, judge="cell")) == "cell"
    assert Deployment().judge_for(settings) == settings.judge


def test_the_configs_judge_wins_once_it_is_taught_again(settings, tmp_path):
    judge_in(tmp_path / "old", taught="again")
    assert Deployment().judge_for(settings) == settings.judge


@pytest.mark.parametrize("name", [FILE, f"new/{MANIFEST}"])
def test_the_old_judge_never_silently_stands_in(settings, tmp_path, name):
    (tmp_path / name).write_text("{")
    with pytest.raises(InputError, match=f"delete .*{FILE}"):
        Deployment().judge_for(settings)


def test_a_disk_that_takes_nothing_does_not_stop_a_change(settings, tmp_path):
    (deployment := Deployment()).judge_for(replace(settings, record_dir=str(tmp_path / "gone")))
    assert "will not outlast a restart" in deployment.note("cell")
