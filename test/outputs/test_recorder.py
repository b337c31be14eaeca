import errno
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from damage import scene
from fakes import FAIL, PASS

from guardian_ros.core.errors import SetupError
from guardian_ros.core.request import Report, Request
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import Timeline, View
from guardian_ros.core.verdict import undecided
from guardian_ros.episodes import Episode, read_folder
from guardian_ros.episodes.search import find_data_sets
from guardian_ros.outputs import recorder as module
from guardian_ros.outputs.recorder import Recording


def report(seed=0, judgement=PASS):
    verdict = Request("a", "grasp the cup", episode_id="run-1").verdict(judgement)
    views = (View("front", scene(seed), scene(seed, 30)),)
    return Report(verdict=verdict, timeline=Timeline(views), start_stamps=(1,), end_stamps=(2,))


def ids(folder):
    return [episode.id for episode in read_folder(folder) if isinstance(episode, Episode)]


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_verdict_is_kept_beside_the_frames_and_is_never_the_label(tmp_path):
    Recording(tmp_path, 10**9).save("one", report(judgement=FAIL))
    (episode,) = read_folder(tmp_path)
    assert (episode.success, episode.category) == (None, "")
    assert episode.extra["verdict"]["category"] == "no_progress"
    assert (episode.instruction, episode.extra["group"]) == ("grasp the cup", "run-1")
    assert abs(episode.question().views[0].end.astype(int) - scene(0, 30)).mean() < 2


def test_attempts_without_frames_and_diagnoses_are_kept_but_are_not_episodes(tmp_path):
    recording = Recording(tmp_path, 10**9)
    recording.save("one", report())
    recording.save("two", Report(Request("b", "push").verdict(undecided("stale_camera", "None."))))
    recording.save_diagnosis("one", {"instruction": "grasp the cup", "events": []})
    (found,) = find_data_sets([tmp_path])
    assert [episode.id for episode in found.read(Settings(), tmp_path)] == ["one"]
    unjudged = json.loads((tmp_path / "unjudged.jsonl").read_text())
    assert (unjudged["id"], unjudged["verdict"]["fault"]) == ("two", "stale_camera")


def test_the_quota_holds_across_restarts_and_recording_resumes_with_room(tmp_path, monkeypatch):
    folder = tmp_path / "recorded"
    for run in range(2):
        recording = Recording(folder, 200_000)
        for n in range(12):
            recording.save(f"{run}-{n}", report(n))
    assert 150_000 < size_of(folder) <= 200_000
    assert ids(folder)[0] == "0-0"
    assert (recording.saved, recording.lost) == (0, 12)
    assert "record_quota_mb" in recording.problem
    shutil.move(folder, tmp_path / "archive")
    monkeypatch.setattr(module, "_RECOUNT_S", 0)
    recording.save("later", report())
    assert (ids(folder), recording.problem) == (["later"], "")


def test_a_full_disk_loses_only_the_attempt_in_hand(tmp_path, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    recording = Recording(tmp_path, 10**9)
    recording.save("before", report(1))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_half)
        recording.save("during", report(2))
    assert (recording.lost, recording.problem) == (1, "No space left on device")
    with (tmp_path / "episodes.jsonl").open("a") as index:
        index.write('{"version": 1, "id": "cut sh')
    recording.save("after", report(3))
    assert ids(tmp_path) == ["before", "after"]


def test_a_kill_leaves_every_saved_attempt_whole(tmp_path):
    program = f"""
import itertools, pathlib, sys
sys.path[:0] = {[str(Path(__file__).parent), *sys.path]!r}
from test_recorder import Recording, report
recording = Recording(pathlib.Path({str(tmp_path)!r}), 10**9)
for n in itertools.count():
    recording.save(str(n), report(n))
    print(n, flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        saved = [process.stdout.readline().decode().strip() for _ in range(20)]
        process.send_signal(signal.SIGKILL)
        saved += process.stdout.read().decode().split()
    episodes = [episode for episode in read_folder(tmp_path) if isinstance(episode, Episode)]
    assert [episode.id for episode in episodes][: len(saved)] == saved
    assert all(episode.question().views[0].end.shape == (120, 160, 3) for episode in episodes)


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="record_dir"):
        Recording(tmp_path / "file", 10**9)
