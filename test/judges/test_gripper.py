from dataclasses import replace

import numpy as np
import pytest
from damage import scene
from drawn_signals import TIMES, gripper, stroke
from fake_server import FakeServer, completion
from fakes import ScriptedJudge
from release.surface import run

from guardian_ros import Guardian, InputError, Settings
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Signal, View
from guardian_ros.episodes import EpisodeWriter
from guardian_ros.judges.signals.gripper import NAME
from guardian_ros.judges.signals.numbers import plain

START, END = scene(0), scene(0, 30)
CARRY = "move grasped object to bin"
CASES = [
    ("grasp the cup", (1, 1), "no_gripper_close"),
    ("grasp the cup", (1, 0.5, 1), "no_gripper_close"),
    ('grasp(object="cup")', (1, 0), "imprecise_grasp_or_push"),
    ("Pick up the cup", (0, 1, 0.5, 0), "imprecise_grasp_or_push"),
    (CARRY, (0.5, 0), "wrong_state_or_placement"),
    (CARRY, (0.5, 1), "wrong_state_or_placement"),
    ("put the cup in the bin", (0.5, 0), "wrong_state_or_placement"),
    ("release", (0.5, 0.5), "no_progress"),
    ("release the cup", (0.5, 0.5), "no_progress"),
    ("open the gripper", (0, 0), "no_progress"),
    ("carry the cup to the bin", (0.5, 0), "wrong_state_or_placement"),
    ("lift up the cup", (0.5, 0), "wrong_state_or_placement"),
    ("pick it up", (1, 0), "imprecise_grasp_or_push"),
    # The rest is for the cameras.
    ("grasp the cup", (1, 0.5), ""),
    ("grasp the wide box", (1, 0.92), ""),
    ("grasp the sheet of paper", (1, 0.001), ""),
    ("grasp the coin", (1, 0.02), ""),
    (CARRY, (0.5, 0.5), ""),
    (CARRY, (0.001, 0.001), ""),
    ("put the cup in the bin", (0.5, 1, 0), ""),
    ("pick up the cup and put it in the bin", (1, 0.5, 1), ""),
    ("pick the cup into the bin", (1, 0.5, 1), ""),
    ("push the box", (0.5, 0), ""),
    ("release", (0.5, 1), ""),
    ("Release the latch", (0, 0), ""),
    ("release the brakes", (0.5, 0.5), ""),
    ("release the drawer", (0, 0), ""),
    ("pick up the label", (1, 0), ""),
    ("grasp red_gasket", (1, 0), ""),
    ("grab a snapshot", (1, 1), ""),
    ("pick up the cup, hand it over", (1, 0.5, 1), ""),
    ("pick & sort the cup", (1, 0.5, 1), ""),
    ("carry the cup to the bin", (0.5, 1), ""),
    ("carry out the inspection", (0.5, 1), ""),
    ("move to the button", (0.5, 0), ""),
    ("raise the left arm", (0.5, 0), ""),
]


def verify(subtask, series, **options):
    judge = ScriptedJudge()
    verdict = Guardian(judge=judge, **options).verify(
        subtask, START, END, signals={"gripper": series}
    )
    return verdict, judge.asked


@pytest.mark.parametrize("ends", [{"open": 0.04, "closed": 0.0}, {"open": 0.0, "closed": 0.79}])
@pytest.mark.parametrize(("subtask", "shares", "category"), CASES)
def test_the_gripper_overrules_the_camera_without_asking_it(ends, subtask, shares, category):
    verdict, asked = verify(subtask, stroke(*shares, **ends), **gripper(**ends))
    assert (verdict.category, verdict.passed, len(asked)) == (category, not category, not category)


def test_the_reasoning_gives_the_measured_values_and_the_moment():
    verdict, _ = verify(CARRY, stroke(0.5, 0, noise=0), **gripper())
    assert verdict.reasoning == (
        "The object was lost while it was carried: 'gripper' went from 0.04 to 0. It reads 0.08 "
        "when open, and 0 when closed on nothing. It was last held 0.7 s after the start."
    )


