"""The judge that `~/load_judge` chose. It is noted in `record_dir`, and outlasts the process."""

import contextlib
import json
import logging
from pathlib import Path
from typing import Final

from guardian_ros.core.errors import InputError
from guardian_ros.core.files import save_note
from guardian_ros.core.settings import Settings
from guardian_ros.judges.manifest import CELL, Manifest

FILE: Final = "deployed.json"
VERSION: Final = 1

_log = logging.getLogger(__name__)


class Deployment:
    """A config whose judge has changed since a deployment, or was taught again, holds over it."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._configured = self._digest = ""
        self._deployed: str | None = None

    def judge_for(self, settings: Settings) -> str:
        """The one to start with.

        Raises:
            InputError: The deployed one is lost. The config's must not silently stand in for it.
        """
        if settings.judge != self._deployed:  # The parameter follows a deployment.
            self._configured, self._digest = absolute(settings.judge), _digest_of(settings)
        self._path = Path(settings.record_dir).expanduser() / FILE if settings.record_dir else None
        if not (self._path and self._path.exists()):
            return settings.judge
        try:
            noted = json.loads(self._path.read_bytes())
            if noted["version"] != VERSION:
                raise ValueError("It needs a newer guardian_ros.")
            if noted["configured"] != self._configured or self._digest not in ("", noted["digest"]):
                _log.warning("The config's judge has changed, so it replaces the deployed one.")
                self._path.unlink()
                return settings.judge
            if judge := noted["judge"]:
                Manifest.named(judge, settings.cache_dir)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"The judge that was deployed cannot be used. {str(error).rstrip('.')}. To start "
                f"with the config's judge, delete {self._path}."
            ) from error
        _log.info("Starting with the judge that was last deployed: %s.", judge or "none")
        self._deployed = str(judge)
        return self._deployed

    def note(self, judge: str) -> str:
        """Returns a warning if it was not saved. A full disk must not keep a bad judge running."""
        self._deployed = judge
        noted = {"judge": absolute(judge), "configured": self._configured, "digest": self._digest}
        try:
            if self._path:
                save_note(self._path, VERSION, **noted)
        except OSError as error:
            warning = f"The change of judge will not outlast a restart: {error}."
            _log.warning("%s", warning)
            return warning
        return ""


def absolute(judge: str) -> str:
    """The setting `judge`, as it means the same in any working folder."""
    is_folder = judge.strip().lower() not in ("", CELL)
    return str(Path(judge).expanduser().absolute()) if is_folder else judge


def _digest_of(settings: Settings) -> str:
    """Empty unless their judge is a folder that can be read."""
    with contextlib.suppress(InputError):
        if settings.judge:
            return Manifest.read(Path(absolute(settings.judge)), settings.cache_dir).digest
    return ""
