"""A signal judge meets what real drivers do. Each verdict is on a fresh attempt."""

import collections
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from release.surface import run

from guardian_ros import Guardian
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import Samples, Signal
from guardian_ros.episodes import EpisodeWriter, read_folder

FAULTS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/driver_faults.py"))["FAULTS"]
CHANNELS = tuple(f"{part}_{axis}" for part in ("force", "torque") for axis in "xyz")
PULL = "pick the apple"


def pull(seed, worked):
    """The force rises, and then snaps to nothing or, in a failure, slips away."""
    rng = np.random.default_rng(seed)
    times = np.arange(rng.integers(190, 230)) / 100
    at = rng.uniform(1.1, 1.3)
    force = np.interp(
        times, [0.4, at, at + (0.001 if worked else 0.3)], [0, rng.uniform(12, 18), 0]
    )
    values = np.outer(force, [*rng.normal(0, 0.1, 2), 1, *rng.normal(0, 0.01, 3)])
    values += rng.normal(0, 0.03, values.shape) + rng.choice([-1, 1], 6) * rng.uniform(2, 4, 6)
    return Samples(CHANNELS, times, values, "tool0")


def question(samples):
    return Question("", PULL, signals=(Signal("wrench", lambda: samples),))


def taught(home, questions):
    writer = EpisodeWriter(home / "episodes")
    for n, (asked, success) in enumerate(questions):
        writer.append(str(n), asked, success=success)
    status, printed, errors = run("teach", writer.folder, "--out", home / "judge", "--force")
    assert status == 0, printed + errors
    return Guardian(judge=home / "judge")


@pytest.fixture(scope="module", params=[0, 5], ids=["successes", "both"])
def guardian(request, tmp_path_factory):
    examples = [(question(pull(n, n < 10)), n < 10) for n in range(10 + request.param)]
    return taught(tmp_path_factory.mktemp("pulls"), examples)


def verdicts(guardian, worked, fault=lambda samples, rng: samples):
    rng = np.random.default_rng(0)
    return [guardian.ask(question(fault(pull(n, worked), rng))) for n in range(100, 110)]


def counted(found):
    return collections.Counter(str(verdict.outcome) for verdict in found)


def test_a_slip_fails_though_it_pulls_as_hard(guardian):
    assert counted(verdicts(guardian, False)) == {"fail": 10}
    assert counted(verdicts(guardian, True))["pass"] >= 7  # The share that `teach` asks for.


@pytest.mark.parametrize("name", FAULTS)
def test_no_fault_turns_a_verdict_round(guardian, name):
    assert not counted(verdicts(guardian, False, FAULTS[name]))["pass"]
    if name != "ten samples 20 N too high":  # A tenth of a second may be a real push.
        clean = counted(verdicts(guardian, True))["fail"]
        assert counted(verdicts(guardian, True, FAULTS[name]))["fail"] <= clean + 1


@pytest.mark.parametrize(
    ("name", "fault", "words"),
    [
        ("frozen from halfway", "frozen_signal", "repeated one reading"),
        ("one axis frozen", "frozen_signal", "force_z"),
        ("silent for 0.4 s", "stale_signal", "silent for 0.4"),
        ("at 10 Hz", "bad_signal", "rate of 10 Hz"),
        ("each reading sent ten times", "bad_signal", "taught at 100 Hz"),
        ("zeroed after 0.2 s", "bad_signal", "zeroed 0.2 s"),
        ("turned 90 degrees about x", "bad_signal", "axes"),
        ("in millinewtons", "bad_signal", "unit"),
    ],
)
def test_the_cause_is_named(guardian, name, fault, words):
    found = verdicts(guardian, True, FAULTS[name])
    assert {(v.fault, "'wrench'" in v.reasoning, words in v.reasoning) for v in found} == {
        (fault, True, True)
    }


def test_another_frame_id_is_named(guardian):
    verdict = guardian.ask(question(replace(pull(100, True), frame_id="base_link")))
    assert (verdict.fault, "frame_id 'base_link'" in verdict.reasoning) == ("bad_signal", True)


def test_a_players_repeats_before_and_after_change_nothing(guardian):
    def padded(samples, rng):
        values = np.pad(samples.values, ((30, 40), (0, 0)), "edge")
        return replace(samples, times=np.arange(len(values)) / 100, values=values)

    for worked in (True, False):
        assert counted(verdicts(guardian, worked, padded)) == counted(verdicts(guardian, worked))


@pytest.mark.parametrize("knock_is_good", [True, False])
def test_a_spike_that_belongs_to_the_task_is_kept(tmp_path, knock_is_good):
    def knocked(seed, knock):
        samples = pull(seed, True)
        samples.values[170, 0] += 10 * knock
        return question(samples)

    guardian = taught(tmp_path, [(knocked(n, n % 2), n % 2 == knock_is_good) for n in range(16)])
    outcomes = [guardian.ask(knocked(100, knock)).outcome for knock in (True, False)]
    assert outcomes == (["pass", "fail"] if knock_is_good else ["fail", "pass"])


def test_a_released_force_judge_still_judges_and_knows_its_limits(public_data):
    guardian = Guardian(judge=public_data / "released/28693c1/force_judge")
    episodes, rng = (
        list(read_folder(public_data / "cells/apple_picks"))[::10],
        np.random.default_rng(0),
    )
    assert sum(guardian.ask(e.question()).passed == e.success for e in episodes) >= 29
    for episode in episodes:
        samples = episode.signals[0].read()
        spiked, frozen = (
            guardian.ask(question(FAULTS[name](samples, rng)))
            for name in ("one sample 20 N too high", "frozen from halfway")
        )
        assert (spiked.passed and not episode.success, frozen.fault) == (False, "frozen_signal")