@pytest.mark.parametrize(
    ("subtask", "shares", "alone"),
    [
        ("grasp the cup", (1, 0.5), True),
        ("release", (0.5, 1), True),
        ("grasp the cup", (0.5, 0.5), False),
        ("grasp the coin", (1, 0.02), False),
        (CARRY, (0.5, 0.5), False),
    ],
)
def test_it_may_pass_grasps_and_releases_and_says_that_this_is_all(subtask, shares, alone):
    verdict, asked = verify(subtask, stroke(*shares), **gripper(may_pass=True))
    assert (verdict.passed, not asked, "all that was checked" in verdict.reasoning) == (
        True,
        alone,
        alone,
    )


@pytest.mark.parametrize("readings", [(False, True), (101_000.0, 40_000.0)])
@pytest.mark.parametrize(
    ("subtask", "held", "category"),
    [
        ("grasp the box", (0, 1), ""),
        ("grasp the box", (0, 0), "imprecise_grasp_or_push"),
        (CARRY, (1, 0), "wrong_state_or_placement"),
        ("release", (1, 1), "no_progress"),
        ("release", (1, 0), ""),
    ],
)
def test_a_vacuum_gripper_by_its_switch_or_its_pressure(readings, subtask, held, category):
    values, ends = np.repeat([readings[n] for n in held], 100), (0.0, 0.0)
    if readings[0]:
        values, ends = values + np.sin(TIMES), readings
    assert verify(subtask, (TIMES, values), **gripper(*ends, role="vacuum"))[0].category == category


def test_the_other_arm_may_have_done_it():
    both = gripper(name="left") | gripper(name="right") | {"signals": ["left", "right"]}
    guardian = Guardian(judge=ScriptedJudge(), **both)
    for right, passed in (((1, 0.5), True), ((1, 0), False)):
        signals = {"left": stroke(1, 1), "right": stroke(*right)}
        assert guardian.verify("grasp the cup", signals=signals).passed == passed


def spoilt(value, where):
    times, values = stroke(1, 0.5)
    values[where] = value
    return times, values


@pytest.mark.parametrize(
    ("series", "fault", "words"),
    [
        ((TIMES, np.zeros(200)), "frozen_signal", "never moves"),
        (spoilt(np.nan, 50), "bad_signal", "not finite"),
        (spoilt(np.inf, 199), "bad_signal", "not finite"),
        (spoilt(np.nan, slice(None)), "bad_signal", "no finite value"),
        (spoilt(0, slice(1, None, 2)), "bad_signal", "second node"),
        (spoilt(0, slice(49, None, 50)), "bad_signal", "second node"),
        ((TIMES, {"elbow": TIMES, "wrist": TIMES}), "bad_signal", "elbow, wrist"),
    ],
    ids=range(7),
)
def test_a_faulty_signal_is_named_if_required_and_otherwise_left_out(series, fault, words):
    verdict, _ = verify("grasp the cup", series, **gripper())
    assert (verdict.fault, "'gripper'" in verdict.reasoning, words in verdict.reasoning) == (
        fault,
        True,
        True,
    )
    assert verify("grasp the cup", series, **gripper(required=False))[0].passed


@pytest.mark.parametrize(
    ("first", "last"), [(3, 120), (0, -0.79), (0, -0.3), (0.79, 1.5), (0, 0.008)], ids=str
)
def test_readings_that_do_not_fit_the_range_prove_nothing(first, last):
    series = stroke(1, 0, open=first, closed=last)
    verdict, _ = verify("grasp the cup", series, **gripper(0.0, 0.79, may_pass=True))
    assert (verdict.fault, "`closed` is 0.79" in verdict.reasoning) == ("bad_signal", True)
    assert verify("grasp the cup", series, **gripper(0.0, 0.79, required=False))[1]


