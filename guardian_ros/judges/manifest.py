"""The folder that `guardian teach` writes: a manifest, and files that hold only data."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Final

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Fault, Judgement, undecided
from guardian_ros.judges.base import Judge, Wrapper
from guardian_ros.judges.instructions import Instructions
from guardian_ros.judges.packed import unpacked
from guardian_ros.judges.wrappers.calibration import Calibration
from guardian_ros.plans.goals import Goals

FORMAT: Final = 3
"""Format 2 has no checksum. Format 1 also has no `objections` or aliases. Both are still read."""
MANIFEST: Final = "guardian_judge.json"
REPORT: Final = "report"
"""The subfolder with the report of its test. The judge loads without it."""
SUMMARY: Final = f"{REPORT}/summary.json"
TASKS: Final = "tasks"
"""The subfolder of a judge that was taught from demonstrations, with a folder for each task."""
GOALS: Final = "goals.json"
CELL: Final = "cell"

_UNNAMED: Final = "main"  # The view of a lone video, which any lone camera may stand for.

LOADERS: Final = {
    "goal": "guardian_ros.judges.goal.judge",
    "signals": "guardian_ros.judges.signals.judge",
    "head": "guardian_ros.judges.head.judge",
    "failsense": "guardian_ros.research.failsense.judge",
    "lora": "guardian_ros.judges.vlm.finetuned",
    "calibrate": "guardian_ros.judges.vlm.finetuned",
}
"""For each method, the module whose `load(taught, settings)` gives its judge, uncalibrated."""
_SMALL: Final = ("goal", "signals", "head")


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The manifest in `folder`.

    Attributes:
        encoder: The frozen model that the judge was taught on.
        cameras: The views' names, in order.
        details: The method's own values.
        files: Each file's SHA-256, by its path in the folder.
        objections: Why `guardian teach` advised against deploying it, a sentence each.
    """

    folder: Path
    method: str
    encoder: str
    cameras: Sequence[str]
    details: Mapping[str, Any] = field(default_factory=dict)
    calibration: Calibration = field(default_factory=Calibration)
    files: Mapping[str, str] = field(default_factory=dict)
    objections: Sequence[str] = ()

    @classmethod
    def of(cls, settings: Settings) -> Manifest:
        return cls.named(settings.judge, settings.cache_dir)

    @classmethod
    def named(cls, judge: str, cache_dir: str = "") -> Manifest:
        """Open what the setting `judge` names. A packed one is unpacked in the cache."""
        if judge.strip().lower() == CELL:
            return cls.open(Path(__file__).parent / CELL)
        return cls.open(Path(judge).expanduser(), cache_dir)

    @classmethod
    def open(cls, folder: Path, cache_dir: str = "") -> Manifest:
        """Raises `InputError` unless the folder is whole and this release can read it."""
        taught = cls.read(folder, cache_dir)
        if changed := taught.damaged():
            raise InputError(
                f"{taught.folder / changed[0]} is missing or changed. Copy the judge again."
            )
        return taught

    @classmethod
    def read(cls, folder: Path, cache_dir: str = "") -> Manifest:
        """As `open`, but the other files are not checked."""
        folder = unpacked(folder, MANIFEST, cache_dir) if folder.is_file() else folder
        path = folder / MANIFEST
        if not path.is_file():
            before = previous_of(folder.absolute())
            raise InputError(
                f"There is no {path}. 'judge' is a folder that `guardian teach` wrote, or '{CELL}'."
                + f" The judge that was there is in {before}." * (before / MANIFEST).is_file()
            )
        try:
            fields = json.loads(path.read_text(encoding="utf-8-sig"))
            version = fields.pop("format")
            if version not in (1, 2, FORMAT) or fields["method"] not in LOADERS:
                raise InputError(
                    f"{folder} has format {version} and method '{fields.get('method')}'; this "
                    f"release reads up to format {FORMAT}, and {', '.join(LOADERS)}. "
                    "Upgrade guardian_ros."
                )
            if version == FORMAT and fields.pop("checksum") != _checksum(fields):
                raise ValueError("it has changed since it was taught")
            if version == 1:  # Only its report has them, and it loads without that.
                with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                    fields["objections"] = json.loads((folder / SUMMARY).read_bytes())["objections"]
            fields["calibration"] = Calibration(**fields["calibration"])
            return cls(folder=folder, **fields | {"files": dict(fields["files"])})
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{path} is damaged ({error}). Copy the judge again.") from error

    def damaged(self) -> list[str]:
        """The files that are missing, or have changed since it was taught."""
        return [name for name, own in self.files.items() if _digest(self.folder / name) != own]

    def sealed(self) -> Manifest:
        """This manifest, listing the files that are in the folder now."""
        paths = sorted(path for path in self.folder.rglob("*") if path.is_file())
        names = (path.relative_to(self.folder) for path in paths)
        own = (name for name in names if name.parts[0] not in (MANIFEST, REPORT))
        return replace(self, files={name.as_posix(): _digest(self.folder / name) for name in own})

    def save(self) -> None:
        fields = asdict(self)
        del fields["folder"]
        whole = {"format": FORMAT, **fields, "checksum": _checksum(fields)}
        text = json.dumps(whole, indent=2, allow_nan=False)
        (self.folder / MANIFEST).write_text(f"{text}\n", encoding="utf-8")

    @property
    def digest(self) -> str:
        """Differs whenever what was learned does. It leaves the calibration out."""
        learned = [self.method, self.encoder, self.cameras, self.details, self.files]
        return hashlib.sha256(json.dumps(learned, sort_keys=True).encode()).hexdigest()[:16]

    def goals(self) -> Goals | None:
        """What it learned from plans, if it was taught any."""
        if GOALS not in self.files:
            return None
        return Goals.from_dict(json.loads((self.folder / GOALS).read_bytes()))

    @property
    def is_small(self) -> bool:
        """Whether it is a model of its own, and not a language model that was adapted."""
        return self.method in _SMALL

    @property
    def tasks(self) -> Mapping[str, str]:
        """The instruction of each task whose examples it keeps, by the name of its folder."""
        return self.details.get("tasks", {})

    def task_of(self, instruction: str) -> str | None:
        """Its key in `tasks`."""
        return self.instructions.find(instruction)

    def knows(self, instruction: str) -> bool:
        """A judge that has no `tasks` may know any."""
        return not self.tasks or bool(self.task_of(instruction))

    @functools.cached_property
    def instructions(self) -> Instructions:
        aliases = self.details["aliases"] if self.tasks else {}
        return Instructions(self.tasks, aliases, self.details["steps"] if self.has_steps else {})

    @property
    def has_steps(self) -> bool:
        """Whether a task has parameters. To a head, `steps` are those of its training."""
        return bool(self.tasks and self.details.get("steps"))

    @property
    def signals(self) -> Sequence[str]:
        """The names of those that it judges by."""
        return self.details.get("signals", ())

    def check_inputs(self, settings: Settings) -> None:
        """Raise `InputError` if inputs are configured, and one that was taught is not."""
        felt = {signal.name for signal in settings.signals}
        if (felt or settings.cameras) and not felt >= {*self.signals}:
            raise InputError(
                f"The judge {self.folder} was taught the signals {', '.join(self.signals)}. List "
                "them in 'signals', or teach it again with --no-signals."
            )
        names = [camera.name for camera in settings.cameras]
        if len(names) == 1 and list(self.cameras) == [_UNNAMED]:
            return
        if names and not {*self.cameras} <= {*names}:
            raise InputError(
                f"The judge {self.folder} was taught on the cameras {', '.join(self.cameras)}, and "
                f"'cameras' has {', '.join(names)}. Use the same names, or teach it again."
            )


