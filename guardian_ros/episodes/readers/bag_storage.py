"""The messages of a ROS 2 bag, in MCAP or SQLite, read without ROS."""

import contextlib
import functools
import weakref
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Final

import yaml

from guardian_ros.core.errors import InputError, missing_extra

try:
    from rosbags.rosbag2 import Reader
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore
except ImportError as error:
    raise missing_extra(error, "datasets") from error

EVENT: Final = "guardian_ros/msg/SubtaskEvent"
# Humble's SQLite bags hold no message definitions, and an installed wheel has no `msg/`.
_EVENT_FIELDS: Final = (
    "builtin_interfaces/Time stamp\nuint8 kind\n"
    "string attempt_id\nstring episode_id\nstring task\nstring subtask"
)


class Storage:
    """A bag's folder, or one of its files. It stays open while it is held, for one thread.

    Raises:
        InputError: The bag is damaged; from here or from `messages`.
    """

    def __init__(self, path: Path) -> None:
        with _explained():
            self._readers = [Reader(part) for part in _parts(path)]
            for reader in self._readers:
                reader.open()
                weakref.finalize(self, reader.close)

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


def _parts(path: Path) -> list[Path]:
    """The files themselves, unless rosbag2 compressed them.

    Given a folder, `rosbags` silently drops a topic whose QoS in `metadata.yaml` is not the file's.
    """
    if path.is_file():
        return [path]
    metadata = yaml.safe_load((path / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
    if metadata.get("compression_format"):
        return [path]
    return [path / Path(name).name for name in metadata["relative_file_paths"]]


@functools.cache
def _types() -> Any:
    store = get_typestore(Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(_EVENT_FIELDS, EVENT))
    return store


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # SQLite, zstd, CDR and the reader each raise their own.
        raise InputError(
            f"Cannot read the bag: {str(error).rstrip('.')}. If the recorder was killed, "
            "try `ros2 bag reindex` or `mcap recover`."
        ) from error