@pytest.mark.parametrize(
    ("step", "shown", "exempt"),
    [
        ("Grab the red block", (1, 0.5, 1), True),
        ("pick up the decal", (1, 0), True),
        ("Grab the red block", (1, 0.5), False),
    ],
)
def test_a_rule_that_the_demonstrations_break_is_off_for_their_task(tmp_path, step, shown, exempt):
    def signals(seed, shares):
        times, values = stroke(*shares)
        return (Signal.of("gripper", times, values + seed * 1e-6),)

    writer = EpisodeWriter(tmp_path / "episodes")
    for n in range(6):
        writer.append(str(n), Question("", step, signals=signals(n, shown)), success=True)
    assert run("teach", writer.folder, "--out", tmp_path / "judge")[0] == 0
    guardian = Guardian(judge=tmp_path / "judge", **gripper())
    assert guardian.ask(Question("", step, signals=signals(3, shown))).passed
    for subtask, ruled in ((step, not exempt), ("grasp the cup", True)):
        verdict = guardian.ask(Question("", subtask, signals=signals(3, (1, 1))))
        assert (verdict.passed, verdict.judge == NAME) == (False, ruled)


def test_a_gripper_that_has_moved_before_may_stay_exactly_open():
    guardian = Guardian(judge=ScriptedJudge(), **gripper(0.0, 0.79))
    guardian.verify("release", signals={"gripper": stroke(0.5, 1, open=0, closed=0.79)})
    still = {"gripper": (TIMES, np.zeros(200))}
    assert guardian.verify("grasp the cup", signals=still).category == "no_gripper_close"


def test_a_required_signal_that_is_absent_or_constant_is_unknown():
    guardian = Guardian(judge=ScriptedJudge(), **{"signals": ["force"]})
    assert guardian.verify("push", START, END).fault == "stale_signal"
    assert (
        guardian.verify("push", signals={"force": (TIMES, np.ones(200))}).fault == "frozen_signal"
    )


@pytest.mark.parametrize(
    ("series", "words"),
    [
        (([0, 1], [1]), "a value or a row"),
        (([1, 0], [1, 2]), "in order"),
        (([0], ["x"]), "numbers"),
        ([1], "seconds, values"),
    ],
)
def test_bad_input_is_refused(series, words):
    with pytest.raises(InputError, match=words):
        verify("grasp", series)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"signal.gripper.open": 0}, "two readings"),
        ({"signal.gripper.role": "griper"}, "Did you mean 'gripper'"),
        ({"signal.hand.topic": "a"}, "'signals' does not list"),
    ],
)
def test_bad_settings_are_refused(change, words):
    with pytest.raises(InputError, match=words):
        Settings.from_parameters(gripper() | change)


def test_no_signal_reaches_a_language_model():
    seen = []
    server = FakeServer(lambda request: seen.append(request) or completion("No"))
    with server, Guardian(server_url=server.url, check_server=False, explain="always") as guardian:
        plain = Question("", "push the box", (View("front", START, END),))
        guardian.ask(plain)
        without = seen[:]
        felt = replace(plain, signals=(Signal.of("telltale", TIMES, TIMES + 12345),))
        guardian.ask(felt)
        guardian.judge.decide(felt, 60)  # Even past the screening.
    assert without
    assert seen == 3 * without


def test_with_no_camera_one_signal_is_needed_though_all_are_optional():
    guardian = Guardian(judge=ScriptedJudge(), **gripper(required=False))
    assert guardian.verify("push", signals={"gripper": spoilt(np.nan, 50)}).fault == "bad_signal"


def test_no_reading_is_shown_with_an_exponent():
    assert [plain(n) for n in (-4.6123e-05, -0.0, 1000.4, 0.08)] == [
        "-0.0000461",
        "0",
        "1000",
        "0.08",
    ]
