"""MuJoCo, set up to render with no display. It reads `MUJOCO_GL` once, when first imported."""

import contextlib
import importlib
import os
from ctypes.util import find_library

from guardian_ros.core.errors import SetupError, missing_extra

__all__ = ["NO_OPENGL", "mujoco"]

NO_OPENGL = (
    "The cell's cameras need an OpenGL library that works without a display. On Debian or "
    "Ubuntu: sudo apt install libosmesa6. With a GPU driver, MUJOCO_GL=egl works too."
)


def _backend() -> str:
    if find_library("OSMesa"):
        return "osmesa"
    return "egl" if find_library("EGL") else "disable"  # The physics needs neither.


os.environ["MUJOCO_GL"] = os.environ.get("MUJOCO_GL") or _backend()
# Triton, which comes with PyPI's PyTorch, has its own LLVM, and crashes if Mesa's is loaded first.
with contextlib.suppress(ImportError):
    importlib.import_module("triton")
try:
    import mujoco
except ModuleNotFoundError as error:  # Not `needing`: a missing OpenGL is an ImportError too.
    raise missing_extra(error, "sim") from error
except Exception as error:  # PyOpenGL reports a missing library with several kinds of error.
    raise SetupError(f"MUJOCO_GL={os.environ['MUJOCO_GL']} failed: {error}. {NO_OPENGL}") from error
