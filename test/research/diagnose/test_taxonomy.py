import pytest

from guardian_ros.core.errors import InputError
from guardian_ros.research.diagnose.taxonomy import Taxonomy

ADDITIONS = """\
dimensions:
  task_progress:
    types:
      failed_grasp: {severity: 5}
  Food safety:
    meaning: Food is spilt or dirtied.
    types:
      Spill: {meaning: Café au lait leaves its cup., severity: 2}
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "more.yaml").write_bytes(text.encode(encoding))
    return Taxonomy.load(str(tmp_path / "more.yaml"))


def test_ours_has_six_dimensions_of_five_types():
    assert [len(dimension.types) for dimension in Taxonomy.load().dimensions] == [5] * 6


def test_a_file_adds_and_changes(tmp_path):
    taxonomy = load(tmp_path, ADDITIONS)
    assert (len(taxonomy.types), taxonomy.types["failed_grasp"].severity) == (31, 5)
    assert taxonomy.applying(generated=False)[-1].name == "food_safety"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_reads_as_windows_saves_it(tmp_path, encoding):
    saved = ADDITIONS.replace("\n", "\r\n\r\n").replace("severity", "Severity")
    assert load(tmp_path, saved, encoding) == load(tmp_path, ADDITIONS)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "must hold"),
        (ADDITIONS.replace("severity: 5", "severity: 9"), "1 to 5"),
        (ADDITIONS.replace("severity: 5", "severty: 5"), "severity"),
        (ADDITIONS.replace("Spill", "blur"), "'blur' is in"),
        (ADDITIONS.replace("    meaning: Food is spilt or dirtied.\n", ""), "needs a 'meaning'"),
        (ADDITIONS + "      Spill: {meaning: Another.}\n", "twice"),
        ("version: 2\n" + ADDITIONS, "version 2"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, text)
