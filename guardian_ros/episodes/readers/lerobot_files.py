"""The files of a LeRobot data set, versions 2 and 3: where each is, and its tables' columns."""

import contextlib
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.errors import InputError, needing
from guardian_ros.episodes.episode import Skipped
from guardian_ros.episodes.rows import Row, read_rows

with needing("datasets"):
    import pyarrow
    from pyarrow import compute, parquet

_V2_PATHS: Final = {
    "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
    "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
}


class Files:
    """Its methods raise whatever a malformed data set causes, so call them within `explained`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.info = json.loads((root / "meta/info.json").read_text(encoding="utf-8-sig"))
        version = self.info["codebase_version"]
        if not version.startswith(("v2.", "v3.")):
            raise InputError(f"{root} is LeRobot {version}; versions 2 and 3 can be read.")
        if (storage := self.info.get("storage_format") or "lerobot") != "lerobot":
            raise InputError(f"{root} is stored as {storage}; only Parquet and MP4 can be read.")
        self.v3: bool = version.startswith("v3.")
        self.fps = float(self.info["fps"])
        self.features: dict[str, Row] = self.info["features"]

    def rows(self) -> Iterator[tuple[Row, str] | Skipped]:
        """Each episode's metadata, and where it stands."""
        if not self.v3:
            index = self.root / "meta/episodes.jsonl"
            yield from read_rows(index, lambda row, line: (row, f"{index}:{line}"))
            return
        if not (paths := sorted(self.root.glob("meta/episodes/*/*.parquet"))):
            raise InputError(f"{self.root} has no meta/episodes/*/*.parquet.")
        for path in paths:
            try:
                with explained(path), parquet.ParquetFile(path) as file:
                    columns = [n for n in file.schema_arrow.names if not n.startswith("stats/")]
                    batches = file.iter_batches(256, columns=columns)
                    rows = (row for batch in batches for row in batch.to_pylist())
                    yield from ((row, f"{path}:{n}") for n, row in enumerate(rows, start=1))
            except InputError as error:
                yield Skipped(str(path), str(error))

    def column(self, row: Row, name: str, *filters: tuple[str, str, Any]) -> list[Any]:
        """One value for each of the episode's frames."""
        mine = [("episode_index", "==", row["episode_index"]), *filters]
        path = self.data(row)
        values = parquet.read_table(path, columns=[name], filters=mine)[name].to_pylist()
        if not values:
            raise InputError(f"{path} has no frames of episode {row['episode_index']}.")
        return values

    def scalars(self, row: Row, name: str) -> list[Any]:
        """The same for a feature of shape (1,), which some versions store as a list."""
        return [v[0] if isinstance(v, list) else v for v in self.column(row, name)]

    def distinct(self, name: str) -> set[Any]:
        """The values of such a feature in the whole data set, or else a few of them."""
        found: set[Any] = set()
        for path in self.root.glob("data/**/*.parquet"):
            with contextlib.suppress(pyarrow.ArrowException):  # Its episodes will say so.
                values = parquet.read_table(path, columns=[name])[name]
                flat = compute.list_flatten(values) if values.type.num_fields else values
                found.update(flat.unique()[:3].to_pylist())
        return found

    @functools.cached_property
    def tasks(self) -> dict[int, str]:
        return self._names("task")

    @functools.cached_property
    def subtasks(self) -> dict[int, str]:
        return self._names("subtask")

    def data(self, row: Row) -> Path:
        return self._path("data_path", row, "data")

    def video(self, row: Row, key: str) -> Path:
        return self._path("video_path", row, f"videos/{key}", key)

    def _names(self, what: str) -> dict[int, str]:
        index, table = f"{what}_index", self.root / f"meta/{what}s.parquet"
        if self.v3 or table.is_file():
            rows = enumerate(parquet.read_table(table).to_pylist())
            return {r.get(index, n): r[what if what in r else "__index_level_0__"] for n, r in rows}
        pairs = read_rows(table.with_suffix(".jsonl"), lambda r, _: (r[index], r[what]))
        return dict(pair for pair in pairs if not isinstance(pair, Skipped))

    def _path(self, template: str, row: Row, prefix: str, key: str = "") -> Path:
        episode = row["episode_index"]
        if self.v3:
            chunk, file = row[f"{prefix}/chunk_index"], row[f"{prefix}/file_index"]
        else:
            chunk, file = episode // self.info["chunks_size"], episode
        # Converters mix the versions' names, and leave version 3's paths on version 2's files.
        place = {"episode_index": episode, "file_index": file, "video_key": key}
        place |= {"episode_chunk": chunk, "chunk_index": chunk}
        stated = self.root / self.info[template].format(**place)
        usual = self.root / _V2_PATHS[template].format(**place)
        return usual if not self.v3 and not stated.exists() and usual.exists() else stated


@contextlib.contextmanager
def explained(what: object) -> Iterator[None]:
    """Turn whatever a malformed data set raises into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"Cannot read {what}: {error} is missing.") from error
    except (
        *(OSError, ValueError, TypeError, AttributeError, IndexError, ArithmeticError),
        pyarrow.ArrowException,
    ) as error:
        raise InputError(f"Cannot read {what}: {error}") from error
