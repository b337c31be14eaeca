"""The judges that the console has taught, and the history of their deployments."""

import contextlib
import tempfile
import threading
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any, Final

from guardian_ros.console.link import Link
from guardian_ros.core.errors import InputError, SetupError
from guardian_ros.core.files import read_note, save_note, sync
from guardian_ros.judges.manifest import REPORT, Manifest
from guardian_ros.judges.packed import pack

Json = dict[str, Any]

VERSION: Final = 1

_RESULT: Final = f"{REPORT}/console.json"
_DEPLOYED: Final = "deployed.json"
_LISTED: Final = 20


class Judges:
    """A folder with a judge for each teaching. None is ever replaced, so any can come back."""

    def __init__(self, folder: Path, link: Link) -> None:
        self.folder, self._link = folder.absolute(), link
        self._lock = threading.Lock()

    def keep(self, taught: Path, result: Json) -> None:
        """Move a new judge in, from the same file system."""
        save_note(taught / _RESULT, VERSION, time=time.time(), **result)
        taught.rename(self.folder / time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()))

    def listed(self) -> list[Json]:
        """The newest first."""
        results = sorted(self.folder.glob(f"[0-9]*/{_RESULT}"), reverse=True)[:_LISTED]
        return [
            about | self.about(str(result.parents[1])) | {"name": result.parents[1].name}
            for result in results
            if (about := read_note(result, VERSION))
        ]

    def imported(self) -> list[str]:
        """The files that came from other cells, the newest first."""
        return sorted(map(str, self.folder.glob("[0-9]*.zip")), reverse=True)[:_LISTED]

    @contextlib.contextmanager
    def importing(self) -> Iterator[IO[bytes]]:
        """A file to fill. It is kept if it is a whole judge."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".import-", dir=self.folder) as work:
            with (path := Path(work, "judge.zip")).open("wb") as file:
                yield file
            sync(path)
            try:
                digest = Manifest.open(path, work).digest[:8]
            except InputError as error:
                raise InputError(
                    "That is no whole judge. Save it again at its own cell."
                ) from error
            path.rename(self.folder / time.strftime(f"%Y%m%dT%H%M%SZ-{digest}.zip", time.gmtime()))

    def packed(self, name: str) -> Iterator[bytes]:
        """A judge as one file. One that is unknown or damaged is refused before the first block."""
        status = self._link.status()
        folder = Manifest.named(self._folder_of(name), status.cache_dir if status else "").folder

        def blocks() -> Iterator[bytes]:
            with tempfile.TemporaryFile() as file:
                pack(folder, file)
                file.seek(0)
                yield from iter(lambda: file.read(2**20), b"")

        return blocks()

    def about(self, folder: str) -> Json:
        """Any judge's `title` and `score`, its `model` as verdicts name it, and what it `lacks`.

        That is the tasks which only the running judge knows.
        """
        status = self._link.status()
        judge = _manifest(folder, status.cache_dir if status else "")
        running = _manifest(status.judge_folder, status.cache_dir) if status else None
        known = running.instructions.samples() if running else ()
        result = read_note(judge.folder / _RESULT, VERSION) if judge else {}
        return {
            "folder": folder,
            "title": result.get("title", ""),
            "taught": result.get("time"),
            "score": result.get("scores", [None])[0],
            "model": f"{judge.method} {judge.digest[:8]}" if judge else "",
            **{key: judge.details.get(key, {}) if judge else {} for key in ("regions", "ignored")},
            "lacks": [text for text in known if not (judge and judge.knows(text))],
        }

    def deployed(self) -> Json:
        """The last change that was made from here: its `judge`, and the `previous` one."""
        return read_note(self.folder / _DEPLOYED, VERSION)

    def history(self) -> list[Json]:
        """Every change, the oldest first. It also has its `time`, `by` whom, and if an `undo`."""
        if not (last := self.deployed()):
            return []
        return list(last.get("history") or [{key: last[key] for key in ("judge", "previous")}])

    def restorable(self) -> list[Json]:
        """The last changes with their judges, the newest first, and then the judge before them."""
        changes = self.history()[-_LISTED:]
        changes = [{"judge": change["previous"]} for change in changes[:1]] + changes
        return [change | self.about(change["judge"]) for change in reversed(changes)]

    def way_back(self) -> str | None:
        """The judge before the last change that has not been undone."""
        before: list[str] = []
        for change in self.history():
            before = before[:-1] if change.get("undo") else [*before, change["previous"]]
        return before[-1] if before else None

    def deploy(self, name: str, by: str = "", losing: Collection[str] = ()) -> None:
        """`name` is a listed judge's, or the folder of one that has run.

        Args:
            losing: The running judge's tasks that a person has agreed to lose.
        """
        folder = self._folder_of(name)
        with self._lock:
            if lost := [text for text in self.about(folder)["lacks"] if text not in losing]:
                raise InputError(f"The running judge knows what this one lacks: {'; '.join(lost)}.")
            self._load(folder, by, undo=False)

    def shadow(self, name: str) -> None:
        """Run it beside the live judge. An empty `name` ends that."""
        self._link.shadow_judge(name and self._folder_of(name))

    def roll_back(self, by: str = "") -> None:
        with self._lock:
            if (folder := self.way_back()) is None:
                raise InputError("No deployment from here is left, so there is nothing to undo.")
            self._load(folder, by, undo=True)

    def _folder_of(self, name: str) -> str:
        folders = {c[key]: c[key] for c in self.history() for key in ("judge", "previous")}
        if status := self._link.status():
            folders |= {own: own for own in (status.judge_folder, status.shadow_folder) if own}
        folders |= {file: file for file in self.imported()}
        folders |= {judge["name"]: judge["folder"] for judge in self.listed()}
        if name not in folders:
            raise InputError(f"{self.folder} has no judge '{name:.80}'.")
        return str(folders[name])

    def _load(self, folder: str, by: str, *, undo: bool) -> None:
        change = {"judge": folder, "previous": self._link.load_judge(folder)}
        if change["previous"] == folder and not undo:
            return
        history = [*self.history(), change | {"time": time.time(), "by": by, "undo": undo}]
        try:
            save_note(self.folder / _DEPLOYED, VERSION, **change, history=history)
        except OSError as error:
            raise SetupError(
                f"The judge is running, but the way back was not saved: {error.strerror}."
            ) from error


def _manifest(judge: str, cache_dir: str) -> Manifest | None:
    with contextlib.suppress(InputError):
        if judge:
            return Manifest.read(Path(judge), cache_dir)
    return None
