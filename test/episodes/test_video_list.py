import pytest
from footage import shade, write_video

from guardian_ros.core.errors import InputError
from guardian_ros.episodes import Episode, Skipped
from guardian_ros.episodes.readers.video_list import read_video_list

CLEAN = 'video,instruction,success\na.mp4,"open, then close",true\nb.mp4,push,false\n'


def read(folder, content):
    path = folder / "list.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_video_list(path, "lab"))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\nVideo;Instruction;Success\na.mp4;open, then close;TRUE\n;;\nb.mp4;push;FALSE",
        "Monday's runs\n\n Video path \tinstruction\tsuccess\t\t\n"
        "a.mp4\topen, then close\tyes\t\t\n\nb.mp4 \t push\tNo\t\t\n",
        CLEAN.replace("b.mp4", "video,instruction,success\nb.mp4"),
    ],
)
def test_as_spreadsheets_save_it(tmp_path, content):
    found = [(e.id, e.instruction, e.success, e.source) for e in read(tmp_path, content)]
    assert found == [("a.mp4", "open, then close", True, "lab"), ("b.mp4", "push", False, "lab")]


def test_views_and_parts_of_one_video(tmp_path):
    write_video(tmp_path / "a.mp4", range(0, 250, 10))
    header = "video.front;video.wrist;instruction;start_s;end_s;operator\n"
    part, beyond = read(tmp_path, header + "a.mp4;a.mp4;push;0,5;1.5;kim\na.mp4;;push;1;9;")
    views = part.question().views
    assert [(v.name, v.moving, shade(v.start), shade(v.end)) for v in views] == [
        ("front", False, 50, 150),
        ("wrist", True, 50, 150),
    ]
    assert (part.id, part.success, part.extra) == ("a.mp4@0.5", None, {"operator": "kim"})
    with pytest.raises(InputError, match=r"stops at 2\.4 s of 9\.0 s"):
        beyond.question()


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (b"a.mp4,open, then close,true,1", "Put quotes"),
        (b'a.mp4,"open" it,true', "Check the quotes"),
        (b",push,true", "no video"),
        (b"a.mp4,caf\xe9,true", "UTF-8"),
        (b"a.mp4,push,partly", "'partly'"),
        (b'a.mp4,push,true,"1,234"', "must be seconds"),
        (b"a.mp4,push,true,-1", "must be seconds"),
    ],
)
def test_a_broken_row_names_its_line(tmp_path, row, words):
    head = b'video,instruction,success,start_s\na.mp4,"two\nlines",true\n'
    items = read(tmp_path, head + row + b"\nb.mp4,push")
    assert [type(item) for item in items] == [Episode, Skipped, Episode]
    assert items[1].where.endswith("list.csv:4")
    assert words in items[1].reason


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("clip,text\n", "'video' and 'instruction'"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("video,instruction,success,Success\n", "two columns named 'success'"),
    ],
)
def test_a_bad_header(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("Start (s),End (s)", "0.5,1.5"),
        ("start,end", "0:00.5,00:00:01.5"),
        ("Start time [sec],Stop time [sec]", "0.5 s,1.5s"),
    ],
)
def test_a_part_of_a_video_as_people_head_it(tmp_path, caplog, header, times):
    write_video(tmp_path / "a.mp4", range(0, 250, 10))
    [part] = read(tmp_path, f"video,instruction,{header}\na.mp4,push,{times}")
    [view] = part.question().views
    assert (shade(view.start), shade(view.end), caplog.text) == (50, 150, "")


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("start_frame", 5),
        ("end_ms", 900),
        ("start", "2026-03-02"),
        ("label", 1),
        ("from", 3),
        ("video_2", "b"),
    ],
)
def test_a_column_that_seems_meant_but_is_not_used_is_named_once(tmp_path, caplog, column, value):
    episodes = read(
        tmp_path, f"video,instruction,operator,{column}" + f"\na.mp4,push,x,{value}" * 3
    )
    assert [episode.extra[column] for episode in episodes] == [str(value)] * 3
    assert caplog.text.count(f": '{column}' is not used") == 1


def test_a_bad_time_under_a_heading_with_a_unit_is_not_the_whole_video(tmp_path):
    [skipped] = read(tmp_path, "video,instruction,Start (s)\na.mp4,push,#REF!")
    assert "must be seconds" in skipped.reason
