"""The errors that users see. Each message names the cause and, where there is one, the cure."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Final

JETSON: Final = Path("/etc/nv_tegra_release")
"""Only a Jetson has this file."""


class GuardianError(Exception):
    """Base of every error that is reported as a message, without a traceback."""


class InputError(GuardianError, ValueError):
    """A setting, file or request is wrong."""


class SetupError(GuardianError):
    """A model, runtime or dependency cannot be made ready on this machine."""


class Undecided(GuardianError):
    """One question cannot be answered. It becomes an UNKNOWN verdict.

    Attributes:
        fault: One of the codes in `guardian_ros.core.verdict.Fault`.
    """

    def __init__(self, fault: str, message: str) -> None:
        super().__init__(message)
        self.fault = fault


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence for an error about `name`: the nearest valid name, or else all of them."""
    valid = sorted(choices)
    nearest = difflib.get_close_matches(name.lower(), valid, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Valid: {', '.join(valid)}."


def missing_extra(error: ImportError, extra: str) -> SetupError:
    """The error for an optional dependency that is not installed, or does not load."""
    if not str(error) or "numpy" in str(error).lower():  # ONNX Runtime's has no words.
        return SetupError(
            f"An installed package does not load ({error!r}). If it was built for NumPy 1, as "
            "JetPack 6's ONNX Runtime was: pip install 'numpy<2'."
        )
    first, *rest = extra.split(",")
    nvidias = ""
    if first in ("cpu", "gpu") and JETSON.exists():
        extra = ",".join(["jetson", *rest])
        nvidias = " ONNX Runtime must be NVIDIA's wheel for your JetPack."
    return SetupError(
        f"{error}. Install the '{extra}' extra: pip install '.[{extra}]' in the source folder."
        + nvidias
    )


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """For a block that imports what this extra installs."""
    try:
        yield
    except ImportError as error:
        raise missing_extra(error, extra) from error
