"""The layouts here follow what LeRobot 0.3.3 (v2.1) and 0.4.4 to 0.7.1 (v3.0) write."""

import io
import json
import os
import shutil
import subprocess
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pytest
from footage import flat, shade, write_video
from PIL import Image
from pyarrow import parquet

from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.episodes.readers.lerobot import read_lerobot
from guardian_ros.evaluate.corpus import Corpus, Selection

TASKS = ["lift", "open", "close"]
TASK_OF_FRAME = [[0] * 7, [0] * 5, [1] * 4 + [2] * 6]
SHADES = [range(0, 70, 10), range(70, 120, 10), range(120, 220, 10)]
KEY = "observation.images.wrist"
PATHS = {
    "v2.1": (
        "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    ),
    "v3.0": (
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    ),
}


def png(grey):
    content = io.BytesIO()
    Image.fromarray(flat(grey)).save(content, "PNG")
    return {"bytes": content.getvalue(), "path": "frame.png"}


def write(root, version, dtype="video"):
    def made(name):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        return root / name

    def table(name, rows):
        parquet.write_table(pyarrow.Table.from_pylist(rows), made(name))

    features = {
        KEY: {"dtype": dtype},
        "observation.images.range": {"dtype": "video", "info": {"video.is_depth_map": True}},
        "next.success": {"dtype": "bool"},
        "observation.state": {"dtype": "float32", "shape": [2], "names": {"motors": ["a", "b"]}},
        "action": {"dtype": "float32", "shape": [2]},
    }
    info = {"codebase_version": version, "fps": 10, "chunks_size": 2, "features": features}
    info["data_path"], info["video_path"] = PATHS[version]
    made("meta/info.json").write_text(json.dumps(info))
    episodes, frames = [], []
    for n, tasks in enumerate(TASK_OF_FRAME):
        names = sorted({TASKS[task] for task in tasks})
        episodes.append({"episode_index": n, "tasks": names, "length": len(tasks)})
        frames.append(
            [
                {"episode_index": n, "frame_index": i, "task_index": task}
                | {"next.success": n == 1 and i >= 3, KEY: png(SHADES[n][i])}
                | {"observation.state": [n, i]}
                for i, task in enumerate(tasks)
            ]
        )
    if version == "v2.1":
        made("meta/episodes.jsonl").write_text("\n".join(map(json.dumps, episodes)))
        rows = (json.dumps({"task_index": n, "task": task}) for n, task in enumerate(TASKS))
        made("meta/tasks.jsonl").write_text("\n".join(rows))
        for n in range(3):
            table(f"data/chunk-00{n // 2}/episode_00000{n}.parquet", frames[n])
            write_video(made(f"videos/chunk-00{n // 2}/{KEY}/episode_00000{n}.mp4"), SHADES[n])
        return root
    for episode, shades in zip(episodes, SHADES, strict=True):
        for prefix in ("data", f"videos/{KEY}"):
            episode |= {f"{prefix}/chunk_index": 0, f"{prefix}/file_index": 1}
        episode[f"videos/{KEY}/from_timestamp"] = shades[0] / 100
    table("meta/episodes/chunk-000/file-000.parquet", episodes)
    rows = [{"task_index": n, "__index_level_0__": task} for n, task in enumerate(TASKS)]
    table("meta/tasks.parquet", rows)
    table("data/chunk-000/file-001.parquet", [frame for part in frames for frame in part])
    write_video(made(f"videos/{KEY}/chunk-000/file-001.mp4"), range(0, 220, 10))
    return root


@pytest.mark.parametrize("version", PATHS)
@pytest.mark.parametrize("dtype", ["video", "image"])
def test_each_episode_gets_its_own_first_and_last_frame(tmp_path, version, dtype):
    found = []
    for episode in read_lerobot(write(tmp_path, version, dtype), "arm"):
        [view] = episode.question().views
        assert (view.name, view.moving) == ("wrist", True)
        frames = shade(view.start), shade(view.end)
        found.append((episode.id, episode.instruction, episode.success, *frames))
    assert found == [
        ("0", "lift", False, 0, 60),
        ("1", "lift", True, 70, 110),
        ("2#0", "open", None, 120, 150),
        ("2#1", "close", None, 160, 210),
    ]


def test_a_missing_file_costs_one_episode(tmp_path):
    (write(tmp_path, "v2.1") / "data/chunk-000/episode_000001.parquet").unlink()
    first, skipped, *rest = read_lerobot(tmp_path, "arm")
    assert (first.id, len(rest)) == ("0", 2)
    assert skipped.where.endswith("episodes.jsonl:2")
    assert "episode_000001.parquet" in skipped.reason


@pytest.mark.parametrize(
    ("info", "words"),
    [
        ('{"codebase_version": "v4.0"}', "versions 2 and 3"),
        ("{}", "is missing"),
        ("{", "info.json"),
    ],
)
def test_bad_metadata(tmp_path, info, words):
    (write(tmp_path, "v3.0") / "meta/info.json").write_text(info)
    with pytest.raises(InputError, match=words):
        list(read_lerobot(tmp_path, "arm"))


@pytest.mark.parametrize("version", PATHS)
def test_what_was_measured_is_a_signal(tmp_path, version):
    *_, last = read_lerobot(write(tmp_path, version), "arm")
    (signal,) = last.question().signals
    samples = signal.read()
    assert (signal.name, samples.channels, samples.times[-1]) == ("state", ("a", "b"), 0.5)
    assert samples.values[[0, -1]].tolist() == [[2, 4], [2, 9]]


EPISODES, DATA = "meta/episodes/chunk-000/file-000.parquet", "data/chunk-000/file-001.parquet"


def change(path, new):
    """Give each row of a table the columns `new(row)`."""
    rows = [row | new(row) for row in parquet.read_table(path).to_pylist()]
    parquet.write_table(pyarrow.Table.from_pylist(rows), path)


def declare(root, features=(), without="", **keys):
    info = json.loads((root / "meta/info.json").read_text()) | keys
    info["features"] |= dict(features)
    info["features"].pop(without, None)
    (root / "meta/info.json").write_text(json.dumps(info))


def shades(episode):
    [view] = episode.question().views
    return shade(view.start), shade(view.end)


def test_a_video_shorter_than_its_episode_ends_at_its_own_last_frame(tmp_path, caplog):
    ends = [0.7, 1.2, 2.2]
    change(
        write(tmp_path, "v3.0") / EPISODES,
        lambda row: {
            "length": row["length"] + 2 * (row["episode_index"] == 0),
            f"videos/{KEY}/to_timestamp": ends[row["episode_index"]],
        },
    )
    found = [shades(episode) for episode in read_lerobot(tmp_path, tmp_path.name)]
    assert found == [(0, 60), (70, 110), (120, 150), (160, 210)]
    assert caplog.text.count("fewer frames") == 1


def as_language(root):
    rows = [("subtask", "raise", 0.3), ("plan", "1. reach", 0.0), ("subtask", "reach", 0.0)]
    rows = [{"style": style, "content": text, "timestamp": at + 1e-7} for style, text, at in rows]
    change(root / DATA, lambda row: {"language_persistent": [] if row["episode_index"] else rows})
    declare(root, {"language_persistent": {"dtype": "language", "shape": [1]}})


def as_index(root):
    change(
        root / DATA,
        lambda row: {"subtask_index": -1 if row["episode_index"] else int(row["frame_index"] > 2)},
    )
    rows = [{"subtask_index": n, "subtask": name} for n, name in enumerate(("reach", "raise"))]
    parquet.write_table(pyarrow.Table.from_pylist(rows), root / "meta/subtasks.parquet")
    declare(root, {"subtask_index": {"dtype": "int64", "shape": [1]}})


def as_sarm(root, prefix=""):
    lists = {"names": ["reach", "raise"], "start_frames": [0, 3], "end_frames": [2, 10]}
    change(
        root / EPISODES,
        lambda row: (
            {"sparse_subtask_names": ["task"]}
            | {
                f"{prefix}subtask_{k}": None if row["episode_index"] else v
                for k, v in lists.items()
            }
        ),
    )


@pytest.mark.parametrize(
    "annotate", [as_language, as_index, as_sarm, lambda root: as_sarm(root, "dense_")]
)
def test_each_subtask_is_an_episode(tmp_path, annotate):
    def listed(**how):
        return list(Corpus(Selection(paths=[tmp_path], **how), Settings(), tmp_path).episodes())

    annotate(write(tmp_path, "v3.0"))
    # The first episode failed, so that its steps are no demonstrations.
    found = listed(demonstrations=True)[:3]
    assert [(e.id, e.task, e.instruction, e.success, *shades(e)) for e in found] == [
        ("0#0", "lift", "reach", None, 0, 20),
        ("0#1", "lift", "raise", None, 30, 60),
        ("1", "", "lift", True, 70, 110),
    ]
    for whole in (listed(whole_episodes=True)[0], listed(instruction="lift it")[0]):
        assert (whole.id, whole.success, *shades(whole)) == ("0", False, 0, 60)


@pytest.mark.parametrize(
    ("rewards", "least", "labels"),
    [
        ((0, 1), None, [False, True]),
        ((0, 0), None, [None, None]),
        ((0.2, 0.9), None, [None, None]),
        ((0.2, 0.9), 0.9, [False, True]),
    ],
)
def test_rewards_label_episodes_or_the_flag_is_named(tmp_path, caplog, rewards, least, labels):
    change(
        write(tmp_path, "v3.0") / DATA,
        lambda row: {"next.reward": float(rewards[row["next.success"]])},
    )
    declare(tmp_path, {"next.reward": {"dtype": "float32", "shape": [1]}}, without="next.success")
    episodes = list(read_lerobot(tmp_path, tmp_path.name, success_reward=least))
    assert [episode.success for episode in episodes[:2]] == labels
    assert caplog.text.count("--success-reward") == (labels[0] is None)


@pytest.mark.parametrize(("least", "success"), [(None, None), (1, True)])
def test_a_reward_that_is_taken_back_is_no_success_unless_asked(tmp_path, caplog, least, success):
    change(write(tmp_path, "v3.0") / DATA, lambda row: {"next.reward": row["frame_index"] == 2})
    declare(tmp_path, {"next.reward": {"dtype": "float32", "shape": [1]}}, without="next.success")
    selection = Selection(paths=[tmp_path], demonstrations=True, success_reward=least)
    assert next(Corpus(selection, Settings(), tmp_path).episodes()).success is success
    assert "taken back" in caplog.text


@pytest.mark.parametrize("idle", ["null", "None", "", None])
def test_idle_stretches_are_left_out(tmp_path, monkeypatch, idle):
    monkeypatch.setitem(globals(), "TASKS", ["lift", "null", "close"])
    monkeypatch.setitem(globals(), "TASK_OF_FRAME", [[1] * 7, [1, 0, 0, 0, 1], [0, 0, 1, 2, 2] * 2])
    change(
        write(tmp_path, "v3.0") / "meta/tasks.parquet",
        lambda row: {"__index_level_0__": ["lift", idle, "close"][row["task_index"]]},
    )
    found = [(e.id, e.instruction, e.success, *shades(e)) for e in read_lerobot(tmp_path, "arm")]
    assert found[:3] == [
        ("1", "lift", True, 80, 100),
        ("2#0", "lift", None, 120, 130),
        ("2#1", "close", None, 150, 160),
    ]


@pytest.mark.parametrize(
    "paths", [[p.replace("episode_chunk", "chunk_index") for p in PATHS["v2.1"]], PATHS["v3.0"]]
)
def test_version_2_with_the_paths_of_version_3(tmp_path, paths):
    declare(write(tmp_path, "v2.1"), data_path=paths[0], video_path=paths[1])
    assert [shades(e)[0] for e in read_lerobot(tmp_path, "arm")] == [0, 70, 120, 160]


@pytest.mark.parametrize("video_path", ["{camera}.mp4", "gone/{episode_index}.mp4"])
def test_one_cause_is_reported_once(tmp_path, caplog, video_path):
    write(tmp_path / "whole", "v2.1")
    declare(write(tmp_path / "broken", "v2.1"), video_path=video_path)
    shutil.rmtree(tmp_path / "broken/videos")
    corpus = Corpus(Selection(paths=[tmp_path]), Settings(), tmp_path)
    assert len(list(corpus.questions())) == 4
    cause, count = (r.message for r in caplog.records if r.levelname == "WARNING")
    assert ("'camera' is missing" in cause) or ("no video file" in cause)
    assert f"Skipped {corpus.skipped()['skipped'] - 1} more" in count
    assert "line 2, line 3" in count


def test_what_cannot_be_read_is_said(tmp_path, caplog):
    wide = {"observation.points": {"dtype": "float32", "shape": [9000]}}
    declare(write(tmp_path, "v3.0"), wide, total_episodes=5)
    assert len(list(read_lerobot(tmp_path, tmp_path.name))) == 4
    assert "observation.points left out" in caplog.text
    assert "5 episodes, but only 3" in caplog.text
    declare(tmp_path, storage_format="lance")
    with pytest.raises(InputError, match="stored as lance"):
        list(read_lerobot(tmp_path, "arm"))


def hub_of(root):
    """The little of the Hub's protocol that a download uses, for the one data set `me/cup`."""
    files = {
        p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob("*.*") if p.is_file()
    }
    commit = "a" * 40
    tree = [
        {"type": "file", "path": name, "size": len(data), "oid": sha1(data).hexdigest()}
        for name, data in files.items()
    ]
    about = {"id": "me/cup", "sha": commit, "siblings": [{"rfilename": name} for name in files]}

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path, body = self.path.partition("?")[0], None
            if path.startswith("/api/datasets/me/cup"):
                body = json.dumps(tree if "/tree/" in path else about).encode()
            elif path.startswith("/datasets/me/cup/resolve/"):
                body = files.get(path.split("/", 6)[6])
            self.send_response(404 if body is None else 200)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", sha1(body or b"").hexdigest())
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body if body and self.command == "GET" else b"")

        do_HEAD = do_GET

    return ThreadingHTTPServer(("127.0.0.1", 0), Hub)


