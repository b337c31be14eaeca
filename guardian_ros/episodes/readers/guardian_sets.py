"""Guardian's data sets (UR5-Fail, RLBench-Fail and the others), as they are published."""

import ast
import functools
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.question import MAX_PLAN_CHARS
from guardian_ros.core.timeline import Frame, View
from guardian_ros.episodes.episode import Episode, Skipped, sounds_moving
from guardian_ros.episodes.images import read_image
from guardian_ros.episodes.readers.archive import Records, anchored
from guardian_ros.episodes.rows import Row, label, read_rows, text, texts

EXECUTION: Final = "metadata_execution.jsonl"
PLANNING: Final = "metadata_planning.jsonl"

# Modes that are not one of our categories under another name, such as "slip", keep their own.
_CATEGORIES = {
    "no_close": "no_gripper_close",
    "imprecise_grasping_pushing": "imprecise_grasp_or_push",
    "wrong_object_manipulated": "wrong_object",
    "wrong_object_state_or_placement": "wrong_state_or_placement",
}
_READ = {"task_instruction", "detailed_subtask_name", "images", "failure_reason"}


def read_guardian_set(path: Path, source: str, cache: Path) -> Iterator[Episode | Skipped]:
    """The episodes of one metadata file. An archive is unpacked under `cache` when first needed."""
    return read_rows(path, functools.partial(_episode, path, source, Records(path.parent, cache)))


def _episode(path: Path, source: str, records: Records, row: Row, line: int) -> Episode:
    planning = path.name == PLANNING
    task = text(row, "task_instruction", required=planning)
    success = label(row, "planning_reward" if planning else "execution_reward")
    mode = re.sub(r"\W+", "_", text(row, "failure_mode").partition(":")[0].strip().lower())
    return Episode(
        # The authors' ids repeat: one recording gives a success and several failures.
        id=f"{text(row, 'taskvar')}/{text(row, 'episode_id')}#{line}",
        instruction=task if planning else text(row, "detailed_subtask_name", required=True),
        task="" if planning else task,
        plan=_plan(row) if planning else (),
        views=_views(row, records, planning),
        success=success,
        source=source,
        category=_CATEGORIES.get(mode, mode) if success is False else "",
        reasoning=text(row, "failure_reason"),
        extra={key: value for key, value in row.items() if key not in _READ},
        where=f"{path}:{line}",
    )


def _plan(row: Row) -> tuple[str, ...]:
    steps = row.get("plan")
    if isinstance(steps, str):
        try:
            steps = ast.literal_eval(steps[: 2 * MAX_PLAN_CHARS].strip())
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            steps = None
    if not steps or not isinstance(steps, list) or not all(isinstance(s, str) for s in steps):
        raise InputError("'plan' must be a list of steps, or such a list written as text.")
    return tuple(steps)


def _views(row: Row, records: Records, planning: bool) -> tuple[View, ...]:
    names = [text(row, "images")] if isinstance(row.get("images"), str) else texts(row, "images")
    images = []
    for name in names:
        if (image := anchored(name)) is None:
            raise InputError(f"The image '{name}' is not inside 'records/'.")
        images.append(image)
    if not planning and len(images) % 2:
        raise InputError(f"'images' has {len(images)} paths; each view needs a start and an end.")
    half = len(images) // 2
    starts, ends = (images, images) if planning else (images[:half], images[half:])
    cameras = [image.stem.partition("viewpoint_")[2] for image in starts]
    if not all(cameras) or len(set(cameras)) < len(cameras):
        cameras = [str(number) for number in range(len(starts))]

    def frame(time_s: float, image: PurePosixPath) -> Frame:
        return Frame(time_s, lambda: read_image(records.locate(image)))

    return tuple(
        View(camera, moving=sounds_moving(camera), frames=(frame(0, start), frame(1, end)))
        for camera, start, end in zip(cameras, starts, ends, strict=True)
    )
