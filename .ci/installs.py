"""Resolve each install for its real platform, and fail if two of its packages own one file.

It needs no GPU and installs nothing: uv reads only metadata, and a wheel's list of files is read
from the end of its archive. Both use the package index that uv is configured with.
"""

import collections
import functools
import itertools
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import requests
import tomlkit
from packaging.requirements import Requirement
from remotezip import RemoteZip

ROOT = Path(__file__).parents[1]
ROS_NUMPY = "numpy<2"  # Humble and Jazzy are both compiled against NumPy 1.
TOOLS = "datasets,sim,console"

# TensorRT is published as a stub that downloads gigabytes when it is built. Its bindings are a
# wheel of the same version, so they stand for it. Its libraries have a folder of their own.
STAND_INS = {"tensorrt-cu12": "tensorrt-cu12-bindings"}
# JetPack's own builds, which nothing may replace.
NOT_ON_JETSON = ("onnxruntime", "torch", "tensorrt", "nvidia-", "opencv")

_SESSION = requests.Session()


class Install(NamedTuple):
    name: str
    extras: str
    platform: str
    python: str
    more: tuple[str, ...] = (ROS_NUMPY,)


INSTALLS = (
    Install("Humble with a GPU", f"gpu,torch,{TOOLS}", "x86_64-manylinux_2_35", "3.10"),
    Install("Jazzy with a GPU", f"gpu,torch,{TOOLS}", "x86_64-manylinux_2_39", "3.12"),
    Install("A GPU without ROS", f"gpu,torch,{TOOLS}", "x86_64-manylinux_2_39", "3.12", ()),
    Install("JetPack 6", f"jetson,{TOOLS}", "aarch64-manylinux_2_35", "3.10"),
    Install("JetPack 7", f"jetson,{TOOLS}", "aarch64-manylinux_2_39", "3.12"),
)


@functools.cache
def declared() -> dict:
    with mock.patch("setuptools.setup") as setup:
        runpy.run_path(str(ROOT / "setup.py"))
    return setup.call_args.kwargs


def requirements(install: Install) -> list[str]:
    """What `./run` asks for, which includes all that the documented pip line does."""
    extras = (declared()["extras_require"][extra] for extra in install.extras.split(","))
    wanted = list(map(Requirement, itertools.chain(declared()["install_requires"], *extras)))
    for requirement in wanted:
        requirement.name = STAND_INS.get(requirement.name, requirement.name)
    return [*map(str, wanted), *install.more, (ROOT / "requirements/dev.txt").read_text()]


def resolve(install: Install) -> dict[str, str]:
    """The address of each package's wheel, by its name. Raises `LookupError` with uv's words."""
    flags = ["--quiet", "--no-build", "--no-python-downloads", "--format=pylock.toml"]
    target = [f"--python-platform={install.platform}", f"--python-version={install.python}"]
    done = subprocess.run(
        [sys.executable, "-m", "uv", "pip", "compile", "-", *flags, *target],
        input="\n".join(requirements(install)),
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    if done.returncode:
        raise LookupError(done.stderr)
    packages = tomlkit.parse(done.stdout).unwrap()["packages"]
    return {package["name"]: package["wheels"][0]["url"] for package in packages}


@functools.cache
def files_of(url: str) -> dict[str, int]:
    """Each file's checksum, by its path. A server that takes no ranges is an error."""
    with RemoteZip(url, session=_SESSION, timeout=120) as wheel:
        return {
            file.filename.rpartition(".data/purelib/")[2]: file.CRC
            for file in wheel.infolist()
            if not file.is_dir()
        }


def clashes(files: dict[str, dict[str, int]]) -> list[str]:
    """Only a file that is the same in each package, such as a namespace's, may be shared."""
    owners = collections.defaultdict(dict)
    for package, own in files.items():
        for path, checksum in own.items():
            owners[path][package] = checksum
    shared = {" and ".join(by): path for path, by in owners.items() if len({*by.values()}) > 1}
    return [f"{packages} overwrite each other at {path}." for packages, path in shared.items()]


def problems(install: Install) -> list[str]:
    try:
        wheels = resolve(install)
    except LookupError as error:
        return [str(error)]
    with ThreadPoolExecutor(8) as pool:
        found = clashes(dict(zip(wheels, pool.map(files_of, wheels.values()), strict=True)))
    if "jetson" in install.extras:
        found += [
            f"{name} would be installed." for name in wheels if name.startswith(NOT_ON_JETSON)
        ]
    return found


def main() -> int:
    failed = False
    for install in INSTALLS:
        found = problems(install)
        print(f"{install.name}:", *(found or ["ok"]), sep="\n  " if found else " ", flush=True)
        failed |= bool(found)
    return failed


if __name__ == "__main__":
    sys.exit(main())