LIST_EPISODES = """
import pathlib, sys
from guardian_ros import InputError, Settings
from guardian_ros.episodes.search import find_data_sets
for name in sys.argv[1:]:
    try:
        [found] = find_data_sets([pathlib.Path(name)])
        print(found.source, len([e.question() for e in found.read(Settings(), None)]))
    except InputError as error:
        print(error)
"""


def test_an_id_is_found_where_lerobot_records_or_else_downloaded(tmp_path):
    write(tmp_path / "home/lerobot/me/local", "v2.1")
    for name in ("once_20260102_030405", "twice_20260102_030405", "twice_20260103_030405"):
        write(tmp_path / "home/lerobot/me" / name, "v2.1")
    with hub_of(write(tmp_path / "served", "v3.0")) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        # The client reads its address as it is imported, so it needs a process of its own.
        env = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "NO_PROXY": "127.0.0.1"}
        env |= {"HF_HOME": str(tmp_path / "home"), "PYTHONPATH": os.pathsep.join(sys.path)}
        names = ["me/cup", "me/local", "me/typo", "served/typo", "me/once", "me/twice"]
        command = [sys.executable, "-c", LIST_EPISODES, *names]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        hub.shutdown()
    cup, local, typo, mistyped, once, twice = done.stdout.splitlines()
    assert once == "once 4"
    assert "me/twice_20260102_030405, me/twice_20260103_030405" in twice
    assert (cup, local) == ("cup 4", "local 4")
    assert "no file or folder me/typo, and the Hub" in typo
    assert mistyped == "There is no file or folder served/typo."
