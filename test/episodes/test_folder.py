import json

import numpy as np
import pytest
from fakes import picture

from guardian_ros.core.errors import InputError
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.episodes import Episode, EpisodeWriter, Skipped, read_folder
from guardian_ros.episodes.rows import MAX_ROW_BYTES

VIEWS = (View("left", picture(0), picture(1)), View("arm", picture(2), picture(3), moving=True))
QUESTION = Question("tidy up", "grasp the cup", VIEWS)
ROW = {"id": 7, "instruction": "grasp the cup", "views": {"wrist": ["a.png", "b.png"]}}


def read(folder, *lines):
    (folder / "episodes.jsonl").write_bytes(
        b"\n".join(line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines)
    )
    return list(read_folder(folder))


def test_what_is_written_is_read_back(tmp_path):
    EpisodeWriter(tmp_path).append("a", QUESTION, success=False, category="slip", slots={"x": 1})
    [episode] = read_folder(tmp_path)
    question = episode.question()
    assert (episode.id, episode.success, episode.category) == ("a", False, "slip")
    assert (episode.source, episode.extra) == (tmp_path.name, {"slots": {"x": 1}})
    assert (question.task, question.subtask) == ("tidy up", "grasp the cup")
    for found, saved in zip(question.views, VIEWS, strict=True):
        assert (found.name, found.moving) == (saved.name, saved.moving)
        assert np.array_equal(found.start, saved.start)
        assert np.array_equal(found.end, saved.end)


def test_a_plan_is_read_back_as_a_plan(tmp_path):
    plan = Question("tidy up", views=(View("front", picture(0)),), plan=("grasp cup", "release"))
    EpisodeWriter(tmp_path, "jpg").append("p", plan, success=True)
    question = next(read_folder(tmp_path)).question()
    assert (question.task, question.plan, question.views[0].end) == (plan.task, plan.plan, None)


def test_a_subtask_may_carry_its_plan_as_an_unknown_key(tmp_path):
    [episode] = read(tmp_path, ROW | {"plan": ["grasp"], "kind": "pick"})
    assert (episode.plan, episode.extra) == ((), {"plan": ["grasp"], "kind": "pick"})
    assert (episode.id, episode.views[0].moving) == ("7", True)


@pytest.mark.parametrize("name", ["../../out", "/tmp/out", "a\0b", "x" * 999, "..", "杯"])
def test_ids_stay_inside_the_folder(tmp_path, name):
    folder = tmp_path / "a" / "b"
    EpisodeWriter(folder).append(name, QUESTION)
    assert {p.parent for p in tmp_path.rglob("*.png")} == {folder / "frames"}
    assert next(read_folder(folder)).id == name


def test_a_repeated_id_keeps_both_episodes_frames(tmp_path):
    writer = EpisodeWriter(tmp_path)
    writer.append("a", QUESTION)
    writer.append("a", Question("", "push", (View("left", picture(8), picture(9)),)))
    assert np.array_equal(next(read_folder(tmp_path)).question().views[0].start, picture(0))


def test_a_torn_row_costs_only_itself(tmp_path):
    for name in "ab":
        EpisodeWriter(tmp_path).append(name, QUESTION)
    index = tmp_path / "episodes.jsonl"
    index.write_bytes(index.read_bytes()[:-30])
    EpisodeWriter(tmp_path).append("c", QUESTION)
    assert [getattr(item, "id", None) for item in read_folder(tmp_path)] == ["a", None, "c"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"{", "JSON"),
        (b"[1]", "JSON object"),
        (b"[" * 100_000, "JSON"),
        (b'{"id": "\xe9"}', "UTF-8"),
        (b"x" * (2 * MAX_ROW_BYTES + 5), "limit"),
        (ROW | {"version": 2}, "Upgrade"),
        (ROW | {"instruction": " "}, "'instruction' is missing"),
        (ROW | {"instruction": "x" * 3000}, "limit"),
        (ROW | {"success": "maybe"}, "'maybe'"),
        (ROW | {"Success": True}, "must be written 'success'"),
        (ROW | {"views": ["a.png"]}, "'views' must map"),
        (ROW | {"views": {}}, "no views"),
        (ROW | {"views": {"a": ["a.png"]}}, "at least 2"),
        (ROW | {"views": {"a": "a.png"}}, "list"),
        (ROW | {"moving": ["wirst"]}, "Did you mean 'wrist'"),
        (ROW | {"kind": "plan"}, "needs 'plan'"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_broken_row_names_its_line_and_the_rest_is_read(tmp_path, line, words):
    items = read(tmp_path, ROW, line, ROW)
    assert [type(item) for item in items] == [Episode, Skipped, Episode]
    assert items[1].where.endswith("episodes.jsonl:2")
    assert words in items[1].reason
    assert items[2].where.endswith("episodes.jsonl:3")


def test_windows_files_and_typed_labels(tmp_path):
    rows = [json.dumps(ROW | {"success": s}).encode() + b"\r" for s in ("False", 1, None, "PASS")]
    items = read(tmp_path, b"\xef\xbb\xbf" + rows[0], b"\r", *rows[1:])
    assert [item.success for item in items] == [False, True, None, True]


def test_frames_are_not_read_until_asked_for(tmp_path):
    [episode] = read(tmp_path, ROW)
    with pytest.raises(InputError, match=r"a\.png: No such file"):
        episode.question()


@pytest.mark.parametrize("times", [["0.5", " 2,5"], ["0:00.5", "2.5s"], "0.5, 2.5"])
def test_times_may_be_text(tmp_path, times):
    [episode] = read(tmp_path, ROW | {"times": times})
    assert [frame.time_s for frame in episode.views[0].frames] == [0.5, 2.5]


@pytest.mark.parametrize("times", [["start", "end"], [0, None], [2, 1], [0, "inf"]])
def test_times_that_cannot_be_read_are_refused_by_name(tmp_path, times):
    [skipped] = read(tmp_path, ROW | {"times": times})
    assert "'times' must be seconds" in skipped.reason
