import numpy as np
import pytest
from drawn_signals import press, record_presses

from guardian_ros import InputError
from guardian_ros.core.notices import warn_once
from guardian_ros.episodes import read_folder
from guardian_ros.episodes.signal_files import read_samples


def test_what_is_written_is_read_back_with_no_camera(tmp_path):
    (episode,) = read_folder(record_presses(tmp_path, [True]))
    for found, written in zip(episode.question().signals, press(0), strict=True):
        assert (found.name, found.read().channels) == (written.name, written.read().channels)
        np.testing.assert_allclose(found.read().values, written.read().values, rtol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "time_s,Fx,on\n0,1.5,0\n0.5,,1\n",
        "\ufeffRun 7\r\n\r\nTime (s);Fx;on\r\n0;1,5;FALSE\r\n\r\n0,5;NaN;TRUE\r\n",
        "t,Fx,Remarks,on\n0,1.5,,0\n0.5,,slipped,1\n",
        "t\tFx\ton\t\n0\t 15e-1\t0\t\n.5\t\t1\t",
    ],
)
def test_a_file_as_it_is_really_saved(tmp_path, text):
    (path := tmp_path / "a.csv").write_text(text, encoding="utf-8", newline="")
    samples = read_samples(path)
    assert (samples.channels, samples.times.tolist()) == (("Fx", "on"), [0, 0.5])
    np.testing.assert_array_equal(samples.values, [[1.5, 0], [np.nan, 1]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("t,x\n0,1\n1,two\n", r"a.csv:3: 'x' must be a number"),
        ("t,x\n1,1\n0,2\n", "a.csv:3: .* never go back"),
        ("t,x,y\n0,1,2\n1,2\n", "a.csv:3: The row has 2 cells"),
        ("t,x,y\n0,1\n1,2\n", "a.csv:2: The row has 2 cells"),
        ("0,1\n1,2\n", "needs a header"),
        ("t,x\n", "no rows"),
    ],
)
def test_a_file_that_cannot_be_read_names_its_line(tmp_path, text, words):
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        read_samples(path)


@pytest.mark.parametrize("cell", ["(1.5)", "1.5 N", "15%", '"[0.1, 0.2]"', "slipped"])
def test_a_column_that_is_left_out_is_named_once_for_all_files(tmp_path, caplog, cell):
    warn_once.cache_clear()
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text(f"t,Fx,Fz\n0,1,{cell}\n1,2,{cell}\n")
        assert read_samples(tmp_path / name).channels == ("Fx",)
    assert caplog.text.count("column 'Fz' is left out") == 1
