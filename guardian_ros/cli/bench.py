"""`guardian bench`: the stall, the shift in P(success), and the node's own cost."""

import argparse
import dataclasses
import importlib.util
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from guardian_ros.bench.measures import Bench
from guardian_ros.cli.options import MODEL, add_count, add_settings, parameters_from
from guardian_ros.cli.output import report
from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.evaluate.corpus import Corpus, Selection

PARTS = ("views", "stall", "shift", "node")
_NODE_SECONDS = 10.0

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="For the shift. Default: drawn scenes.")
    add("--only", metavar="A,B", help=f"Some of {', '.join(PARTS)}. With --judge, only stall.")
    add_count(parser, "--rounds", 5, 1000, "Timed rounds.")
    add_count(parser, "--samples", 12, 10**5, "For the shift.")
    add(
        "--baseline-model",
        metavar="MODEL",
        help="The checkpoint for transformers, when the model is an export or is served.",
    )
    add(
        "--peer",
        metavar="URL",
        help="A server with the same model, such as llama.cpp's, to take turns with in the stall.",
    )
    add_settings(parser, MODEL | {"judge", "prompt", "explain"})


def run(args: argparse.Namespace) -> int:
    parameters = parameters_from(args)
    settings = Settings.from_parameters(parameters)
    valid = ("stall",) if settings.judge else PARTS
    parts = {p.strip().lower() for p in (valid if args.only is None else args.only.split(","))}
    for part in parts - set(valid):
        raise InputError(f"--only has no part '{part}'. {suggest(part, valid)}")
    if parts & {"stall", "shift"} and not importlib.util.find_spec("torch"):
        raise InputError(
            "The baseline needs the 'torch' extra. Install it, or add --only views,node."
        )
    if args.peer and "stall" not in parts:
        raise InputError("--peer is timed in the part 'stall'. Add that to --only.")
    questions = _questions(args, settings) if args.paths else None

    bench = Bench(settings, args.baseline_model or settings.model, args.rounds)
    result: dict[str, Any] = {"judge": bench.judge.name}
    if "views" in parts:
        result |= bench.views()
    if "stall" in parts:
        result |= bench.stall(args.peer)
    if "shift" in parts:
        result |= bench.shift(questions, args.samples)
    bench.judge.close()
    if "node" in parts:
        result["node"] = _node(parameters)
    return report(args, result, "\n".join(_lines(result)))


def _questions(args: argparse.Namespace, settings: Settings) -> Iterator[Question]:
    sample = Selection(paths=args.paths, sample=args.samples)
    return (question for _, question in Corpus(sample, settings, cache_root(settings)).questions())


def _node(parameters: dict[str, Any]) -> dict[str, float] | None:
    try:
        from guardian_ros.ros.tools.load_test import measure_node
    except ImportError:
        _log.warning("The node was not measured: that needs ROS 2.")
        return None
    _log.info("A live node with four cameras")
    load = dataclasses.asdict(measure_node(parameters, _NODE_SECONDS))
    return {name: round(value, 3) for name, value in load.items()}


def _lines(r: dict[str, Any]) -> Iterator[str]:
    yield r["judge"]
    if "stall_s" in r:
        title = f"FINISHED to outcome, {r['views']} views, {r['rounds']} rounds"
        yield f"\n{title:<46}  median     p95  speedup"
        for label, key, speedup in (
            (r["baseline"].rpartition(" on ")[2] + " (baseline)", "baseline", 1),
            ("ours", "stall", r["speedup"]),
            ("ours, scene still for one verdict's time", "ahead_stall", r["ahead_speedup"]),
        ):
            yield f"  {label:<44}{r[f'{key}_s']:6.2f} s{r[f'{key}_p95_s']:6.2f} s{speedup:8.1f}x"
        if peer := r.get("peer"):
            yield f"  {'the peer, start frames cached':<44}{peer['s']:6.2f} s{peer['p95_s']:6.2f} s"
            yield f"Ours is {peer['speedup']:.1f} times as fast as {peer['name']}. {peer['work']}"
        yield "Stages: " + ", ".join(f"{name} {s:.3f} s" for name, s in r["stages_s"].items())
    if "stall_by_views_s" in r:
        yield "By views: " + ", ".join(f"{n}: {s:.2f} s" for n, s in r["stall_by_views_s"].items())
        yield f"Peak memory: {r['peak_memory_mb']} MB"
    if r.get("shift_mean") is not None:
        yield (
            f"Shift in P(success) against FP32: mean {r['shift_mean']:.3f}, largest "
            f"{r['shift_max']:.3f}; {r['outcomes_changed']} of {r['shift_samples']} verdicts differ"
        )
    if node := r.get("node"):
        yield (
            f"Node, four 640 x 480 cameras at {node['rate_hz']:.0f} Hz: {node['intake_cpu']:.0%} "
            f"of a core, {node['frames_received']:.0%} of frames, {node['peak_rss_mb']:.0f} MB peak"
        )
