import collections
import errno
import json
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from damage import scene
from fakes import FAIL, PASS

from guardian_ros.core.errors import SetupError
from guardian_ros.core.question import Question
from guardian_ros.core.request import Report, Request
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import Frame, Timeline, View
from guardian_ros.core.verdict import undecided
from guardian_ros.episodes import Episode, read_folder, rows
from guardian_ros.episodes.label_log import Label, add_label
from guardian_ros.episodes.search import find_data_sets
from guardian_ros.episodes.writer import BRIEF, ENDS, SMALL, EpisodeWriter
from guardian_ros.outputs.budget import MONTH_DAYS, Budget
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
    recording.add_row(
        "diagnoses.jsonl", {"id": "one", "instruction": "grasp the cup", "events": []}
    )
    (found,) = find_data_sets([tmp_path])
    assert [episode.id for episode in found.read(Settings(), tmp_path)] == ["one"]
    unjudged = json.loads((tmp_path / "unjudged.jsonl").read_text())
    assert (unjudged["id"], unjudged["verdict"]["fault"]) == ("two", "stale_camera")


def shown(seed=0):
    found = report(seed)
    return replace(found, verdict=replace(found.verdict, episode_id="demonstration-1"))


def test_past_the_quota_rows_and_demonstrations_go_on_and_nothing_is_recounted(
    tmp_path, monkeypatch
):
    folder, counts, run = tmp_path / "recorded", [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: counts.append(a) or run(*a, **k))
    for start in range(2):
        recording = Recording(folder, 200_000)
        for n in range(12):
            recording.save(f"{start}-{n}", report(n))
    assert 150_000 < size_of(folder / "frames") < 230_000
    assert len(ids(folder)) + len((folder / "unjudged.jsonl").read_text().splitlines()) == 24
    assert (recording.lost, len(counts)) == (12, 2)
    assert "record_quota_mb" in recording.problem
    recording.save("shown", shown())
    assert (ids(folder)[0], ids(folder)[-1], len(counts)) == ("0-0", "shown", 2)
    shutil.move(folder, tmp_path / "archive")
    recording.save("later", report())
    assert (ids(folder), recording.problem) == (["later"], "")
    for n in range(24):  # It is emptied before it is full, too.
        recording.save(str(n), report(n))
        shutil.rmtree(folder / "frames")
    assert (len(ids(folder)), recording.lost) == (25, 12)


def test_pictures_leave_the_end_of_the_disk_to_rows_and_demonstrations(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**8, total=10**11))
    recording = Recording(tmp_path, 10**9)
    recording.save("routine", report())
    recording.save("shown", shown())
    assert ids(tmp_path) == ["shown"]
    assert "routine" in (tmp_path / "unjudged.jsonl").read_text()
    assert "nearly full" in recording.problem


@pytest.mark.parametrize("failures", [0.05, 0.5])
def test_the_default_quota_lasts_a_month_and_failures_get_the_most(failures):
    """The sizes are those of two VGA cameras."""
    sizes = {"": 5_000_000, "brief": 400_000, "ends": 400_000, "small": 27_000, None: 1_500}
    budget, rng = Budget(10**10, MONTH_DAYS, 0, 0), random.Random(0)
    verdicts = [report(judgement=judgement).verdict for judgement in (PASS, FAIL)]
    kept = collections.Counter()
    for second in range(0, 30 * 86_400, 10):
        failed = rng.random() < failures
        detail = budget.detail_of(verdicts[failed], min(1, 5 * rng.random()), second)
        budget.spend(sizes[detail and detail.name])
        kept[failed, detail and detail.name] += 1
    assert sum(sizes[name] * count for (_, name), count in kept.items()) < 10**10
    assert kept[True, None] == kept[False, None] == 0
    assert kept[True, "brief"] > 3000 > kept[False, "brief"] > 0


@pytest.mark.parametrize(
    ("detail", "frames", "width"), [(BRIEF, 10, 640), (ENDS, 2, 640), (SMALL, 2, 320)]
)
def test_less_detail_keeps_the_start_and_the_end(tmp_path, detail, frames, width):
    clip = [Frame.of(n / 5, np.full((480, 640, 3), 4 * n, np.uint8)) for n in range(51)]
    EpisodeWriter(tmp_path).append("a", Question("", "lift", (View("top", frames=clip),)), detail)
    [view] = next(read_folder(tmp_path)).views
    assert (len(view.frames), view.end.shape[1]) == (frames, width)
    assert [view.start.mean(), view.end.mean()] == pytest.approx([0, 200], abs=2)


def test_a_retention_clears_only_old_unlabelled_attempts(tmp_path):
    def name(days):
        return time.strftime("%Y%m%dT%H%M%SZ-0", time.gmtime(time.time() - days * 86_400))

    ahead, old, labelled, withdrawn, demonstration, recent, new = map(name, (-9, 9, 8, 7, 6, 2, 0))
    recording = Recording(tmp_path, 10**9)
    for one in (ahead, old, labelled, withdrawn, demonstration, recent):
        recording.save(one, shown() if one == demonstration else report())
    add_label(tmp_path, Label(labelled, True))
    add_label(tmp_path, Label(withdrawn, None))
    assert len(ids(tmp_path)) == 6
    Recording(tmp_path, 10**9, keep_days=3).save(new, report())
    assert ids(tmp_path) == [ahead, labelled, withdrawn, demonstration, recent, new]
    assert len(list((tmp_path / "frames").iterdir())) == 12
    assert old in (tmp_path / "episodes.jsonl").read_text()


def test_the_newest_row_is_found_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_BLOCK_BYTES", 7)
    (path := tmp_path / "rows").write_text('{"id": "a", "n": 1}\n{"id": "b"}\n{"id": "a"}\n{"a"')
    assert list(rows.newest_with(path, "a")) == [{"id": "a"}, {"id": "a", "n": 1}]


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
    assert (recording.lost, recording.problem) == (1, "Not recording: No space left on device")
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
