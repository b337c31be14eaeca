"""The node's YAML parameter file, read without ROS."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

import yaml

from guardian_ros.core.errors import InputError
from guardian_ros.core.yaml_file import read_yaml

ROS_OWN: Final = ("use_sim_time", "start_type_description_service", "qos_overrides.")
"""How the names of the parameters that every node has begin."""


def read_parameters(path: Path) -> dict[str, Any]:
    """The flat parameters of the file's one node, for `Settings.from_parameters`."""
    try:
        document = read_yaml(path)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    nodes: dict[str, dict[str, Any]] = {}
    for key, value in _flatten(document, ""):
        node, found, name = key.partition(".ros__parameters.")
        if found:
            nodes.setdefault(node, {})[name] = value
    ours = [node for node in nodes if node.endswith(("guardian", "*"))] or list(nodes)
    if not ours:
        raise InputError(f"{path} has no 'ros__parameters' under a node's name or '/**'.")
    if len(named := [node for node in ours if "*" not in node]) > 1:
        listed = ", ".join(node[1:].replace(".", "/") for node in named)
        raise InputError(f"{path} is for several nodes ({listed}). Give a file with one.")
    return {
        name: value
        for node in sorted(ours, key=lambda node: "*" not in node)
        for name, value in nodes[node].items()
        if not name.startswith(ROS_OWN)
    }


def _flatten(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flatten(inner, f"{key}.{name}")
    else:
        yield key, value
