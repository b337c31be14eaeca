"""Frames into an MP4 file that browsers play."""

from fractions import Fraction
from typing import IO, Any, Final

import av

from guardian_ros.core.pixels import Pixels

_TICK: Final = Fraction(1, 1000)


class VideoWriter:
    """Every frame is scaled to `size`, a width and a height. Closing it leaves `file` open.

    Args:
        crf: H.264's quality: 18 looks lossless, and 28 is a quarter of the size.
    """

    def __init__(self, file: IO[bytes], size: tuple[int, int], crf: int = 23) -> None:
        self._video = av.open(file, "w", format="mp4")
        options = {"preset": "superfast", "crf": str(crf), "g": "30", "bf": "0"}
        self._stream: Any = self._video.add_stream("libx264", 30, options)
        self._stream.width, self._stream.height = (max(2, side // 2 * 2) for side in size)
        self._stream.time_base = self._stream.codec_context.time_base = _TICK
        self._last = -1

    def add(self, pixels: Pixels, time_s: float) -> None:
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
        frame = frame.reformat(self._stream.width, self._stream.height, "yuv420p")
        self._last = max(self._last + 1, round(time_s / _TICK))
        frame.pts, frame.time_base = self._last, _TICK
        self._video.mux(self._stream.encode(frame))

    def close(self) -> None:
        if self._last >= 0:
            self._video.mux(self._stream.encode())
        self._video.close()
