"""The chosen frames as pictures that are fit to judge."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from guardian_ros.core.errors import Undecided
from guardian_ros.core.pixels import Pixels, unchanged
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.core.timeline import Timeline, View
from guardian_ros.core.verdict import Fault
from guardian_ros.sensing.quality import LEAST_SIDE, Quality, flaw_alone, flaw_beside, measure
from guardian_ros.sensing.stamps import Encoded, Stamped


class SpoiltStart(Undecided):
    """The fault lies in an attempt's start frames, so that no new end frames can cure it."""


def usable(
    question: Question,
    settings: Settings,
    measure_start: Callable[[View], Quality] = lambda view: measure(view.start),
) -> Question:
    """`question` without the views of optional cameras whose pictures are not fit to judge.

    Raises:
        Undecided: A required camera's are not fit, or no view is left.
    """
    cameras, kept = {camera.name: camera for camera in settings.cameras}, list(question.views)
    for view in question.views:
        camera, end = cameras.get(view.name) or Camera(view.name), view.end
        if end is None or not camera.check_quality or min(view.start.shape[:2]) < LEAST_SIDE:
            continue
        before, after = measure_start(view), measure(end)
        if at_end := flaw_beside(after, before, moving=view.moving):
            at_start = flaw_alone(before, moving=view.moving)  # Such an end is no measure of it.
        else:
            at_start = flaw_beside(before, after, moving=view.moving)
        if flaw := at_start or at_end:
            kept.remove(view)
            if camera.required or not kept:
                words = flaw.within("start" if at_start else "end")
                raise (SpoiltStart if at_start else Undecided)(
                    Fault.UNUSABLE_FRAME, refusal(view.name, words, listed=view.name in cameras)
                )
    return replace(question, views=tuple(kept))


def refusal(camera: str, flaw: str, *, listed: bool = True) -> str:
    cure = "set" if listed else "list it in `cameras` and set"
    return (
        f"Camera '{camera}': {flaw} If that is as it should be, {cure} "
        f"camera.{camera}.check_quality to false."
    )


class FrameDecoder:
    """Decodes live cameras' frames. It is slow, and for one thread.

    Attributes:
        last_end: The moment last judged. A start frame that matches it becomes that very frame,
            which a judge that remembers pictures need not encode again.
        usual: Each camera's measures at the last start that a planner was told to move from.
    """

    def __init__(self, settings: Settings) -> None:
        self.last_end = Timeline()
        self.usual: dict[str, Quality] = {}
        self._settings = settings
        self._measured: dict[str, tuple[Pixels, Quality]] = {}

    def starts(self, frames: Mapping[str, Stamped[Encoded]]) -> tuple[View, ...]:
        known = {view.name: view.start for view in self.last_end.views}
        views = []
        for camera, pixels in self._decode(frames).items():
            last = known.get(camera.name)
            start = last if last is not None and unchanged(last, pixels) else pixels
            views.append(View(camera.name, start, moving=camera.moving))
            if camera.check_quality:
                self.measure_start(views[-1])  # Now, and not once the planner awaits a verdict.
        return tuple(views)

    def with_ends(self, begun: Question, frames: Mapping[str, Stamped[Encoded]]) -> Question:
        """`begun` with those of its views that have an end frame."""
        starts = {view.name: view.start for view in begun.views}
        ends = self._decode({name: frames[name] for name in starts if name in frames})
        views = tuple(View(c.name, starts[c.name], end, c.moving) for c, end in ends.items())
        return replace(begun, views=views)

    def measure_start(self, view: View) -> Quality:
        if view.name not in self._measured or self._measured[view.name][0] is not view.start:
            self._measured[view.name] = (view.start, measure(view.start))
        return self._measured[view.name][1]

    def _decode(self, frames: Mapping[str, Stamped[Encoded]]) -> dict[Camera, Pixels]:
        """The pixels, in the cameras' order. An optional camera's broken frame is left out."""
        decoded = {}
        broken = Undecided(Fault.BAD_IMAGE, "No camera has a usable frame at both boundaries.")
        for camera in self._settings.cameras:
            if camera.name in frames:
                try:
                    decoded[camera] = frames[camera.name].value.decode()
                except Undecided as error:
                    broken = Undecided(error.fault, f"Camera '{camera.name}': {error}")
                    if camera.required:
                        raise broken from error
        if not decoded and self._settings.cameras:
            raise broken
        return decoded
