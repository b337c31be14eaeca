"""The layouts here follow what LeRobot 0.3.3 (v2.1) and 0.4.4 (v3.0) write."""

import io
import json

import pyarrow
import pytest
from footage import flat, shade, write_video
from PIL import Image
from pyarrow import parquet

from guardian_ros.core.errors import InputError
from guardian_ros.episodes.readers.lerobot import read_lerobot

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
                | {"next.success": (n, i) == (1, 3), KEY: png(SHADES[n][i])}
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
