import io
from types import SimpleNamespace

import numpy as np
import pytest
from damage import scene
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from guardian_ros.core.errors import Undecided
from guardian_ros.sensing.decode import ENCODINGS, read_message, samples_of


def raw(encoding, width, height, step, data, big=False):
    data = bytes.fromhex(data) if isinstance(data, str) else data
    return SimpleNamespace(
        encoding=encoding, width=width, height=height, step=step, data=data, is_bigendian=big
    )


def pixels(message, encoding=""):
    return read_message(message, encoding).decode()


def is_red(image):
    return bool((image[..., 0] > 245).all() and (image[..., 1:] < 10).all())


def compressed(label, kind="JPEG", cut=None, image=None):
    (image or Image.new("RGB", (64, 48), (255, 0, 0))).save(file := io.BytesIO(), kind)
    return SimpleNamespace(format=label, data=file.getvalue()[:cut])


def test_row_padding_is_skipped():
    message = raw("rgb8", 3, 2, 12, "010203 040506 070809 ffffff 0a0b0c 0d0e0f 101112 ffffff")
    assert pixels(message).ravel().tolist() == list(range(1, 19))
    message.data = np.frombuffer(message.data, np.uint8)
    assert pixels(message).shape == (2, 3, 3)


@pytest.mark.parametrize(
    ("encoding", "data"),
    [
        ("rgb8", "010203"),
        ("BGR8", "030201"),
        ("8UC3", "030201"),
        ("rgba8", "010203ff"),
        ("bgra8", "030201ff"),
        ("rgb16", "ff01ff02ff03"),
        ("bgr16", "ff03ff02ff01"),
    ],
)
def test_channel_orders(encoding, data):
    assert pixels(raw(encoding, 1, 1, len(data) // 2, data)).tolist() == [[[1, 2, 3]]]


def test_the_encoding_can_be_overridden():
    assert pixels(raw("8UC3", 1, 1, 3, "010203"), "rgb8").tolist() == [[[1, 2, 3]]]


@pytest.mark.parametrize(("big", "value"), [(True, 258), (False, 513)])
def test_byte_order(big, value):
    message = raw("mono16", 1, 1, 2, "0102", big)
    assert samples_of(message).item() == value
    assert pixels(message).tolist() == [[[value // 256] * 3]]


@pytest.mark.parametrize(
    "message",
    [
        raw("yuyv", 2, 1, 4, "515a51f0"),
        raw("yuv422_yuy2", 2, 1, 4, "515a51f0"),
        raw("uyvy", 2, 1, 4, "5a51f051"),
        raw("yuv422", 2, 1, 4, "5a51f051"),
        raw("nv12", 2, 2, 2, "5151 5151 5af0"),
        raw("nv12", 2, 2, 4, "51510000 51510000 5af00000"),
        raw("nv21", 2, 2, 2, "5151 5151 f05a"),
        raw("bayer_rggb8", 4, 4, 4, "ff00ff00 00000000" * 2),
        raw("bayer_grbg8", 4, 4, 4, "00ff00ff 00000000" * 2),
        raw("bayer_gbrg8", 4, 4, 4, "00000000 ff00ff00" * 2),
        raw("bayer_bggr8", 4, 4, 4, "00000000 00ff00ff" * 2),
        raw("bayer_rggb16", 4, 4, 8, "00ff000000ff0000 0000000000000000" * 2),
    ],
    ids=lambda message: message.encoding,
)
def test_red_stays_red(message):
    pytest.importorskip("cv2")
    assert pixels(message).shape == (message.height, message.width, 3)
    assert is_red(pixels(message))


@pytest.mark.parametrize("label", ["", "jpeg", "rgb8; jpeg compressed bgr8", "png"])
def test_a_jpeg_is_one_picture_whatever_its_label_and_padding(label):
    message = compressed(label)
    message.data += bytes(100)
    assert is_red(pixels(message))


def packed(rgb, order):
    """As a camera sends it in 4:2:2, where `order` is "YUYV" or "UYVY"."""
    y, u, v = np.moveaxis(np.asarray(Image.fromarray(rgb).convert("YCbCr")), -1, 0)
    colour = np.stack([u[:, ::2], v[:, ::2]], axis=-1).reshape(y.shape)
    return np.stack([y, colour] if order == "YUYV" else [colour, y], axis=-1).tobytes()


def cube_on(table, cube):
    rgb = np.full((120, 160, 3), table) + np.random.default_rng(0).integers(-3, 4, (120, 160, 3))
    rgb[40:60, 40:60] = cube
    return rgb.astype(np.uint8)


@pytest.mark.parametrize(
    "rgb",
    [
        scene(0),
        scene(1)[..., [0, 0, 0]],
        cube_on(128, (200, 30, 30)),
        cube_on((30, 180, 30), 128),
        cube_on((200, 60, 200), 20),
    ],
)
@pytest.mark.parametrize(
    ("order", "right", "wrong"), [("YUYV", "yuyv", "yuv422"), ("UYVY", "uyvy", "yuv422_yuy2")]
)
def test_bytes_in_the_other_order_name_the_encoding(rgb, order, right, wrong):
    pytest.importorskip("cv2")
    data = packed(rgb, order)
    message, truth = raw(wrong, 160, 120, 320, data), pixels(raw(right, 160, 120, 320, data))
    with pytest.raises(Undecided, match=f"encoding parameter to {right}"):
        pixels(message)
    assert np.array_equal(pixels(message, right), truth)


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("kind", ["mono", "rgb", "bayer_rggb", "png"])
def test_a_shallower_sensor_names_its_depth_and_is_then_read_at_its_brightness(kind, bits):
    pytest.importorskip("cv2")

    def message(bits):
        values = scene(0)[..., : 3 if kind == "rgb" else 1].astype("<u2") << bits - 8
        if kind == "png":
            return compressed("png", "PNG", image=Image.fromarray(values[..., 0]))
        return raw(f"{kind}16", 160, 120, values[0].nbytes, values.tobytes())

    cure = f"{kind.replace('png', 'mono')}{bits}"
    with pytest.raises(Undecided, match=f"bit depth is {bits}, .* to {cure};"):
        pixels(message(bits))
    assert np.array_equal(pixels(message(bits), cure), pixels(message(16)))


def test_png():
    assert is_red(pixels(compressed("png", "PNG")))
    grey = Image.fromarray(np.full((2, 2), 0x8000, np.uint16))
    assert (pixels(compressed("mono16; png compressed", "PNG", image=grey)) == 128).all()


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (raw("rgb8", 3, 2, 0, bytes(18)), "step"),
        (raw("rgb8", 3, 2, 9, bytes(17)), "needs 18 bytes"),
        (raw("nv12", 2, 2, 2, bytes(4)), "needs 6 bytes"),
        (raw("rgb8", 0, 0, 0, b""), "0 x 0"),
        (raw("rgb8", 60000, 60000, 180000, b""), "40000000"),
        (raw("yuyv", 3, 1, 6, bytes(6)), "odd"),
        (raw("rbg8", 1, 1, 3, bytes(3)), "Did you mean"),
        (raw("16UC1", 1, 1, 2, bytes(2)), "colour topic"),
        (raw("32FC1", 1, 1, 4, bytes(4)), "colour topic"),
        (compressed("16UC1; compressedDepth png", "PNG"), "colour topic"),
        (compressed("jpeg", cut=0), "empty"),
        (compressed("jpeg", cut=-20), "cut short"),
        (compressed("png", "PNG", cut=-20), "cut short"),
        (compressed("bmp", "BMP"), "neither"),
    ],
)
def test_bad_messages_are_named_before_any_decoding(message, words):
    with pytest.raises(Undecided, match=words) as caught:
        read_message(message)
    assert caught.value.fault == "bad_image"


@given(
    st.sampled_from(sorted(ENCODINGS)),
    st.integers(0, 4),
    st.integers(0, 4),
    st.integers(0, 40),
    st.integers(0, 200),
)
def test_any_raw_message_gives_pixels_or_a_named_fault(encoding, width, height, step, size):
    pytest.importorskip("cv2")
    try:
        image = pixels(raw(encoding, width, height, step, bytes(size)))
    except Undecided:
        return
    assert (image.shape, image.dtype) == ((height, width, 3), np.uint8)


@given(st.sampled_from(["JPEG", "PNG"]), st.integers(2, 140), st.binary(min_size=1, max_size=4))
def test_any_damaged_file_gives_pixels_or_a_named_fault(kind, at, damage):
    message = compressed("", kind)
    message.data = message.data[:at] + damage + message.data[at + len(damage) :]
    try:
        image = pixels(message)
    except Undecided:
        return
    assert image.shape[2:] == (3,)
