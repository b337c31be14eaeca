"""Small recordings for tests."""

import av
import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.episodes import EpisodeWriter


def write_video(path, shades, codec="libx264", **options):
    """Ten frames a second, each one shade of grey, with a white top left corner."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=10, options={"g": "12"})
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuv420p"
        for grey in shades:
            pixels = np.full((48, 64, 3), grey, np.uint8)
            pixels[:8, :8] = 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return path


def shade(pixels):
    """The grey of one of `write_video`'s frames, to the nearest ten."""
    return 10 * round(float(np.median(pixels)) / 10)


def flat(grey):
    return np.full((16, 16, 3), grey, np.uint8)


def write_episodes(folder, cases, source=None):
    """An episode for each (label, start grey, end grey), or with a dictionary of fields after."""
    writer = EpisodeWriter(folder)
    for number, (success, start, end, *more) in enumerate(cases):
        fields = {"source": source, **(more[0] if more else {})}
        subtask = fields.pop("instruction", f"step {number}")
        question = Question("", subtask, (View("main", flat(start), flat(end)),))
        writer.append(f"e{number}", question, success=success, **fields)
    return folder


def by_brightness(question, stop):
    """A script for a judge that looks: PASS when the scene got brighter; UNKNOWN if it is white."""
    view = question.views[0]
    start, end = int(view.start[0, 0, 0]), int(view.end[0, 0, 0])
    if end == 255:
        raise Undecided("invalid_answer", "Dazzled.")
    return Judgement(
        outcome=Outcome.PASS if end > start else Outcome.FAIL,
        p_success=0.499 + (end - start) / 512,
        category="" if end > start else "no_progress",
        reasoning=f"From {start} to {end}: {question.subtask}",
        judge="scripted",
    )
