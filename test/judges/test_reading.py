import pytest

from guardian_ros.core.verdict import Region
from guardian_ros.judges.head.reading import Reading, Sighting
from guardian_ros.judges.head.vocabulary import Phrase

REGION = Region("top", 0, 0, 1, 1, "")


@pytest.mark.parametrize(
    ("worked", "seen", "passed", "words"),
    [
        (0.999, "red", False, "looks done (P 1.00), but less surely than a PASS needs"),
        (0.999, "blue", False, "it saw 'blue'"),
        (0.1, "red", False, "does not look done (P 0.10)"),
        (0.3, "red", True, "is doubtful, but above the threshold (P 0.30)"),
        (0.9, "red", True, "looks done (P 0.90)."),
    ],
)
def test_the_reasoning_agrees_with_its_own_figures(worked, seen, passed, words):
    sighting = Sighting(Phrase(("red",), False), 0.98 if seen == "red" else 0.1, (seen,), REGION)
    assert words in Reading(worked, "no_progress", REGION, [sighting]).explain(passed=passed)[0]
