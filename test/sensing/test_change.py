import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from guardian_ros.core.pixels import unchanged
from guardian_ros.sensing.change import change_of, changed_cells

_COARSE = np.random.default_rng(0).integers(60, 190, (24, 32, 3), dtype=np.uint8)
SCENE = np.asarray(Image.fromarray(_COARSE).resize((640, 480), Image.Resampling.BICUBIC))


def noisy(pixels, seed, sigma=4):
    noise = np.random.default_rng(seed).normal(0, sigma, pixels.shape)
    return np.clip(pixels + noise, 0, 255).astype(np.uint8)


def jpeg(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=80)
    return np.asarray(Image.open(file))


def patched(pixels, top, left, size=8, by=30):
    pixels = pixels.copy()
    pixels[top : top + size, left : left + size, 0] += by
    return pixels


def test_sensor_and_jpeg_noise_are_no_change():
    assert unchanged(noisy(SCENE, 1), noisy(SCENE, 2))
    assert unchanged(jpeg(noisy(SCENE, 1)), jpeg(noisy(SCENE, 2)))
    assert change_of("front", noisy(SCENE, 1), noisy(SCENE, 2)) is None


FIRST, SECOND = noisy(SCENE, 1), noisy(SCENE, 2)


@given(st.integers(0, 472), st.integers(0, 632))
def test_a_faint_patch_of_eight_pixels_is_a_change_wherever_it_lies(top, left):
    assert not unchanged(FIRST, patched(SECOND, top, left))


def test_the_region_is_around_the_main_change():
    end = patched(patched(SCENE, 240, 320, size=80, by=40), 8, 8, by=40)
    change = change_of("front", SCENE, end)
    box = change.region
    assert (box.view, box.left, box.top, box.right) == ("front", 0.5, 0.5, 0.625)
    assert box.bottom == pytest.approx(2 / 3)
    assert change.fraction == pytest.approx((80 * 80 + 8 * 8) / (640 * 480))


def test_sizes_may_differ_but_then_no_judgement_carries_over():
    half = np.asarray(Image.fromarray(SCENE).reduce(2))
    assert changed_cells(SCENE, half).shape == (60, 80)
    assert change_of("front", half, SCENE) is None
    assert not unchanged(SCENE, half)
    assert change_of("dot", SCENE[:1, :1], SCENE[:1, :1] + 50).fraction == 1
