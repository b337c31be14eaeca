"""A diagnosis as one HTML file, with the clip inside it."""

import base64
import io
from pathlib import Path
from typing import Final

from guardian_ros.core.timeline import View
from guardian_ros.episodes.video_writer import VideoWriter
from guardian_ros.evaluate.gallery import data_url
from guardian_ros.evaluate.report import write_page
from guardian_ros.evaluate.tables import Table
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.diagnosis import Diagnosis

_SIDE_PX: Final = 480
_MOST_FRAMES: Final = 3000  # Of each view. A longer clip is shown at a lower rate.
_MOST_ILLUSTRATED: Final = 100


def write_report(path: Path, clip: Clip, diagnosis: Diagnosis) -> None:
    views = {view.name: view for view in clip.views}
    rows = []
    for step in diagnosis.steps:
        done = f"{step.done_s:.1f}" if step.done_s else ""
        rows.append((step.text, f"{step.start_s:.1f}", f"{step.end_s:.1f}", step.outcome, done))
    write_page(
        path,
        Path(__file__).with_name("diagnosis.jinja"),
        diagnosis=diagnosis,
        videos=((name, _video(view, diagnosis.duration_s)) for name, view in views.items()),
        picture=lambda evidence: data_url(views[evidence.view].at(evidence.time_s)),
        illustrated=_MOST_ILLUSTRATED,
        steps=Table("Steps", ("Step", "From (s)", "To (s)", "Outcome", "Done at (s)"), rows),
    )


def _video(view: View, duration_s: float) -> str:
    """A small H.264 copy as a data URL, since a browser may not play the original."""
    height, width = view.at(0.0).shape[:2]
    scale = min(1.0, _SIDE_PX / max(height, width))
    file, due_s = io.BytesIO(), 0.0
    writer = VideoWriter(file, (round(width * scale), round(height * scale)), crf=26)
    for frame in view.frames:
        if frame.time_s >= due_s:
            writer.add(frame.read(), frame.time_s)
            due_s = frame.time_s + max(0.03, duration_s / _MOST_FRAMES)
    writer.close()
    return f"data:video/mp4;base64,{base64.b64encode(file.getvalue()).decode()}"
