"""The setting `server_fields`, which users write as JSON text or as a block of YAML."""

import json
from collections.abc import Mapping
from typing import Any

from guardian_ros.core.errors import InputError

_NAME = "server_fields"
_OURS = ("model", "messages", "stream")
MAX_CHARS = 10_000


def checked_fields(value: Any) -> str:
    """JSON text or a mapping, as JSON text in one spelling; empty if it has no field."""
    if isinstance(value, str) and len(value) > MAX_CHARS:
        raise InputError(f"'{_NAME}' has {len(value)} characters; the limit is {MAX_CHARS}.")
    wanted = f"""'{_NAME}' must be a JSON object, such as {{"reasoning_effort": "low"}}"""
    try:
        fields = json.loads(value.strip() or "{}") if isinstance(value, str) else value
        text = json.dumps(fields, sort_keys=True, allow_nan=False)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{wanted}: {error}.") from error
    if not isinstance(fields, dict):
        raise InputError(f"{wanted}.")
    for name in fields.keys() & _OURS:
        raise InputError(f"'{_NAME}' cannot set '{name}'. Remove it.")
    return text if fields else ""


def with_fields_gathered(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """ROS flattens a block into names such as `server_fields.reasoning.effort`. Undo that."""
    flat = {key: value for key, value in parameters.items() if key.startswith(f"{_NAME}.")}
    block: dict[str, Any] = {}
    for key, value in sorted(flat.items()):
        _, *path, last = key.split(".")
        inner = block
        for name in path:
            if not isinstance(inner := inner.setdefault(name, {}), dict):
                raise InputError(f"'{key}' is inside '{name}', which has a value of its own.")
        inner[last] = value
    rest = {key: value for key, value in parameters.items() if key not in flat}
    if block:  # Text, as from a flag, overrides it field by field.
        rest[_NAME] = block | json.loads(checked_fields(rest.get(_NAME, "")) or "{}")
    return rest
