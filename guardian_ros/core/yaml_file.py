"""YAML that people write by hand."""

from pathlib import Path
from typing import Any

import yaml


class _Loader(yaml.SafeLoader):
    """PyYAML alone would drop the first of two blocks with one name, and say nothing."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise yaml.YAMLError(f"'{key.value}' is there twice, again on line {line}.")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    """Raises:
    OSError: The file cannot be read.
    yaml.YAMLError: It is not YAML, or it repeats a key.
    """
    with path.open("rb") as file:
        try:
            return yaml.load(file, _Loader)
        except yaml.YAMLError as error:
            before, found, _ = path.read_bytes().partition("\N{NO-BREAK SPACE}".encode())
            if not found:
                raise
            line = before.count(b"\n") + 1
            hint = f"Line {line} has a no-break space, as text from a web page may. Retype it."
            raise yaml.YAMLError(f"{hint} {error}") from error