class OnTaughtViews(Wrapper):
    """Shows a judge the views that it was taught on, in their order."""

    def __init__(self, inner: Judge, taught: Manifest) -> None:
        super().__init__(inner)
        self._cameras = taught.cameras
        self.fingerprint = f"{taught.digest} {inner.fingerprint}"

    def prepare(self, question: Question, stop: Stop) -> None:
        with contextlib.suppress(Undecided):  # The verdict will meet the same fault.
            self.inner.prepare(self._arranged(question), stop)

    def judge(self, question: Question, stop: Stop) -> Iterator[Judgement]:
        try:
            arranged = self._arranged(question)
        except Undecided as error:
            return iter([undecided(error.fault, str(error), self.name)])
        return self.inner.judge(arranged, stop)

    def before(self, question: Question) -> Judgement | None:
        try:
            return self.inner.before(self._arranged(question))
        except Undecided as error:
            return undecided(error.fault, str(error), self.name)

    def still_holds(self, question: Question) -> Judgement:
        try:
            return self.inner.still_holds(self._arranged(question))
        except Undecided as error:
            return undecided(error.fault, str(error), self.name)

    def _arranged(self, question: Question) -> Question:
        if question.plan:
            return question
        return replace(question, views=in_taught_order(question.views, self._cameras))


def in_taught_order(views: tuple[View, ...], cameras: Sequence[str]) -> tuple[View, ...]:
    """As many views, none with a taught name, are taken in order: a video's has no name of its own.

    Raises:
        Undecided: One of `cameras` is missing.
    """
    named = {view.name: view for view in views}
    chosen = tuple(named[name] for name in cameras if name in named)
    chosen = views if not chosen and len(views) == len(cameras) else chosen
    if len(chosen) != len(cameras):
        shown = ", ".join(named) or "none"
        why = f"The judge was taught on the views {', '.join(cameras)}, and got {shown}."
        raise Undecided(Fault.UNFAMILIAR, why)
    return chosen


def previous_of(folder: Path) -> Path:
    """Where `guardian teach` keeps the judge that it replaced."""
    return folder.parent / f"{folder.name}.previous"


def _checksum(fields: Mapping[str, Any]) -> str:
    """The encoder may be moved, since its weights have a digest of their own."""
    text = json.dumps({**fields, "encoder": ""}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return ""
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return digest.hexdigest()
