from pathlib import Path

import pytest

from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.core.settings.file import read_parameters

CONFIG = Path(__file__).parents[2] / "config"


def read(tmp_path, text):
    (path := tmp_path / "node.yaml").write_bytes(text.encode())
    return read_parameters(path)


def test_a_shipped_config_reads_the_same_as_windows_saves_it(tmp_path):
    clean = read_parameters(CONFIG / "three_cameras.yaml")
    text = (CONFIG / "three_cameras.yaml").read_text()
    assert read(tmp_path, "\ufeff" + text.replace("\n", "\r\n")) == clean
    cameras = Settings.from_parameters(clean).cameras
    assert [(c.name, c.required) for c in cameras] == [
        ("left", True),
        ("right", True),
        ("wrist", False),
    ]


def test_the_nodes_own_block_wins_and_other_nodes_are_ignored(tmp_path):
    text = """
arm: {guardian: {ros__parameters: {timeout_s: 1}}}
/**: {ros__parameters: {timeout_s: 2, settle_s: 3, use_sim_time: true}}
driver: {ros__parameters: {fps: 30}}
"""
    assert read(tmp_path, text) == {"timeout_s": 1, "settle_s": 3}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no 'ros__parameters'"),
        ("timeout_s: 5", "no 'ros__parameters'"),
        ("a: [", "Cannot read"),
        (
            "/l/guardian: {ros__parameters: {a: 1}}\n/r/guardian: {ros__parameters: {a: 2}}",
            "several",
        ),
    ],
)
def test_a_file_that_is_not_for_one_node_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)


def test_a_repeated_block_is_named_and_not_dropped(tmp_path):
    block = "    camera:\n      {}: {{topic: image}}\n"
    text = "guardian:\n  ros__parameters:\n" + block.format("left") + block.format("right")
    (tmp_path / "node.yaml").write_text(text)
    with pytest.raises(InputError, match="'camera' is there twice, again on line 5"):
        read_parameters(tmp_path / "node.yaml")


def test_a_no_break_space_is_named_with_its_line(tmp_path):
    text = "/**:\n  ros__parameters:\n    model:\xa0auto\n    threads: 1\n"
    (tmp_path / "pasted.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match="Line 3 has a no-break space"):
        read_parameters(tmp_path / "pasted.yaml")
