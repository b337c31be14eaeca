"""Timing events by watching, with a real judge and a drawn robot that never pauses."""

import shutil

import pytest
import table
from table import DONE_S, FAULT_S, PUT

from guardian_ros.cli.main import main
from guardian_ros.core.settings import Settings
from guardian_ros.episodes import Episode
from guardian_ros.judges.load import load_judge
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.examiner import Examiner
from guardian_ros.research.diagnose.pipeline import Case
from guardian_ros.research.diagnose.segments import segment
from guardian_ros.research.diagnose.taxonomy import Taxonomy

SHELVE = "move the block on to the shelf"
BOTH = {"ends": ("tray", "shelf")}


@pytest.fixture(scope="module")
def diagnose(watching_judge, tmp_path_factory):
    home = tmp_path_factory.mktemp("steps")
    out = shutil.copytree(watching_judge, home / "judge")
    demos = table.record_runs(home / "demos", range(5), instruction=SHELVE, since_s=DONE_S, **BOTH)
    main(["teach", "--force", str(demos), "--demos", "--add", f"--out={out}", "--threads=1"])
    settings = Settings(judge=str(out), runtime="cpu", threads=1, done_hold_s=0)
    judge = load_judge(settings)

    def run(question, instruction):
        episode = Episode(id="1", instruction=instruction, **vars(question.timeline))
        case = Case(Clip.of_episode(episode, (), settings), Taxonomy.load())
        return case, case.diagnose(Examiner(judge, settings))

    return run


def test_steps_are_cut_where_they_are_done_though_the_robot_never_pauses(diagnose):
    case, found = diagnose(table.run(20, rest=20, **BOTH), f"{PUT}, then {SHELVE}")
    assert ([step.outcome for step in found.steps], found.events) == (["pass", "pass"], ())
    first, second = found.steps
    assert first.done_s == second.start_s == pytest.approx(DONE_S, abs=0.21)
    assert 1.5 * DONE_S < second.done_s <= 2 * DONE_S  # Nothing marks the shelf's exact place.
    assert abs(segment(case.surveys, 2)[0].end_s - DONE_S) > 0.5  # Rests cannot tell.


@pytest.mark.parametrize(
    ("fault", "kind", "late_s"),
    [("drop", "failed_placement", 0.21), ("stall", "premature_termination", 1.41)],
)
def test_a_failure_begins_with_its_warning(diagnose, fault, kind, late_s):
    [event] = diagnose(table.run(21, fault), PUT)[1].events
    assert event.type == kind
    assert 0 <= event.start_s - FAULT_S <= late_s
