import json

import numpy as np
import pytest
from footage import shade, write_video
from PIL import Image

from guardian_ros.core.settings import Settings
from guardian_ros.episodes.search import find_data_sets

CLEAN = [40, 40, 50, 90, 160, 200]


def as_folder(root, films):
    rows = []
    for n, shades in enumerate(films):
        for grey in shades:
            Image.fromarray(np.full((16, 16, 3), grey, np.uint8)).save(root / f"{grey}.png")
        views = {"top": [f"{grey}.png" for grey in shades]}
        rows.append(json.dumps({"id": n, "instruction": "lift", "views": views}))
    (root / "episodes.jsonl").write_text("\n".join(rows))


def as_videos(root, films):
    for n, shades in enumerate(films):
        write_video(root / f"{n}.mp4", shades)


def second_view(root):
    (found,) = find_data_sets([root])
    return list(found.read(Settings(), root))[1].views[0]


@pytest.mark.parametrize("save", [as_folder, as_videos])
@pytest.mark.parametrize("count", [1, 2])
def test_frames_of_the_episode_before_are_skipped(tmp_path, caplog, save, count):
    save(tmp_path, [CLEAN, [200] * count + CLEAN])
    view = second_view(tmp_path)
    assert shade(view.judged(read=True).start) == shade(view.frames[0].read()) == 40
    assert [shade(frame.read()) for frame in view.frames] == [40] * count + CLEAN
    assert "left over" in caplog.text


@pytest.mark.parametrize("shades", [[200, 170, 140, 110, 80], [200, 40, 40, 40], [200] * 4])
def test_an_attempt_may_begin_where_the_last_one_ended(tmp_path, shades):
    as_folder(tmp_path, [CLEAN, shades])
    assert shade(second_view(tmp_path).start) == 200


def test_with_no_other_frame_to_begin_with_it_is_named(tmp_path, caplog):
    as_folder(tmp_path, [[40, 200], [200, 190]])
    assert shade(second_view(tmp_path).start) == 200
    assert "last frame of the one before" in caplog.text
