"""The messages of a ROS 2 bag, in MCAP or SQLite, read without ROS."""

import contextlib
import functools
import tempfile
import weakref
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Final

import yaml

from guardian_ros.core.errors import InputError, needing
from guardian_ros.episodes.episode import Skipped
from guardian_ros.sensing.stamps import NS

with needing("datasets"):
    from rosbags.rosbag2 import Reader
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

EVENT: Final = "guardian_ros/msg/SubtaskEvent"
# Humble's SQLite bags hold no message definitions, and an installed wheel has no `msg/`.
_EVENT_FIELDS: Final = (
    "builtin_interfaces/Time stamp\nuint8 kind\n"
    "string attempt_id\nstring episode_id\nstring task\nstring subtask"
)
_METADATA: Final = "metadata.yaml"
_ABOUT: Final = "rosbag2_bagfile_information"
_SPLIT_GAP_S: Final = 2.0  # The recorder opens the next file at once; a person takes longer.


class Storage:
    """A bag's folder, or its files in order. It stays open while it is held, for one thread.

    Attributes:
        damaged: The files that are left out, since they cannot be opened.

    Raises:
        InputError: No file can be opened or, from `messages`, one is damaged within.
    """

    def __init__(self, *paths: Path) -> None:
        self.damaged: list[Skipped] = []
        self._readers: list[Reader] = []
        opened = contextlib.ExitStack()
        weakref.finalize(self, opened.close)
        with _explained():
            files, about = _listed(paths[0]) if paths[0].is_dir() else (paths, {})
        for file in files:
            try:
                with _explained("the bag" if len(files) == 1 else "this file of the bag"):
                    compressed = about.get("compression_format")
                    path = _alone(file, about, opened) if compressed else file
                    self._readers.append(opened.enter_context(Reader(path)))
            except InputError as error:
                self.damaged.append(Skipped(str(file), str(error)))
        if not self._readers:
            raise InputError(self.damaged[0].reason if files else "The bag lists no files.")

    def topics(self, *types: str) -> list[str]:
        """The topics of these types that have messages, sorted."""
        connections = (c for reader in self._readers for c in reader.connections)
        return sorted({c.topic for c in connections if c.msgtype in types and c.msgcount})

    def messages(self, topics: Collection[str], *span: int) -> Iterator[tuple[str, Any, int]]:
        """Each message's topic, content and time of receipt. Times are in nanoseconds."""
        with _explained():
            for reader in self._readers:
                if wanted := [c for c in reader.connections if c.topic in topics]:
                    for connection, received, data in reader.messages(wanted, *span):
                        message = _types().deserialize_cdr(data, connection.msgtype)
                        yield connection.topic, message, received


def recordings_among(files: Sequence[Path]) -> list[list[Path]]:
    """Numbered files, grouped into the bags that they were split from, by their times."""
    bags: list[list[Path]] = []
    ended = None
    for file in files:
        try:
            with _explained(), Reader(file) as reader:
                follows = ended is not None and abs(reader.start_time - ended) < _SPLIT_GAP_S * NS
                # Files that begin together are no sequence, however short they are.
                follows = follows and reader.start_time + reader.duration // 2 > (ended or 0)
                ended = reader.end_time
        except InputError:
            follows, ended = bool(bags), None
        if not follows:
            bags.append([])
        bags[-1].append(file)
    return bags


def _listed(folder: Path) -> tuple[list[Path], dict[str, Any]]:
    """The files, which are opened one by one so that a damaged one costs only itself.

    Given a folder, `rosbags` also drops a topic whose QoS in `metadata.yaml` is not the file's.
    """
    # A full disk leaves it empty.
    about = (yaml.safe_load((folder / _METADATA).read_bytes()) or {_ABOUT: {}})[_ABOUT]
    files = [folder / Path(name).name for name in about.get("relative_file_paths", ())]
    suffixes = {file.suffix for file in files} or (".mcap", ".db3")
    unlisted = {file for suffix in suffixes for file in folder.glob(f"[!.]*{suffix}")}
    return files + sorted(unlisted - {*files}, key=lambda f: (len(f.name), f.name)), about


def _alone(file: Path, about: dict[str, Any], opened: contextlib.ExitStack) -> Path:
    """A bag of one compressed file, which `rosbags` reads only through a `metadata.yaml`."""
    folder = Path(opened.enter_context(tempfile.TemporaryDirectory()))
    (folder / file.name).symlink_to(file.resolve())
    metadata = {_ABOUT: about | {"relative_file_paths": [file.name]}}
    (folder / _METADATA).write_text(yaml.safe_dump(metadata), encoding="utf-8")
    return folder


@functools.cache
def _types() -> Any:
    store = get_typestore(Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(_EVENT_FIELDS, EVENT))
    return store


@contextlib.contextmanager
def _explained(what: str = "the bag") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # SQLite, zstd, CDR and the reader each raise their own.
        raise InputError(
            f"Cannot read {what}: {str(error).rstrip('.')}. If the recorder was killed, "
            "try `ros2 bag reindex` or `mcap recover`."
        ) from error
