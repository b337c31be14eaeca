"""What the console needs of a node. `guardian_ros.ros.console_link` gives it over ROS."""

from dataclasses import dataclass
from typing import Literal, NoReturn

from guardian_ros.core.errors import SetupError
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.progress import Progress
from guardian_ros.core.request import Receipt
from guardian_ros.core.verdict import Verdict


@dataclass(frozen=True)
class Health:
    """One part of the node, in the node's own words. `kind` is such as camera or recording."""

    kind: str
    name: str
    level: Literal["ok", "warning", "problem"]
    message: str


@dataclass(frozen=True, kw_only=True)
class NodeStatus:
    """What a node last said of itself.

    Attributes:
        started: When its process did, in seconds since 1970.
        judge_folder: Its parameter `judge`, as an absolute path.
        attempt: The open one. Only a judge that can watch gives its share.
    """

    state: str
    started: float
    judge: str
    judge_folder: str
    cache_dir: str
    record_dir: str
    health: tuple[Health, ...]
    attempt: Progress | None
    verdict: Verdict | None
    shadow_folder: str = ""


class Link:
    """No node at all. A subclass has one; its calls raise `GuardianError` if they fail.

    Attributes:
        absence: Why there is no status, when there is none.
    """

    absence = "No node is connected, so the console shows the recording alone."
    expects_node = False

    def status(self) -> NodeStatus | None:
        return None

    def frame(self, camera: str) -> Pixels | None:
        """The camera's newest picture, if it has sent one."""
        return None

    def readings(self) -> dict[str, dict[str, float]]:
        """Each signal's newest values, by channel."""
        return {}

    def begin(self, subtask: str, episode_id: str) -> Receipt:
        self._refuse()

    def verify(self, attempt_id: str) -> Verdict:
        self._refuse()

    def abort(self, attempt_id: str) -> None:
        self._refuse()

    def label(self, attempt_id: str, success: bool, labeller: str) -> str:
        """Returns the episode's id in the recording."""
        self._refuse()

    def load_judge(self, folder: str) -> str:
        """Returns the folder of the judge that was running."""
        self._refuse()

    def shadow_judge(self, folder: str) -> None:
        """Empty ends it."""
        self._refuse()

    def close(self) -> None:
        pass

    def _refuse(self) -> NoReturn:
        raise SetupError(self.absence)
