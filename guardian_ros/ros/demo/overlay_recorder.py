"""Record the verifier's overlay as a video."""

from pathlib import Path
from typing import Any, Final

from rclpy.node import Node
from sensor_msgs.msg import Image

from guardian_ros.episodes.video_writer import VideoWriter
from guardian_ros.outputs.overlay import SIZE
from guardian_ros.sensing.decode import read_message

_RATE: Final = 4
_FRAMES_EACH: Final = 6  # So each verdict shows for 1.5 s.


class OverlayRecorder:
    """Appends each picture on `topic`. `path` is replaced only by a finished video.

    Attributes:
        count: The pictures so far.
    """

    def __init__(self, node: Node, topic: str, path: Path) -> None:
        self.count = 0
        self._path = path
        self._partial = path.with_name(f"{path.name}.partial")
        self._file = self._partial.open("wb")
        self._video = VideoWriter(self._file, SIZE)
        node.create_subscription(Image, topic, self._add, 10)

    def close(self) -> None:
        """Finish the file. Stop the node first."""
        self._video.close()
        self._file.close()
        if self.count:
            self._partial.replace(self._path)
        else:
            self._partial.unlink()

    def _add(self, message: Any) -> None:
        pixels = read_message(message).decode()
        for index in range(_FRAMES_EACH):
            self._video.add(pixels, (self.count * _FRAMES_EACH + index) / _RATE)
        self.count += 1
