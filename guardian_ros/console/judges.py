"""The judges that the console has taught, and which of them were deployed."""

import contextlib
import json
import threading
import time
from pathlib import Path
from typing import Any, Final

from guardian_ros.console.link import Link
from guardian_ros.core.errors import InputError, SetupError
from guardian_ros.evaluate.verdicts import replacing
from guardian_ros.judges.manifest import REPORT

VERSION: Final = 1

_GATE: Final = f"{REPORT}/console.json"
_DEPLOYED: Final = "deployed.json"
_LISTED: Final = 20


class Judges:
    """A folder with a judge for each teaching. None is ever replaced, so any can come back."""

    def __init__(self, folder: Path, link: Link) -> None:
        self.folder, self._link = folder.absolute(), link
        self._lock = threading.Lock()

    def keep(self, taught: Path, gate: dict[str, Any]) -> None:
        """Move a new judge in, from the same file system."""
        about = {"version": VERSION, "time": time.time(), **gate}
        (taught / _GATE).write_text(json.dumps(about, indent=2), encoding="utf-8")
        taught.rename(self.folder / time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()))

    def listed(self) -> list[dict[str, Any]]:
        """The newest first."""
        gates = sorted(self.folder.glob(f"[0-9]*/{_GATE}"), reverse=True)[:_LISTED]
        return [
            about | {"name": gate.parents[1].name, "folder": str(gate.parents[1])}
            for gate in gates
            if (about := _read(gate))
        ]

    def deployed(self) -> dict[str, Any] | None:
        """The last change that was made from here: its `judge`, and the `previous` one."""
        return _read(self.folder / _DEPLOYED)

    def deploy(self, name: str) -> None:
        folders = {judge["name"]: judge["folder"] for judge in self.listed()}
        if name not in folders:
            raise InputError(f"{self.folder} has no judge '{name:.80}'.")
        self._load(folders[name])

    def roll_back(self) -> None:
        if (last := self.deployed()) is None:
            raise InputError("Nothing has been deployed from here, so there is nothing to undo.")
        self._load(last["previous"])

    def _load(self, folder: str) -> None:
        with self._lock:
            previous = self._link.load_judge(folder)
            if previous == folder:
                return
            try:
                with replacing(self.folder / _DEPLOYED) as file:
                    json.dump({"version": VERSION, "judge": folder, "previous": previous}, file)
            except OSError as error:
                raise SetupError(
                    f"The judge is running, but the way back was not saved: {error.strerror}."
                ) from error


def _read(path: Path) -> dict[str, Any] | None:
    """None unless it is there, whole, and of our version."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        if (found := json.loads(path.read_bytes()))["version"] == VERSION:
            return found
    return None
