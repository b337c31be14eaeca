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
