import numpy as np
import pytest

from guardian_ros import InputError
from guardian_ros.runtimes.arrays import load_arrays, save_arrays
from guardian_ros.runtimes.feature_cache import kept

ARRAY = np.arange(1, 1000, dtype=np.float16)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-500] + bytes(500),
        lambda data: data[:20] + bytes([data[20] ^ 1]) + data[21:],
        lambda data: data[:-4],
        lambda data: b"",
    ],
)
def test_a_damaged_file_is_made_again_once(tmp_path, damage):
    path = tmp_path / "features.npy"
    kept(path, lambda: ARRAY)
    path.write_bytes(damage(path.read_bytes()))
    assert np.array_equal(kept(path, lambda: -ARRAY), -ARRAY)
    assert np.array_equal(kept(path, pytest.fail), -ARRAY)


def test_arrays_have_the_mode_of_any_file_and_a_cut_one_is_named(tmp_path):
    save_arrays(path := tmp_path / "a.safetensors", {"a": ARRAY[::2]})
    (tmp_path / "plain").touch()
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert np.array_equal(load_arrays(path)["a"], ARRAY[::2])
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="Copy the judge again"):
        load_arrays(path)
