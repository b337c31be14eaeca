"""A LeRobot data set that is named by its id, such as `me/pick_cup`, in place of its folder."""

import functools
import json
import logging
import os
import re
from pathlib import Path
from typing import Final

from guardian_ros.core.errors import InputError

MAX_FRAMES: Final = 5_000_000
"""Two days at 30 frames a second. A slip of the hand must not download terabytes."""

_INFO: Final = "meta/info.json"
_ID = re.compile(
    r"(?:hf:/datasets/|https:/huggingface\.co/datasets/)?(\w[\w.-]*/\w[\w.-]*)", re.ASCII
)
_FILE = re.compile(r"\.([a-z]{2,5}|mp4|m4v|db3)$", re.IGNORECASE)

_log = logging.getLogger(__name__)


def hub_id(path: Path) -> str:
    """The id that `path` spells; empty if it is more likely a mistyped path."""
    match = _ID.fullmatch(path.as_posix())
    return match[1] if match and not path.parent.exists() and not _FILE.search(path.name) else ""


@functools.cache
def folder_of(name: str) -> Path:
    """Where LeRobot recorded the data set on this machine, or else where it is downloaded to.

    Raises:
        InputError: It is neither here nor on the Hub, or is past the limit.
    """
    from huggingface_hub import constants, hf_hub_download, snapshot_download

    home = Path(os.environ.get("HF_LEROBOT_HOME") or Path(constants.HF_HOME, "lerobot"))
    if (home.expanduser() / name / _INFO).is_file():
        return home.expanduser() / name
    # `lerobot-record` appends the date and the time to the id that it is given.
    stamped = sorted(home.expanduser().glob(f"{name}_{'[0-9]' * 8}_{'[0-9]' * 6}/{_INFO}"))
    if len(stamped) == 1:
        return stamped[0].parents[1]
    if stamped:
        ids = ", ".join(f"{name.partition('/')[0]}/{info.parents[1].name}" for info in stamped[-5:])
        raise InputError(f"{name} was recorded {len(stamped)} times. Name those you want: {ids}.")
    _log.info("Getting the data set %s from the Hugging Face Hub.", name)
    try:
        info = json.loads(Path(hf_hub_download(name, _INFO, repo_type="dataset")).read_bytes())
        if (frames := info.get("total_frames") or 0) <= MAX_FRAMES:
            wanted = ["meta/*", "data/*", "videos/*"]
            return Path(snapshot_download(name, repo_type="dataset", allow_patterns=wanted))
    except Exception as error:  # Each version of the client raises its HTTP library's own.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"There is no file or folder {name}, and the Hub gave no LeRobot data set of that "
            f"name ({cause}). `lerobot-record` appends the date and the time to an id, so give "
            "those too. For a private one, run `hf auth login`."
        ) from error
    raise InputError(
        f"{name} has {frames:,} frames; the limit for a download is {MAX_FRAMES:,}. Get the part "
        "that you need with `hf download`, and name its folder."
    )
