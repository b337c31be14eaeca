import io
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Camera, Settings, SignalSource
from guardian_ros.episodes import Skipped
from guardian_ros.episodes.readers.bag import read_bag
from guardian_ros.episodes.readers.bag_storage import EVENT
from guardian_ros.episodes.search import find_data_sets

STORE = get_typestore(Stores.ROS2_JAZZY)
DEFINITION = (Path(__file__).parents[2] / "msg/SubtaskEvent.msg").read_text()
STORE.register(get_types_from_msg(DEFINITION, EVENT))
IMAGE = "sensor_msgs/msg/Image"
LEFT, WRIST = "/camera/left/color/image_raw", "/camera/wrist/color/image_raw"
STARTED, FINISHED, ABORTED = range(3)
ONE = [(1.05, STARTED, "a"), (3.05, FINISHED, "a")]


def nanoseconds(seconds):
    return round((1000 + seconds) * 1000) * 10**6


def stamp(seconds):
    time = 0 if seconds is None else nanoseconds(seconds)
    return STORE.types["builtin_interfaces/msg/Time"](*divmod(time, 10**9))


def served(at_s, kind, name):
    """What the node publishes for a service call."""
    event = STORE.types[EVENT](stamp(at_s), kind, name, "run", "", f"step {name}")
    return at_s + 0.01, "/guardian/service_events", event


