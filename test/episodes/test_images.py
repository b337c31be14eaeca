import numpy as np
import pytest
from fakes import picture
from PIL import Image

from guardian_ros.core.errors import InputError
from guardian_ros.episodes import read_image


def test_a_phone_picture_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # Shown after a quarter turn clockwise.
    Image.fromarray(picture(0)).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_image(tmp_path / "a.png"), np.rot90(picture(0), -1))


def test_sixteen_bit_grey_keeps_its_shades(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 2 1 65535 \x10\x00\x80\x00")
    assert read_image(tmp_path / "a.pgm").tolist() == [[[16] * 3, [128] * 3]]


def test_twelve_bits_in_sixteen_are_not_read_as_a_black_picture(tmp_path):
    Image.fromarray(picture(0)[..., 0].astype(np.uint16) << 4).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="only 12 bits"):
        read_image(tmp_path / "a.png")


def test_bad_files_are_named(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(picture(0)).save(path)
    for content, words in [
        (path.read_bytes()[:900], "truncated"),
        (b"", "not an image"),
        (b"P5 8000 8000 255 ", "limit"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=rf"a\.jpg.*{words}"):
            read_image(path)
