from pathlib import Path

import pytest
from footage import write_episodes

from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.episodes.search import find_data_sets


def test_every_format_is_found_once(tmp_path):
    for name in ("a/test", "b/test"):
        write_episodes(tmp_path / name, [(True, 0, 9)])
    for name, content in {
        "arm/meta/info.json": "{}",
        "arm/meta/episodes.jsonl": "{}",
        "bag/metadata.yaml": "",
        "bag/bag_0.mcap": "",
        "loose.db3": "",
        "runs.CSV": "Video,Instruction\n",
        "joints.csv": "time,angle\n",
        "ur5/metadata_execution.jsonl": "",
        ".hidden/episodes.jsonl": "",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    found = find_data_sets([tmp_path, tmp_path / "b/test", tmp_path / "ur5/../runs.CSV"])
    assert [(r.format, r.source) for r in found] == [
        ("bag", "loose"),
        ("videos", "runs"),
        ("folder", str(tmp_path / "a/test")),
        ("lerobot", "arm"),
        ("folder", str(tmp_path / "b/test")),
        ("bag", "bag"),
        ("guardian", "ur5"),
    ]
    [skipped] = found[3].read(Settings(), tmp_path)
    assert "codebase_version" in skipped.reason


def test_a_path_with_nothing_says_what_was_expected(tmp_path):
    with pytest.raises(InputError, match=r"Expected episodes\.jsonl"):
        find_data_sets([tmp_path])
    with pytest.raises(InputError, match="no file or folder"):
        find_data_sets([tmp_path / "absent"])


def test_public_recordings(public_data):
    for recording in find_data_sets([public_data / "clips", public_data / "episodes/real/safe"]):
        episodes = list(recording.read(Settings(), public_data))
        assert {episode.success for episode in episodes} == {True, False}
        assert all(episode.question().views for episode in episodes)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["10.mp4", "2.MOV", "._2.mp4"], [("2", "tidy up", "main"), ("10", "tidy up", "main")]),
        (["front/1.mp4", "wrist/1.mp4"], [("1", "tidy up", "front", "wrist")]),
        (["a/cam_1.mp4", "a/cam_2.mp4"], [("a", "tidy up", "cam_1", "cam_2")]),
        (["run_1_front.mp4", "run_1_wrist.mp4"], [("run_1", "tidy up", "front", "wrist")]),
        (["front_1.mp4", "wrist_1.mp4"], [("1", "tidy up", "front", "wrist")]),
        (["front.mp4", "cam_2.mp4"], [("tidy_up", "tidy up", "cam_2", "front")]),
        (["open/1.mp4", "shut/1.mp4"], [("open/1", "open", "main"), ("shut/1", "shut", "main")]),
    ],
)
def test_plain_videos_are_grouped_by_their_names(tmp_path, files, expected):
    for name in files:
        (tmp_path / "tidy_up" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tidy_up" / name).touch()
    [found] = find_data_sets([tmp_path / "tidy_up"])
    episodes = found.read(Settings(), tmp_path)
    assert [(e.id, e.instruction, *(v.name for v in e.views)) for e in episodes] == expected


def videos(folder, names, *paths):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    found = find_data_sets([Path(path.format(folder)) for path in paths or ["{}"]])
    return [episode for one in found for episode in one.read(Settings(), folder)]


@pytest.mark.parametrize(
    ("paths", "ids"),
    [
        (["front={}/front/1.mp4", "wrist={}/wrist/1.mp4"], ["1"]),
        (["front={}/front", "wrist={}/wrist"], ["1", "2"]),
        (["{}/front/2.mp4", "{}/wrist/2.mp4"], ["2"]),
    ],
)
def test_views_are_named_or_given_as_files(tmp_path, paths, ids):
    names = [f"{view}/{n}.mp4" for view in ("front", "wrist") for n in (1, 2)]
    found = [(e.id, [view.name for view in e.views]) for e in videos(tmp_path, names, *paths)]
    assert found == [(name, ["front", "wrist"]) for name in ids]


def test_a_folder_named_for_an_outcome_is_a_label_and_no_instruction(tmp_path):
    found = videos(tmp_path / "tidy_up", ["Failures/1.mp4", "success/1.mp4"])
    assert [(e.instruction, e.success) for e in found] == [("tidy up", False), ("tidy up", True)]


def test_nothing_in_a_folder_of_videos_is_passed_over_in_silence(tmp_path, caplog):
    (tmp_path / "labels.csv").write_text("video,success\n")
    names = ["1_front.mp4", "1_front.mov", "1_wrist.mp4", "stray.mp4"]
    twin, *episodes = videos(tmp_path, names)
    assert ("same name" in twin.reason, len(episodes)) == (True, 3)
    assert "stray.mp4 is not" in caplog.text
    assert "labels.csv is not read" in caplog.text


def test_the_examples_inside_a_judge_are_not_found(tmp_path):
    write_episodes(tmp_path / "judge/tasks/one", [(0, 1, True)])
    (tmp_path / "judge/guardian_judge.json").touch()
    with pytest.raises(InputError, match="holds no episodes"):
        find_data_sets([tmp_path])
