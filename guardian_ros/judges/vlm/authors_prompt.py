"""The prompt that a Guardian checkpoint was trained on, recovered from its authors' data files.

An `internVL_dataset_*.jsonl` row holds the prompt already filled in. The `metadata_*.jsonl` beside
it says which words were the task, the subtask and the plan, so putting slots in their place gives
the template back. It is accepted only if most rows agree on it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from guardian_ros.core.errors import InputError
from guardian_ros.core.verdict import Kind
from guardian_ros.episodes.rows import Row, read_every_row
from guardian_ros.judges.vlm.prompt import Prompt, Rendered

_ROWS = 200  # Distinct rows that vote, for each number of images.
_MAX_TOKENS = 1024
_SLOT = re.compile("\0(task|subtask|plan)\0|<image>")


def authors_prompt(path: Path, kind: Kind) -> Prompt:
    plan = kind is Kind.PLAN
    main = "plan" if plan else "subtask"
    keys = {"task": "task_instruction", main: "plan" if plan else "detailed_subtask_name"}
    filled: dict[int, set[tuple[str, str]]] = defaultdict(set)
    for number, row in _rows(path):
        try:
            turns = {turn["from"]: turn["value"] for turn in reversed(row["conversations"])}
            group = filled[turns["human"].count("<image>")]
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path}, line {number}: no 'human' turn. Use an internVL_dataset_*.jsonl file."
            ) from error
        if len(group) < _ROWS:
            group.add((turns.get("system", ""), turns["human"]))
    metadata = path.with_name(f"metadata_{'planning' if plan else 'execution'}.jsonl")
    values: dict[str, set[str]] = {slot: set() for slot in keys}
    for _, row in _rows(metadata):
        for slot, key in keys.items():
            values[slot].add(str(row.get(key) or ""))

    templates: dict[int, tuple[str, str]] = {}
    for images, group in sorted(filled.items()):
        votes = Counter((system, _empty(text, values)) for system, text in sorted(group))
        template, count = votes.most_common(1)[0]
        if count > max(1, len(group) / 2) and f"\0{main}\0" in template[1]:
            templates[images] = template
    if not templates:
        raise InputError(
            f"The rows of {path} do not share one wording around the {main} that {metadata.name} "
            "names. Copy a row's 'human' turn into a Jinja template and use that."
        )

    def render(given: Mapping[str, Any]) -> Rendered:
        marks = [view[end] for end in ("start", "end")[: 2 - plan] for view in given["views"]]
        if len(marks) not in templates:
            raise InputError(
                f"{path} has prompts for {list(templates)} images, and this has {len(marks)}."
            )
        system, text = templates[len(marks)]
        text = _SLOT.sub(lambda slot: str(given[slot[1]]) if slot[1] else marks.pop(0), text)
        return Rendered(text, system, _MAX_TOKENS)

    return Prompt(render, repr(templates))


def _empty(text: str, values: Mapping[str, set[str]]) -> str:
    """`text` with a slot for the longest value of each kind that it holds."""
    for slot, known in values.items():
        found = max((value for value in known if value and value in text), key=len, default=None)
        if found:
            text = text.replace(found, f"\0{slot}\0")
    return text


def _rows(path: Path) -> Iterator[tuple[int, Row]]:
    if not path.is_file():
        raise InputError(
            f"There is no {path}. The authors' prompt needs a data set's internVL_dataset and "
            "metadata files, in one folder."
        )
    return read_every_row(path, lambda row, line: (line, row))
