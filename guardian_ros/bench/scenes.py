"""Frames to measure on. No two questions share one, so no cache can flatter a figure."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from guardian_ros.core.pixels import Pixels
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View

WIDTH, HEIGHT = 640, 480
NAMES = ("left", "right", "wrist", "front")
_COLOURS = ("red", "green", "blue", "yellow", "purple", "orange")


class Scenes:
    """Drawn tables with blocks and a bowl. In half of them the block reaches the bowl."""

    def __init__(self, seed: int = 0, names: Sequence[str] = NAMES, subtask: str = "") -> None:
        self._names, self._subtask = names, subtask
        self._random = np.random.default_rng(seed)

    def question(self, views: int) -> Question:
        colours = list(self._random.choice(_COLOURS, 3, replace=False))
        success = bool(self._random.integers(2))
        names = [*self._names, *(f"{name} 2" for name in self._names)][:views]
        return Question(
            "tidy the table",
            self._subtask or f"put the {colours[0]} block in the bowl",
            tuple(self._view(name, colours, success) for name in names),
        )

    def mixed(self) -> Iterator[Question]:
        """Questions of one, two and three views by turns, without end."""
        return map(self.question, itertools.cycle((1, 2, 3)))

    def noisy(self, view: View) -> View:
        """The same scene in a camera's next frames."""
        assert view.end is not None
        return View(view.name, self._grain(view.start), self._grain(view.end))

    def _view(self, name: str, colours: list[str], success: bool) -> View:
        bowl, *blocks = self._random.uniform((80, 170), (WIDTH - 80, HEIGHT - 60), (5, 2))
        wood = tuple(int(channel) for channel in self._random.normal((185, 150, 110), 15))
        moved = bowl if success else blocks[3]
        frames = []
        for first in (blocks[0], moved):
            image = Image.new("RGB", (WIDTH, HEIGHT), wood)
            draw = ImageDraw.Draw(image)
            draw.rectangle((0, 0, WIDTH, 110), "lightgray")
            draw.ellipse((*(bowl - (70, 45)), *(bowl + np.array((70, 45)))), "white", "gray", 6)
            for place, colour in zip((first, *blocks[1:3]), colours, strict=True):
                draw.rectangle((*(place - 22), *(place + 22)), colour, "black")
            draw.line((WIDTH / 2, 0, first[0], first[1] - 90), "dimgray", 36)
            frames.append(np.asarray(image.filter(ImageFilter.GaussianBlur(1))))
        return View(name, frames[0], frames[1])

    def _grain(self, pixels: Pixels) -> Pixels:
        noise = self._random.integers(-3, 4, pixels.shape, dtype=np.int16)
        return np.clip(pixels + noise, 0, 255).astype(np.uint8)