def write(
    path,
    events,
    storage=StoragePlugin.MCAP,
    stamps=lambda s: s,
    frames=range(80),
    more=(),
    compression=None,
):
    """Frame n is taken at n / 10 s, is recorded 0.12 s later, and has n as its red value."""
    messages = list(more)
    for n in frames:
        header = STORE.types["std_msgs/msg/Header"](stamp(stamps(n / 10)), "")
        for topic in (LEFT, WRIST, "/guardian/overlay", "/range/image_raw"):
            encoding = "16UC1" if "range" in topic else "bgr8"
            data = np.array([0, 0, n, 99], np.uint8)
            image = STORE.types[IMAGE](header, 1, 1, encoding, 0, 4, data)
            messages.append((n / 10 + 0.12, topic, image))
    for at_s, kind, name in events:
        texts = ("tidy", f"step {name}") if kind == STARTED else ("", "")
        event = STORE.types[EVENT](stamp(stamps(at_s)), kind, name, "run", *texts)
        messages.append((at_s + 0.01, "/guardian/events", event))
    writer = Writer(path, version=9, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for at_s, topic, message in sorted(messages, key=lambda item: item[0]):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            writer.write(connections[topic], nanoseconds(at_s), STORE.serialize_cdr(message, kind))
    return path


def frames_of(episode):
    views = episode.question().views
    return [(v.name, v.moving, v.start[0, 0, 0], v.end[0, 0, 0]) for v in views]


@pytest.mark.parametrize("storage", StoragePlugin)
def test_the_frames_at_the_boundaries_by_their_stamps(tmp_path, storage):
    events = [*ONE, (2, STARTED, "b"), (5, FINISHED, "b")]
    bag = write(tmp_path / "bag", events, storage)
    for path in (bag, next(bag.glob("bag*"))):
        a, b = read_bag(path, "shift", Settings())
        assert (a.id, a.task, a.instruction, a.success) == ("a", "tidy", "step a", None)
        assert frames_of(b) == [("left", False, 20, 50), ("wrist", True, 20, 50)]
        assert frames_of(a) == [("left", False, 10, 31), ("wrist", True, 10, 31)]


@pytest.mark.parametrize("stamps", [lambda s: None, lambda s: s - 900, lambda s: s + 37])
def test_stamps_from_another_clock_give_way_to_receipt_times(tmp_path, stamps):
    [episode] = read_bag(write(tmp_path / "bag", ONE, stamps=stamps), "", Settings())
    assert frames_of(episode)[0] == ("left", False, 9, 30)


def test_the_nodes_settings_choose_cameras_and_frames(tmp_path):
    bag = write(tmp_path / "bag", ONE)
    cameras = (Camera("eye", WRIST[1:]), Camera("spare", "/absent", required=False))
    [episode] = read_bag(bag, "", Settings(cameras=cameras, settle_s=0.5))
    assert frames_of(episode) == [("eye", False, 10, 36)]
    with pytest.raises(InputError, match=f"Did you mean '{LEFT}'"):
        list(read_bag(bag, "", Settings(cameras=(Camera("a", "/camera/left/image_raw"),))))


def test_an_attempt_across_split_files_whose_metadata_has_other_qos(tmp_path):
    bag = write(tmp_path / "bag", ONE[:1], frames=range(20))
    (write(tmp_path / "more", ONE[1:], frames=range(20, 40)) / "more.mcap").rename(
        bag / "more.mcap"
    )
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())
    about = metadata["rosbag2_bagfile_information"]
    about["relative_file_paths"].append("more.mcap")
    for topic in about["topics_with_message_count"]:
        topic["topic_metadata"]["offered_qos_profiles"] = "- history: 3"
    (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    [episode] = read_bag(bag, "", Settings())
    assert frames_of(episode)[0][2:] == (10, 31)


def split(folder, parts, **how):
    """One bag with a file for each (events, frames)."""
    folder.mkdir()
    names = []
    for n, (events, frames) in enumerate(parts):
        part = write(folder.parent / f"part{n}", events, frames=frames, **how)
        file = next(part.glob("part*"))
        names.append(file.rename(folder / f"run_{n}{''.join(file.suffixes)}").name)
        metadata = yaml.safe_load((part / "metadata.yaml").read_text())
    metadata["rosbag2_bagfile_information"]["relative_file_paths"] = names
    (folder / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    return [folder / name for name in names]


def found(*paths, whole=False):
    return [e for one in find_data_sets(paths) for e in one.read(Settings(), Path(), whole=whole)]


THREE = [(ONE[:1], range(20)), (ONE[1:], range(20, 50)), ([(6, STARTED, "b")], range(50, 70))]


@pytest.mark.parametrize("storage", StoragePlugin)
@pytest.mark.parametrize("metadata", ["whole", "empty", "absent", "file", "message"])
def test_a_split_bag_is_one_bag_and_a_cut_file_costs_only_itself(tmp_path, storage, metadata):
    compression = {"file": CompressionMode.FILE, "message": CompressionMode.MESSAGE}.get(metadata)
    if metadata == "message" and storage is StoragePlugin.MCAP:
        compression = CompressionMode.STORAGE
    *_, last = split(tmp_path / "run", THREE, storage=storage, compression=compression)
    last.write_bytes(last.read_bytes()[: last.stat().st_size // 3])
    if metadata == "empty":
        (tmp_path / "run/metadata.yaml").write_text("")
    elif metadata == "absent":
        (tmp_path / "run/metadata.yaml").unlink()
    cut, episode = found(tmp_path / "run")
    assert (cut.where, "Cannot read this file" in cut.reason) == (str(last), True)
    assert (episode.source, frames_of(episode)[0][2:]) == ("run", (10, 31))


def test_numbered_files_that_do_not_follow_on_are_separate_bags(tmp_path):
    files = split(tmp_path / "run", [([], range(20)), ([], range(20, 40)), ([], range(90, 120))])
    episodes = found(*files, whole=True)
    assert [(e.id, frames_of(e)[0][2] // 10) for e in episodes] == [("run_0", 0), ("run_2", 9)]


def test_attempts_of_the_services_and_of_both_styles_mixed(tmp_path):
    calls = [served(1.05, STARTED, "a"), served(3.05, FINISHED, "a"), served(4.05, STARTED, "b")]
    calls += [served(5.5, FINISHED, "b"), served(5.6, FINISHED, "a"), served(6, STARTED, "c")]
    bag = write(tmp_path / "bag", [(5.05, FINISHED, "b"), (7, ABORTED, "c")], more=calls)
    a, b = read_bag(bag, "", Settings())
    # Frames 10 and 40 were taken before the answer, but arrived after it.
    assert [frames_of(episode)[0][2:] for episode in (a, b)] == [(9, 31), (39, 51)]


def test_a_camera_that_stopped_gives_no_episode(tmp_path):
    bag = write(tmp_path / "bag", ONE, frames=[*range(30), *range(45, 60)])
    with pytest.raises(InputError, match=r"'left' .* no fresh frame for the end: .* none after it"):
        next(read_bag(bag, "", Settings())).question()


def test_a_camera_that_repeats_a_still_scene_is_read_as_the_node_reads_it(tmp_path):
    header, more = STORE.types["std_msgs/msg/Header"], []
    for n in range(120):
        data = np.full(3, min(n // 3, 3) + 50 * (n >= 110), np.uint8)
        more.append(
            (
                n / 10,
                "/eye",
                STORE.types[IMAGE](header(stamp(n / 10), ""), 1, 1, "rgb8", 0, 3, data),
            )
        )
    bag = write(tmp_path / "bag", [(5, STARTED, "a"), (7, FINISHED, "a")], frames=(), more=more)
    [episode] = read_bag(bag, "", Settings(cameras=(Camera("eye", "/eye"),)))
    assert frames_of(episode) == [("eye", False, 3, 53)]


def test_events_that_make_no_episode(tmp_path):
    events = [(0.5, FINISHED, "early"), (1, STARTED, "x"), (2, ABORTED, "x"), *ONE]
    events += [(1.5, STARTED, "a"), (3.5, FINISHED, "a"), (4, STARTED, "late")]
    early, episode, late = read_bag(write(tmp_path / "bag", events), "", Settings())
    assert frames_of(episode)[0][2:] == (10, 31)
    assert isinstance(early, Skipped)
    assert "not its STARTED" in early.reason
    assert "'late'" in late.where


def test_bags_that_cannot_be_used(tmp_path):
    with pytest.raises(InputError, match="no SubtaskEvent"):
        list(read_bag(write(tmp_path / "quiet", []), "", Settings()))
    for storage in StoragePlugin:
        file = next(write(tmp_path / storage.name, ONE, storage).glob(f"{storage.name}*"))
        file.write_bytes(file.read_bytes()[:9000])
        with pytest.raises(InputError, match="Cannot read the bag"):
            list(read_bag(file.parent, "", Settings()))


@pytest.mark.parametrize("configured", [False, True])
def test_signals_are_cut_to_the_attempt(tmp_path, configured):
    kind = STORE.types["sensor_msgs/msg/JointState"]
    header, none = STORE.types["std_msgs/msg/Header"], np.empty(0)
    joints = [
        (
            n / 50 + 0.005,
            "/joint_states",
            kind(header(stamp(n / 50), ""), ["a"], np.array([n / 50]), none, none),
        )
        for n in range(300)
    ]
    settings = Settings(signals=(SignalSource("arm", "joint_states"),) if configured else ())
    [episode] = read_bag(write(tmp_path / "bag", ONE, more=joints), "", settings)
    (signal,) = episode.question().signals
    assert (signal.name, len(episode.views)) == (("arm", 0) if configured else ("joint_states", 2))
    assert signal.read().values[[0, -1], 0].tolist() == [1.04, 3.06]


def test_a_depth_cameras_colour_topic_is_a_view(tmp_path):
    header = STORE.types["std_msgs/msg/Header"](stamp(0), "")
    image = STORE.types[IMAGE](header, 1, 1, "mono8", 0, 1, np.zeros(1, np.uint8))
    more = [(0, f"/depth_cam/{kind}/image_raw", image) for kind in ("rgb", "depth")]
    [episode] = read_bag(write(tmp_path / "bag", ONE, more=more), "", Settings())
    assert [view.name for view in episode.views] == ["left", "wrist", "depth_cam"]


@pytest.mark.parametrize("raw", [LEFT, "/side/image_raw"])
def test_a_camera_in_several_transports_is_one_view(tmp_path, raw):
    more = []
    for n in range(80):
        header, png = STORE.types["std_msgs/msg/Header"](stamp(n / 10), ""), io.BytesIO()
        Image.new("RGB", (2, 2), (n, 0, 0)).save(png, "PNG")
        for name, kind, data in (
            ("zstd", "zstd", b"\x28\xb5"),
            ("compressed", "png", png.getvalue()),
        ):
            data = np.frombuffer(data, np.uint8)
            image = STORE.types["sensor_msgs/msg/CompressedImage"](header, kind, data)
            more.append((n / 10 + 0.12, f"{raw}/{name}", image))
    [episode] = read_bag(write(tmp_path / "bag", ONE, more=more), "", Settings())
    reds = {view.name: view.end[0, 0, 0] for view in episode.question().views}
    assert reds.keys() == {"left", "wrist", *(["side"] if raw != LEFT else [])}
    assert len(set(reds.values())) == 1


def test_every_frame_of_the_attempt_can_be_read(tmp_path):
    [episode] = read_bag(write(tmp_path / "bag", ONE), "", Settings())
    assert [frame.read()[0, 0, 0] for frame in episode.views[0].frames] == list(range(10, 32))


def test_a_bag_with_no_events_may_be_one_whole_attempt(tmp_path):
    (tmp_path / "tidy_up").mkdir()
    bag = write(tmp_path / "tidy_up/first", [])
    [episode] = read_bag(bag, "first", Settings(), whole=True)
    assert (episode.id, episode.instruction) == ("first", "tidy up")
    for _, _, start, end in frames_of(episode):
        assert start <= 1
        assert end >= 77
