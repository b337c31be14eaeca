import io
import json
import tarfile

import pytest
from footage import flat, shade
from PIL import Image

from guardian_ros.core.errors import InputError
from guardian_ros.episodes.readers.guardian_sets import EXECUTION, PLANNING, read_guardian_set

# Step 9 comes before step 10, so sorting the names would reverse the episode.
IMAGES = [f"records/t+1/0/{n}_img_viewpoint_{v}.png" for n in (9, 10) for v in ("left", "wrist")]
ROW = {
    "taskvar": "t+1",
    "episode_id": 0,
    "task_instruction": "put the cup away",
    "detailed_subtask_name": "grasp cup",
    "images": [f"data/on/another/machine/{image}" for image in IMAGES],
    "failure_mode": "no_close",
    "failure_reason": 0,
    "plan": "['grasp cup', 'release']",
    "reward": 1,
    "planning_reward": 1,
    "execution_reward": 0,
}


def add(archive, name, grey=0, **header):
    content = io.BytesIO()
    Image.fromarray(flat(grey)).save(content, "PNG")
    member = tarfile.TarInfo(name)
    for key, value in (header or {"size": content.tell()}).items():
        setattr(member, key, value)
    archive.addfile(member, io.BytesIO(content.getvalue()))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "set").mkdir()
    with tarfile.open(tmp_path / "set/records.tar.gz", "w:gz") as archive:
        for number, name in enumerate(IMAGES):
            add(archive, f"./{name}", 10 * number)
    return tmp_path / "set"


def read(folder, *rows, name=EXECUTION):
    (folder / name).write_text("\n".join(map(json.dumps, rows)))
    return list(read_guardian_set(folder / name, "ur5", folder.parent / "cache"))


def test_execution_rows(folder):
    rows = [ROW, ROW | {"failure_mode": "wrong object manipulated"}, ROW | {"failure_mode": "slip"}]
    episodes = read(folder, *rows, ROW | {"execution_reward": 1, "failure_mode": "ground_truth"})
    assert not (folder.parent / "cache").exists()
    assert [(e.success, e.category) for e in episodes] == [
        (False, "no_gripper_close"),
        (False, "wrong_object"),
        (False, "slip"),
        (True, ""),
    ]
    assert len({episode.id for episode in episodes}) == 4
    question = episodes[0].question()
    assert (question.task, question.subtask, question.plan) == ("put the cup away", "grasp cup", ())
    assert [(v.name, v.moving, shade(v.start), shade(v.end)) for v in question.views] == [
        ("left", False, 0, 20),
        ("wrist", True, 10, 30),
    ]


@pytest.mark.parametrize("plan", [ROW["plan"], ["grasp cup", "release"]])
def test_planning_rows(folder, plan):
    [episode] = read(folder, ROW | {"images": IMAGES[:1], "plan": plan}, name=PLANNING)
    question = episode.question()
    assert (episode.success, question.task) == (True, "put the cup away")
    assert (question.plan, len(question.views)) == (("grasp cup", "release"), 1)


def test_images_that_are_unpacked_already_need_no_cache(folder):
    for name in IMAGES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(flat(90)).save(folder / name)
    assert shade(read(folder, ROW)[0].question().views[0].end) == 90
    assert not (folder.parent / "cache").exists()


def test_broken_rows(folder):
    odd, outside = read(
        folder, ROW | {"images": IMAGES[:3]}, ROW | {"images": ["records/../a"] * 2}
    )
    [code] = read(folder, ROW | {"plan": "[print(1)]"}, name=PLANNING)
    assert "3 paths" in odd.reason
    assert "not inside" in outside.reason
    assert "list of steps" in code.reason


def test_an_archive_cannot_write_outside_its_folder(folder, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept.png").write_text("mine")
    with tarfile.open(folder / "records.tar.gz", "w:gz") as archive:
        add(archive, "records/../../../../outside/a.png")
        add(archive, str(outside / "b.png"))
        add(archive, str(outside / "records/c.png"))
        add(archive, "records/door", type=tarfile.SYMTYPE, linkname=str(outside))
        add(archive, "records/door/d.png")
        for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE):
            add(archive, "records/e.png", type=kind, linkname=str(outside / "kept.png"))
        add(archive, "records/e.png")
        add(archive, IMAGES[0], 70)
        for name in IMAGES[1:]:
            add(archive, name, type=tarfile.LNKTYPE, linkname=IMAGES[0])
    assert shade(read(folder, ROW)[0].question().views[1].end) == 70
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("kept.png", "mine")]
    assert not any(path.is_symlink() for path in tmp_path.rglob("*"))


def test_a_cut_archive_is_named_and_works_once_it_is_whole(folder):
    archive = folder / "records.tar.gz"
    whole = archive.read_bytes()
    archive.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match=r"Cannot unpack .*records\.tar\.gz"):
        read(folder, ROW)[0].question()
    archive.write_bytes(whole)
    assert shade(read(folder, ROW)[0].question().views[1].end) == 30
