import pytest

from guardian_ros.core.files import read_note, replacing, save_note


def test_a_file_that_is_not_finished_replaces_nothing(tmp_path):
    save_note(note := tmp_path / "note.json", 1, judge="old")

    def write_half():
        with replacing(note) as file:
            file.write('{"version"')
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        write_half()
    assert read_note(note, 1) == {"version": 1, "judge": "old"}
    assert [*tmp_path.iterdir()] == [note]


@pytest.mark.parametrize(
    "content", [b"", b'{"version": 1, "ju', b"[1]", b'{"version": 2}', b"\xff"]
)
def test_a_damaged_or_newer_note_is_empty(tmp_path, content):
    note = tmp_path / "note.json"
    assert read_note(note, 1) == {}
    note.write_bytes(content)
    assert read_note(note, 1) == {}
