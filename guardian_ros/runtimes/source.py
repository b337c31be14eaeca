"""Where a model comes from: a preset, a hub id or a folder."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from guardian_ros.core.errors import InputError, SetupError, suggest
from guardian_ros.runtimes.presets import PRESETS, REVISIONS

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]
_WEIGHTS = "*.safetensors"


@dataclass(frozen=True)
class Source:
    """A hub model or, when `folder` is set, a local one."""

    name: str
    folder: Path | None = None

    @classmethod
    def named(cls, model: str) -> "Source":
        model = model.strip()
        if model.lower() in PRESETS:
            return cls(PRESETS[model.lower()])
        folder = Path(model).expanduser()
        if model and os.path.isdir(folder):  # noqa: PTH112  Unlike Path's, it takes any name.
            return cls(folder.resolve().name, folder.resolve())
        if not _HUB_ID.fullmatch(model):
            raise InputError(
                f"The model '{model}' is no preset, folder or hub id (owner/name). "
                + suggest(model, ["auto", *PRESETS])
            )
        return cls(model)

    @property
    def title(self) -> str:
        return self.name.rpartition("/")[2]

    def identity(self) -> str:
        """Changes when a folder's files do. A hub model's never does, so starts need no network."""
        if self.folder is None:
            return self.name
        files = [f for kind in (*_SMALL_FILES, _WEIGHTS) for f in self.folder.glob(kind)]
        stats = {file.name: file.stat() for file in sorted(files) if file.exists()}
        return repr((str(self.folder), [(n, s.st_size, s.st_mtime_ns) for n, s in stats.items()]))

    def fetch(self, *, weights: bool) -> Path:
        """The folder that holds its config files and, with `weights`, its tensors."""
        if self.folder is not None:
            return self.folder
        from huggingface_hub import snapshot_download

        try:
            wanted = [*_SMALL_FILES, _WEIGHTS] if weights else _SMALL_FILES
            files: dict[str, Any] = {"allow_patterns": wanted, "ignore_patterns": "*/*"}
            return Path(snapshot_download(self.name, revision=REVISIONS.get(self.name), **files))
        except Exception as error:  # The hub client raises its HTTP library's errors too.
            raise SetupError(
                f"'{self.name}' is no folder, and downloading it failed: "
                f"{str(error).strip().splitlines()[0] if str(error) else repr(error)} Check the "
                "name, the network and the free disk space, and start again: finished files are "
                "kept. With no network, set model to a folder from `guardian export --out`."
            ) from error
