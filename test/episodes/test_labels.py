"""Labels from a spreadsheet, and those that are kept beside a recording."""

import resource
import subprocess
import sys

import pytest
from fakes import picture

from guardian_ros import InputError, Settings
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.episodes import EpisodeWriter, read_folder
from guardian_ros.episodes.label_log import LABELS, Label, add_label, read_labels
from guardian_ros.episodes.labels import Labels
from guardian_ros.evaluate.corpus import Corpus, Selection

ADDING = """
import itertools, pathlib, sys
from guardian_ros.episodes.label_log import Label, add_label
for n in itertools.count():
    add_label(pathlib.Path(sys.argv[1]), Label(f"{sys.argv[2]}{n}", True))
    print(f"{sys.argv[2]}{n}", flush=True)
"""


def record(folder, *ids, **fields):
    for name in ids:
        question = Question("", "lift it", (View("top", picture(0), picture(1)),))
        EpisodeWriter(folder).append(name, question, **fields)
    return folder


@pytest.mark.parametrize(
    ("ids", "typed", "expected"),
    [
        (["0012", "0120"], "12", [True, None]),
        (["000", "010"], "0", [True, None]),
        (["1.50", "15"], "1.5", [True, None]),
        (["0012", "12"], "12", [None, True]),
        (["0012", "012"], "12", [None, None]),
        (["12", "a012"], "0012", [None, None]),
    ],
)
def test_an_id_that_became_a_number_is_matched_if_one_fits(tmp_path, ids, typed, expected):
    (sheet := tmp_path / "labels.csv").write_text(f"id,success\n{typed},yes\n")
    selection = Selection(paths=[record(tmp_path / "r", *ids)], labels=sheet)
    corpus = Corpus(selection, Settings(), tmp_path)
    assert [episode.success for episode in corpus.episodes()] == expected
    assert corpus.labels.unmatched() == ([] if any(expected) else [typed])


def test_the_latest_label_replaces_the_rows_own_until_it_is_withdrawn(tmp_path):
    record(tmp_path, "a", "b", success=True)
    for name in "ab":
        add_label(tmp_path, Label(name, False, "wrong_object"))
    add_label(tmp_path, Label("b", None))
    found = [(episode.success, episode.category) for episode in read_folder(tmp_path)]
    assert found == [(False, "wrong_object"), (True, "")]


def test_the_users_own_category_has_one_spelling(tmp_path):
    record(tmp_path, "a", "b")
    add_label(tmp_path, Label("a", False, " Part on rim"))
    (sheet := tmp_path / "labels.csv").write_text("id,success,category\nb,no,part-on-RIM\n")
    corpus = Corpus(Selection(paths=[tmp_path], labels=sheet), Settings(), tmp_path)
    assert [episode.category for episode in corpus.episodes()] == ["part_on_rim"] * 2


def test_two_processes_that_are_killed_lose_no_label_that_they_confirmed(tmp_path):
    commands = ([sys.executable, "-c", ADDING, tmp_path, who] for who in "ab")
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    confirmed = [writer.stdout.readline().strip() for _ in range(30) for writer in writers]
    for writer in writers:
        writer.kill()
        confirmed += writer.communicate()[0].split()
    assert set(confirmed) <= read_labels(tmp_path).keys()


def test_a_torn_or_newer_line_costs_only_itself(tmp_path, caplog):
    (tmp_path / LABELS).write_text('{"version": 2, "id": "a", "success": true}\n{"id": "b", "su')
    add_label(tmp_path, Label("c", True))
    assert list(read_labels(tmp_path)) == ["c"]
    assert "format version 2" in caplog.text


def test_a_write_that_does_not_fit_leaves_the_file_as_it_was(tmp_path):
    add_label(tmp_path, Label("a", True))
    before, limits = (tmp_path / LABELS).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 20, limits[1]))
    try:
        with pytest.raises(InputError, match="was not saved"):
            add_label(tmp_path, Label("b", True))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / LABELS).read_bytes() == before


def test_undoing_spares_a_label_that_someone_else_gave_since(tmp_path):
    add_label(tmp_path, first := Label("a", True))
    add_label(tmp_path, Label("a", False, labeller="Night shift"))
    with pytest.raises(InputError, match="Night shift has labelled"):
        add_label(tmp_path, Label("a", None), replacing=first.serial)
    assert read_labels(tmp_path)["a"].success is False


def test_a_sheet_with_no_rows_is_refused(tmp_path):
    (tmp_path / "labels.csv").write_text("id,success,category\n,,\n")
    with pytest.raises(InputError, match="a header, and no rows"):
        Labels(tmp_path / "labels.csv")


def test_a_terminals_codes_make_no_category_of_their_own(tmp_path):
    (tmp_path / "labels.csv").write_text(
        "id,success,category\na,no,\x1b[32mwrong_object\x1b[0m\a\n"
    )
    assert Labels(tmp_path / "labels.csv").rows() == [("", "a", False, "wrong_object")]
