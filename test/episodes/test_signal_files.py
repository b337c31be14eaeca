import numpy as np
import pytest
from drawn_signals import press, record_presses

from guardian_ros import InputError
from guardian_ros.core.notices import warn_once
from guardian_ros.core.timeline.signal import MAX_SAMPLES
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
        "time_ms,Fx,on\n0,1.5,0\n500,,1\n",
        "Time [µs],Fx,on\n0,1.5,0\n500000,NA,1\n",
        "%time,field.header.seq,Fx,on\n0,7,1.5,0\n500000000,8,,1\n",
        "sec,nanosec,Fx,on\n0,0,1.5,0\n0,500000000,,1\n",
        "index,time_s,Fx,on\n0,0,1.5,0\n1,0.5,,1\n",
        ",Unnamed: 0,t,Fx,on\n0,0,0.0,1.5,False\n1,1,0.5,,True\n",
        ",Fx,on\n0.0,1.5,0\n0.5,,1\n",
        "Fx,on,timestamp\n1.5,0,0\n,1,0.5\n",
        "Run 7, Monday\nRate,100\nt,Fx,on\n0,1.5,0\n0.5,,1\n",
        "Time trial, left arm, run 7\nt;Fx;on\n0;1,5;0\n0,5;;1\n",
        "Time,Fx,on\nms,N,-\n0,1.5,0\n500,,1\n",
        "time,Fx,on\n00:00:00,1.5,0\n00:00:00.5,,1\n",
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
        ("t,x\n0,two\n1,2\n", r"a.csv:2: 'x' must be a number"),
        ("t,x\n#REF!,1\n1,2\n", "a.csv:2: 't' must be a time"),
        ("index,x\n0,1\n1,2\n", "'index' counts the rows"),
        (",x\n0,1\n1,2\n", "counts the rows"),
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


@pytest.mark.parametrize(
    "stamps",
    [
        *([str((17 * 10**9 + n) * 10**power) for n in (0, 5)] for power in (2, 5, 8)),
        ["2023-11-14 22:13:20", "2023-11-14T23:13:20.500+01:00"],
    ],
)
def test_a_stamp_since_1970_shows_its_own_unit(tmp_path, stamps):
    (path := tmp_path / "a.csv").write_text("stamp,x\n{},1\n{},2\n".format(*stamps))
    assert read_samples(path).times - 1.7e9 == pytest.approx([0, 0.5], abs=1e-6)


@pytest.mark.parametrize(
    ("channels", "rows", "words"), [(1, MAX_SAMPLES + 100, "2000000 rows"), (1000, 2, "is 256")]
)
def test_a_file_past_a_limit_is_refused_before_its_rows_are_read(tmp_path, channels, rows, words):
    header = ",".join(f"a_rather_long_name_{n}" for n in range(channels))
    row = ",".join("1" * channels)
    (path := tmp_path / "a.csv").write_text(f"t,{header}\n9,{row}\n" + f"0,{row}\n" * rows)
    with pytest.raises(InputError, match=words):  # Its times go back, which would be said first.
        read_samples(path)


def test_a_file_is_parsed_once_until_it_changes(tmp_path):
    (path := tmp_path / "a.csv").write_text("t,x\n0,1\n")
    assert read_samples(path) is read_samples(path)
    path.write_text("t,x\n0,2\n")
    assert read_samples(path).values.tolist() == [[2]]
