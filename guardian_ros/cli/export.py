"""`guardian export`: make the ONNX files now, for this machine or to copy to a robot.

With `--judge`, it makes what that judge needs on this machine, TensorRT's engines too.
"""

import argparse
import contextlib
from pathlib import Path

from guardian_ros.cli.options import EXPORT, add_settings, settings_from
from guardian_ros.cli.output import report
from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError, needing
from guardian_ros.core.settings import Settings
from guardian_ros.judges.load import load_taught
from guardian_ros.judges.manifest import Manifest
from guardian_ros.runtimes.gpu import find_gpu
from guardian_ros.runtimes.load import precision_for, source_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="FOLDER", help="A folder to copy to a robot, not the cache."
    )
    parser.add_argument("--force", action="store_true", help="Replace an export that is there.")
    add_settings(parser, EXPORT | {"judge"})


def run(args: argparse.Namespace) -> int:
    with needing("cpu"):
        from guardian_ros.runtimes.export.folder import is_export
        from guardian_ros.runtimes.export.store import cached_export, export_to
    settings = settings_from(args)
    if args.judge:
        return _make_ready(settings, args)
    if settings.runtime in ("torch", "server"):
        raise InputError(f"Runtime {settings.runtime} uses no export; cpu, cuda and tensorrt do.")
    gpu = None if settings.runtime == "cpu" else find_gpu()
    source = source_for(settings, gpu)
    if source.folder and is_export(source.folder):
        raise InputError(f"{source.folder} is an export already. Copy it, or name its checkpoint.")
    precision = precision_for(settings, gpu=bool(gpu) or settings.runtime in ("cuda", "tensorrt"))
    if args.out:
        export = export_to(source, precision, args.out, force=args.force)
    else:
        export = cached_export(source, precision, cache_root(settings), force=args.force)
    size, folder = sum(export.sizes.values()), str(export.folder)
    figures = {"folder": folder, "model": export.model, "precision": precision, "bytes": size}
    return report(args, figures, f"{export.model}, {precision}, {size / 1e9:.2f} GB: {folder}")


def _make_ready(settings: Settings, args: argparse.Namespace) -> int:
    """Loading a judge exports, builds and checks whatever the cache lacks."""
    if args.out or args.force:
        raise InputError("--out and --force are for a model. A judge's files go in the cache.")
    taught = Manifest.of(settings)
    with contextlib.closing(load_taught(taught, settings)) as judge:
        figures = {"judge": judge.name, "folder": str(cache_root(settings))}
        return report(args, figures, f"{judge.name} is ready, in {cache_root(settings)}")
