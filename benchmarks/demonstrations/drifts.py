"""What a working week does to a camera's pictures. Each drift changes both frames of an attempt.

Those of geometry and clutter leave a camera on the arm alone. `number` picks their direction.
"""

import io
import zlib
from dataclasses import replace

import av
import numpy as np
from PIL import Image, ImageDraw

from guardian_ros.core.timeline import View


def noise(frame, number):
    """Five levels of sensor noise."""
    rng = np.random.default_rng(zlib.crc32(frame.tobytes()))
    return (frame + rng.normal(0, 5, frame.shape)).clip(0, 255).astype(np.uint8)


def jpeg(frame, number):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "JPEG", quality=50)
    return np.asarray(Image.open(file))


def h264(frame, number):
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as video:
        stream = video.add_stream("libx264", 10, options={"crf": "30", "threads": "1"})
        stream.height, stream.width = frame.shape[:2]
        video.mux([*stream.encode(av.VideoFrame.from_ndarray(frame)), *stream.encode()])
    with av.open(io.BytesIO(file.getvalue())) as video:
        return next(video.decode(video=0)).to_ndarray(format="rgb24")


def light(frame, number):
    """30% dimmer, and warmer."""
    return (frame * (0.77, 0.7, 0.6)).astype(np.uint8)


def nudge(frame, number):
    """Zoomed by 7% and shifted by 6%. What comes into view repeats the frame's edge."""
    (height, width), angle, scale, pad = frame.shape[:2], 2.4 * number, 1 / 1.07, max(frame.shape)
    left = pad + width * ((1 - scale) / 2 + 0.06 * np.cos(angle))
    top = pad + height * ((1 - scale) / 2 + 0.06 * np.sin(angle))
    padded = Image.fromarray(np.pad(frame, ((pad, pad), (pad, pad), (0, 0)), "edge"))
    box = (left, top, left + width * scale, top + height * scale)
    return np.asarray(padded.resize((width, height), Image.Resampling.BICUBIC, box))


def stray(frame, number):
    """A disc of any colour, a seventh of the frame wide, low at one side."""
    rng, image = np.random.default_rng(number), Image.fromarray(frame)
    corner = np.array([rng.choice([0.08, 0.78]), rng.uniform(0.6, 0.82)])
    box = np.array([corner, corner + 0.14]) * image.size
    ImageDraw.Draw(image).ellipse(box.ravel().tolist(), tuple(rng.integers(0, 255, 3)), "black")
    return np.asarray(image)


DRIFTS = (noise, jpeg, h264, light, nudge, stray)


def drifted(question, drift, number):
    views = (
        view
        if view.moving and drift in (nudge, stray)
        else View(view.name, drift(view.start, number), drift(view.end, number), view.moving)
        for view in question.views
    )
    return replace(question, views=tuple(views))
