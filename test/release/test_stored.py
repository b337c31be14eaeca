"""What release 4180b71 wrote opens whole. `4180b71/README.md` says how each file was made."""

import json
import shutil
from pathlib import Path

import pytest
from release.surface import run

from guardian_ros import Guardian, Settings
from guardian_ros.core.stop import Stop
from guardian_ros.episodes import read_folder
from guardian_ros.runtimes.base import Turn
from guardian_ros.runtimes.load import load_runtime

DATA = Path(__file__).parent / "4180b71"


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def outcomes_of(judge, recording):
    found = {}
    with Guardian(Settings(judge=str(judge), runtime="cpu", threads=1)) as guardian:
        for episode in read_folder(recording):
            start, end = ({view.name: view.files[n] for view in episode.views} for n in (0, -1))
            found[episode.id] = guardian.verify(episode.instruction, start, end)
    return found


def test_its_judge_gives_the_same_answers():
    found = outcomes_of(DATA / "judge", DATA / "episodes")
    released = rows(DATA / "evaluation/verdicts.jsonl")
    assert {row["outcome"] for row in released} == {"pass", "fail"}
    for row in released:
        verdict = found[row["id"]]
        assert (verdict.outcome, verdict.category) == (row["outcome"], row["category"])
        assert verdict.p_success == pytest.approx(row["p_success"], abs=1e-3)


def test_its_recording_opens_whole():
    episodes, stored = (
        list(read_folder(DATA / "recording")),
        rows(DATA / "recording/episodes.jsonl"),
    )
    assert len(episodes) == len(stored) == 4
    for episode, row in zip(episodes, stored, strict=True):
        assert (episode.id, episode.extra["verdict"]) == (row["id"], row["verdict"])
        (view,) = episode.question().views
        assert view.start.shape == view.end.shape == (128, 128, 3)


def test_its_export_gives_the_same_token():
    runtime = load_runtime(Settings(model=str(DATA / "export"), runtime="cpu", threads=1))
    (view,) = next(read_folder(DATA / "episodes")).question().views
    (token,) = runtime.generate([Turn("user", (view.start, "Did it work?"))], 1, Stop())
    runtime.close()
    released = json.loads((DATA / "token.json").read_text())
    assert token.text == released["text"]
    assert token.alternatives[token.text] == pytest.approx(released["p"], rel=1e-3)


def test_its_evaluation_cache_opens_and_its_evaluation_can_be_compared(tmp_path):
    cache, out = shutil.copytree(DATA / "cache", tmp_path / "cache"), tmp_path / "out"
    flags = ["--judge", DATA / "judge", "--runtime=cpu", "--threads=1", "--cache-dir", cache]
    status, printed, _ = run("evaluate", DATA / "episodes", *flags, "--out", out, "--json")
    figures, released = (
        json.loads(printed),
        json.loads((DATA / "evaluation/summary.json").read_text()),
    )
    assert status == 0
    assert released.keys() <= figures.keys()
    assert figures["verdicts"] == released["verdicts"]
    status, printed, _ = run("compare", DATA / "evaluation", out, "--json")
    compared = json.loads(printed)
    assert (status, compared["episodes"], compared["fixed"], compared["broken"]) == (0, 4, 0, 0)


def test_a_second_judge_and_recording(public_data):
    folder = public_data / "released/4180b71"
    if not folder.is_dir():
        pytest.skip("no second set")
    found = outcomes_of(folder / "judge", folder / "recording")
    released = json.loads((folder / "outcomes.json").read_text())
    assert {name: verdict.outcome for name, verdict in found.items()} == released
