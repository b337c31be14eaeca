"""What every browser shares: the node, the recording, the judges and the work under way."""

import contextlib
import threading
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Final

from cachetools import TTLCache

from guardian_ros.console.attempts import shown_verdict
from guardian_ros.console.demonstrations import Demonstrations, Performer
from guardian_ros.console.index import Index
from guardian_ros.console.judges import Judges
from guardian_ros.console.link import Link, NodeStatus
from guardian_ros.console.review import Reviewers
from guardian_ros.console.suggestions import read_suggestions
from guardian_ros.console.teaching import Teaching
from guardian_ros.core.errors import InputError, SetupError
from guardian_ros.core.question import MAX_VIEWS
from guardian_ros.episodes.label_log import LABELS
from guardian_ros.evaluate.gallery import as_jpeg
from guardian_ros.evaluate.verdicts import read_verdicts

_LIVE_S: Final = 0.2
_LIVE_SIDE: Final = 640
_NOTICED: Final = ("recording", "drift", "shadow")
_NEWEST: Final = (
    "SELECT id FROM attempts INDEXED BY by_time ORDER BY time DESC, number DESC LIMIT 1"
)


class Console:
    """Any thread may use it.

    Args:
        recording: With none, it is the node's `record_dir`, as soon as the node says what that is.
        judges: Where taught judges go. With none, it is beside the recording.
        suggestions: An evaluation whose verdicts pre-fill the review.
    """

    def __init__(
        self,
        link: Link,
        recording: Path | None = None,
        *,
        judges: Path | None = None,
        suggestions: Path | None = None,
        performer: Performer | None = None,
    ) -> None:
        if suggestions:
            next(read_verdicts(suggestions), None)  # A wrong path is refused now.
        self.link = link
        self.demonstrations = Demonstrations(link, performer or Performer())
        self.reviewers = Reviewers()
        self.teaching: Teaching | None = None
        self._recording, self._judges, self._suggestions = recording, judges, suggestions
        self._opened: tuple[Index, Judges] | None = None
        self._pictures: TTLCache[str, bytes | None] = TTLCache(MAX_VIEWS, _LIVE_S)
        self._lock, self._encoding = threading.RLock(), threading.Lock()
        if recording:
            self.index.query("SELECT 1")  # So that the first page is as quick as the rest.

    @property
    def index(self) -> Index:
        return self._open()[0]

    @property
    def judges(self) -> Judges:
        return self._open()[1]

    def state(self) -> dict[str, Any]:
        """What every page asks for, several times a second."""
        status = self.link.status()
        node = status and asdict(status)
        if node and node["verdict"]:
            node["verdict"] = shown_verdict(node["verdict"])
        found: dict[str, Any] = {
            "node": node,
            "expects_node": self.link.expects_node,
            "notices": self._notices(status),
            "demonstration": self.demonstrations.state(),
            "teaching": self.teaching and self.teaching.state(),
            "newest": None,
        }
        with contextlib.suppress(SetupError):
            newest = self.index.query(_NEWEST)
            found["newest"] = newest[0]["id"] if newest else None
            # These change with each label and each deployment, so that every window follows.
            [(found["labels"],)] = self.index.query(
                "SELECT total(end) FROM bookmarks WHERE file = ?", [LABELS]
            )
            found["deployed"] = [len(self.judges.history()), len(self.judges.imported())]
        return found

    def picture(self, camera: str) -> bytes | None:
        """However many browsers ask, a camera is encoded at most five times a second."""
        with self._encoding:
            with contextlib.suppress(KeyError):
                return self._pictures[camera]
            pixels = self.link.frame(camera)
            self._pictures[camera] = data = None if pixels is None else as_jpeg(pixels, _LIVE_SIDE)
            return data

    def teach(self, title: str = "", flags: Sequence[str] = ()) -> None:
        with self._lock:
            if self.teaching and self.teaching.running:
                raise InputError("A teaching is already under way.")
            self.teaching = Teaching(self.index, self.judges, self.link.status(), title, flags)

    def close(self) -> None:
        if self.teaching:
            self.teaching.cancel()

    def _open(self) -> tuple[Index, Judges]:
        with self._lock:
            if self._opened is None:
                suggestions = read_suggestions(self._suggestions) if self._suggestions else ()
                index = Index(self._recording or self._nodes_recording(), suggestions)
                # Not inside it, since a full recording is moved away while its judge runs.
                beside = Path(f"{index.folder}_judges")
                self._opened = index, Judges(self._judges or beside, self.link)
            return self._opened

    def _nodes_recording(self) -> Path:
        if (status := self.link.status()) is None:
            raise SetupError("There is no recording to show until the node is found.")
        if not status.record_dir:
            raise SetupError("The node is not recording. Set record_dir, and start it again.")
        if not Path(status.record_dir).is_dir():
            raise SetupError(f"Run the console on the machine that has {status.record_dir}.")
        return Path(status.record_dir)

    def _notices(self, status: NodeStatus | None) -> list[str]:
        """What is wrong, for the top of every page."""
        if status is None:
            return [self.link.absence] if self.link.expects_node else []
        found = [f"The node is {status.state}."] if status.state != "active" else []
        found += [h.message for h in status.health if h.kind in _NOTICED and h.level != "ok"]
        try:
            index, judges = self._open()
        except SetupError as error:
            return found if status.state != "active" else [*found, str(error)]
        if status.record_dir and Path(status.record_dir).resolve() != index.folder:
            found.append(f"The node records in {status.record_dir}, and this is {index.folder}.")
        last = judges.deployed()
        if status.state == "active" and last and last["judge"] != status.judge_folder:
            found.append(
                "The node is not running the judge that was last deployed here, perhaps because "
                "its config has changed. You can deploy again under Teach."
            )
        return found
