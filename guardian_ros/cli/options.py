"""The node's settings as flags."""

import argparse
import contextlib
import math
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.errors import SetupError
from guardian_ros.core.settings import Settings
from guardian_ros.core.settings.file import read_parameters
from guardian_ros.core.settings.spec import specs

EXPORT: Final = frozenset({"model", "runtime", "precision", "cache_dir"})
SERVER: Final = frozenset({"server_url", "check_server", "server_wait_s", "server_fields"})
MODEL: Final = EXPORT | SERVER | {"threads", "timeout_s"}
PLANS: Final = frozenset({"plan_prompt"})
RECOVERY: Final = frozenset({"max_retries", "max_replans", "replan_on"})
WATCHING: Final = frozenset({"watch_hz", "false_alarm_rate", "done_hold_s"})
TAXONOMY: Final = frozenset({"taxonomy"})
NODE: Final = frozenset(name for name, spec in specs(Settings).items() if spec.node_only)
JUDGING: Final = frozenset(specs(Settings)) - PLANS - RECOVERY - WATCHING - TAXONOMY - NODE
"""What bears on a subtask's outcome. A new setting is among these until it is named above."""


def add_settings(
    parser: argparse.ArgumentParser, shown: Collection[str] = JUDGING, *, node: bool = False
) -> None:
    """Add `--config` and a flag for each setting; with `node`, for the node's own ones too.

    `--help-all` lists those that are `shown`, and `--help` only `--judge`. All are taken.
    """
    if not wants_all_help(parser):
        shown = {"judge"} & {*shown}
    group = parser.add_argument_group("settings")
    group.add_argument(
        "--help-all", action="help", help="Also list the other settings, and the rarer flags."
    )
    group.add_argument(
        "--config", type=Path, metavar="YAML", help="The node's parameter file. Flags override it."
    )
    for name, spec in specs(Settings).items():
        if spec.node_only and not node:
            continue
        how: dict[str, Any]
        if isinstance(spec.default, bool):
            how = {"action": argparse.BooleanOptionalAction}
        elif isinstance(spec.default, tuple):
            how = {"type": lambda text: text.split(","), "metavar": "A,B"}
        else:
            how = {"type": type(spec.default), "metavar": "|".join(spec.choices) or None}
        flag = group.add_argument(f"--{name.replace('_', '-')}", **how)
        # Set afterwards, since Python 3.10 appends to the help of a --no- flag as it is made.
        flag.help = spec.description if name in shown else argparse.SUPPRESS


def wants_all_help(parser: argparse.ArgumentParser) -> bool:
    return bool(parser.get_default("all_help"))


def parameters_from(args: argparse.Namespace) -> dict[str, Any]:
    """What the user set, by parameter name: the config file, then the flags."""
    parameters = read_parameters(args.config) if args.config else {}
    flags = {name: getattr(args, name, None) for name in specs(Settings)}
    return parameters | {name: value for name, value in flags.items() if value is not None}


def settings_from(args: argparse.Namespace) -> Settings:
    return Settings.from_parameters(parameters_from(args))


def whole_number(low: int, high: int) -> Callable[[str], int]:
    """An argparse type."""

    def parse(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"must be a whole number from {low} to {high}")
        return int(text)

    return parse


def number(low: float = -math.inf, high: float = math.inf) -> Callable[[str], float]:
    """An argparse type."""

    def parse(text: str) -> float:
        with contextlib.suppress(ValueError):
            if low <= float(text) <= high and math.isfinite(float(text)):
                return float(text)
        bounds = f" from {low:g} to {high:g}" * math.isfinite(high)
        raise argparse.ArgumentTypeError(f"must be a number{bounds}")

    return parse


def add_count(
    parser: argparse.ArgumentParser, flag: str, default: int, most: int, words: str
) -> None:
    words += f" Default: {default}."
    parser.add_argument(flag, type=whole_number(1, most), default=default, metavar="N", help=words)


def add_seed(parser: argparse.ArgumentParser, words: str = "No two seeds share a scene.") -> None:
    """For the simulated cell."""
    parser.add_argument("--seed", type=whole_number(0, 2**31 - 1), default=0, help=words)


def add_out(parser: argparse.ArgumentParser, metavar: str, words: str, default: str = "") -> None:
    """With no `default`, it is required."""
    words += f" Default: {default}." * bool(default)
    parser.add_argument(
        "--out", type=Path, default=default, required=not default, metavar=metavar, help=words
    )


@contextlib.contextmanager
def needing_ros(command: str) -> Iterator[None]:
    """For a block that imports it."""
    try:
        yield
    except ImportError as error:
        raise SetupError(
            f"{command} needs ROS 2 and this package's interfaces ({error}). Use ./run guardian "
            f"{command}, or source a workspace in which colcon has built guardian_ros."
        ) from error
