"""Every setting, defined once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from guardian_ros.core.category import checked_category
from guardian_ros.core.errors import InputError, suggest
from guardian_ros.core.question import MAX_VIEWS
from guardian_ros.core.settings.server_fields import checked_fields, with_fields_gathered
from guardian_ros.core.settings.spec import check_all, setting, specs
from guardian_ros.core.timeline.signal import MAX_SIGNALS


@dataclass(frozen=True)
class Camera:
    """The block `camera.<name>`."""

    kind: ClassVar[str] = "camera"
    name: str
    topic: str = setting("", "An Image topic; CompressedImage when it ends in /compressed.")
    reliability: str = setting(
        "best_effort",
        "The subscription's QoS. best_effort receives from every publisher.",
        choices=("best_effort", "reliable"),
    )
    required: bool = setting(True, "Whether a verdict is UNKNOWN without this camera.")
    encoding: str = setting("", "Replaces the encoding that the messages name, such as rgb8.")
    moving: bool = setting(False, "Whether the camera rides on the robot. It is never cropped.")
    detect_frozen: bool = setting(
        True, "Treat identical frames as a frozen driver. Turn it off for a simulation."
    )
    check_quality: bool = setting(
        True, "Refuse to judge a dark, blurred, covered or corrupt start or end frame."
    )
    region: tuple[float, ...] = setting(
        (),
        "For crop: region. Left, top, right and bottom, as fractions of the image.",
        item=float,
        bounds=(0, 1),
    )

    def __post_init__(self) -> None:
        check_all(self, f"camera.{self.name}.")
        box = self.region
        if box and not (len(box) == 4 and box[0] < box[2] and box[1] < box[3]):
            raise InputError(
                f"'camera.{self.name}.region' must be [left, top, right, bottom], not {list(box)}."
            )


@dataclass(frozen=True)
class SignalSource:
    """The block `signal.<name>`."""

    kind: ClassVar[str] = "signal"
    name: str
    topic: str = setting("", "A JointState, WrenchStamped, Imu, FluidPressure or std_msgs topic.")
    reliability: str = setting(
        "best_effort", "As for a camera.", choices=("best_effort", "reliable")
    )
    required: bool = setting(True, "Whether a verdict is UNKNOWN without this signal.")
    detect_frozen: bool = setting(True, "Treat a signal that never changes as a frozen driver.")
    joint: str = setting("", "The one joint or channel to take; empty takes all.")
    role: str = setting(
        "", "gripper for fingers, or vacuum for suction. It turns on the gripper rules."
    )
    open: float = setting(
        0.0, "Its reading when open or, for vacuum, when it holds nothing.", bounds=(-1e9, 1e9)
    )
    closed: float = setting(
        0.0, "Its reading when closed on nothing or, for vacuum, when it holds.", bounds=(-1e9, 1e9)
    )
    tolerance: float = setting(
        0.01, "Within this share of the stroke from closed, nothing is held.", bounds=(0, 0.25)
    )
    may_pass: bool = setting(False, "Whether the gripper alone may pass grasps and releases.")

    def __post_init__(self) -> None:
        check_all(self, key := f"signal.{self.name}.")
        object.__setattr__(self, "role", self.role.strip().lower())
        if self.role not in ("", *_ROLES):
            raise InputError(f"'{key}role' cannot be '{self.role}'. {suggest(self.role, _ROLES)}")
        if self.role == "vacuum" and self.open == self.closed == 0:  # A switch.
            object.__setattr__(self, "closed", 1.0)
        if self.role and self.open == self.closed:
            raise InputError(f"Set '{key}open' and '{key}closed' to the gripper's two readings.")


_ROLES = ("gripper", "vacuum")
SOURCES: dict[str, tuple[type[Camera] | type[SignalSource], int]] = {
    "cameras": (Camera, MAX_VIEWS),
    "signals": (SignalSource, MAX_SIGNALS),
}
"""Each list of names, the block that each name has, and the most names."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The node's parameters, which are also the commands' flags and the API's options."""

    cameras: tuple[Camera, ...] = ()
    signals: tuple[SignalSource, ...] = ()

    model: str = setting(
        "auto", "auto, smolvlm, guardian, internvl3, qwen3-vl, a hub id, or a folder."
    )
    judge: str = setting("", "A folder that guardian teach wrote, or cell for the simulated cell.")
    allow_guess: bool = setting(
        True, "Whether a model that is at chance may answer when it is named. auto never does."
    )
    runtime: str = setting(
        "auto",
        "What runs the model. auto takes the server if server_url is set, else the best found.",
        choices=("auto", "tensorrt", "cuda", "cpu", "torch", "server"),
    )
    precision: str = setting(
        "auto",
        "The model's number format. auto is int8 on a CPU and fp16 on a GPU.",
        choices=("auto", "int8", "fp32", "fp16", "bf16"),
    )
    threads: int = setting(0, "CPU threads for the model; 0 is one a core.", bounds=(0, 256))
    cache_dir: str = setting("", "Where exports and engines go; empty is ~/.cache/guardian_ros.")
    server_url: str = setting("", "An OpenAI-style base URL, such as one ending in /v1.")
    server_fields: str = setting(
        "", "A JSON object of fields to add to each request. A null leaves one of ours out."
    )
    check_server: bool = setting(True, "Check at start-up that the server sees images in order.")
    server_wait_s: float = setting(
        0.0, "How long start-up waits for the server to come up.", bounds=(0, 3600)
    )
    prompt: str = setting(
        "auto",
        "auto, default, guardian, guardian-thinking, a Jinja file, or a Guardian .jsonl data file.",
    )
    plan_prompt: str = setting("auto", "The same, for plans.")
    reference_from: str = setting(
        "", "A judge taught from demonstrations. The model is shown how one of them ended."
    )
    explain: str = setting(
        "on_failure", "When to give reasoning.", choices=("always", "on_failure", "never")
    )
    reasoning: str = setting(
        "auto",
        "The model's own words, or measured evidence. auto is evidence for SmolVLM.",
        choices=("auto", "model", "evidence"),
    )
    crop: str = setting(
        "none",
        "Crop fixed cameras to where the scene changed, to their region, or to the model's box.",
        choices=("none", "change", "region", "model"),
    )
    timeout_s: float = setting(30.0, "The deadline of a request.", bounds=(0.01, 3600))
    max_retries: int = setting(
        3, "Retries of a subtask before REPLAN; -1 counts nothing.", bounds=(-1, 255)
    )
    max_replans: int = setting(3, "Replans in an episode before ABORT.", bounds=(0, 255))
    replan_on: tuple[str, ...] = setting(
        ("wrong_object",), "Categories, ours or your own, that advise REPLAN at once."
    )

    thin_objects: tuple[str, ...] = setting(
        ("paper", "sheet", "card", "cloth", "towel", "napkin", "shirt", "bag", "tape", "wire"),
        "Things too thin for a gripper to feel. A step that names one is left to the cameras.",
    )

    watch_hz: float = setting(
        5.0, "How often an open attempt is looked at, at most; 0 never does.", bounds=(0, 30)
    )
    false_alarm_rate: float = setting(
        0.05, "The share of good attempts that may get a warning.", bounds=(0.001, 0.5)
    )
    done_hold_s: float = setting(
        0.2, "How long an attempt must look done before it is called done.", bounds=(0, 60)
    )

    autostart: bool = setting(True, "Configure and activate at start.", node_only=True)
    settle_s: float = setting(
        0.0, "Wait this long after the end for the end frame.", bounds=(0, 60), node_only=True
    )
    max_frame_age_s: float = setting(
        1.0,
        "How far a start or end frame may be from its moment.",
        bounds=(0.001, 60),
        node_only=True,
    )
    max_attempt_s: float = setting(
        3600.0,
        "An attempt that is not ended in this time expires.",
        bounds=(1, 10**6),
        node_only=True,
    )
    marker_frame: str = setting("map", "The TF frame of the status marker.", node_only=True)
    judge_ahead: str = setting(
        "auto",
        "Judge once the scene is at rest, before FINISHED. auto is on, but not for a server.",
        choices=("auto", "always", "never"),
        node_only=True,
    )
    record_dir: str = setting("", "Save each attempt's frames and verdict here.", node_only=True)
    record_quota_mb: int = setting(
        10_000, "Pictures are paced to fill this in a month.", bounds=(1, 10**9), node_only=True
    )
    record_keep_days: float = setting(
        0.0,
        "Delete unlabelled attempts' pictures and signals at this age; 0 never does.",
        bounds=(0, 36_500),
        node_only=True,
    )
    metrics_port: int = setting(
        0, "Serve Prometheus metrics on this port; 0 does not.", bounds=(0, 65535), node_only=True
    )
    metrics_host: str = setting("127.0.0.1", "The address to serve them on.", node_only=True)
    diagnose: bool = setting(
        False, "Diagnose each failed attempt while the judge is idle.", node_only=True
    )
    taxonomy: str = setting("", "A YAML file that adds to the failure types of a diagnosis.")

    def __post_init__(self) -> None:
        object.__setattr__(self, "server_fields", checked_fields(self.server_fields))
        check_all(self)
        try:
            object.__setattr__(self, "replan_on", tuple(map(checked_category, self.replan_on)))
        except InputError as error:
            raise InputError(f"'replan_on': {error}") from error
        for listing, (_, most) in SOURCES.items():
            names = [source.name for source in getattr(self, listing)]
            if len(names) > most:
                raise InputError(f"'{listing}' has {len(names)} names; the limit is {most}.")
            if len(set(names)) < len(names):
                raise InputError(f"'{listing}' repeats a name: {', '.join(names)}.")

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> Settings:
        """Read flat, ROS-style names, such as `timeout_s` and `camera.wrist.topic`."""
        parameters = with_fields_gathered(parameters)
        names = {listing: _names(listing, parameters.get(listing, ())) for listing in SOURCES}
        valid = {*SOURCES, *specs(cls)}
        for listing, (block, _) in SOURCES.items():
            valid |= {f"{block.kind}.{n}.{key}" for n in names[listing] for key in specs(block)}
        for key in sorted(parameters.keys() - valid):
            kind = key.partition(".")[0]
            listed = names.get(f"{kind}s") if "." in key else None
            if listed is not None and not any(f"{key}.".startswith(f"{kind}.{n}.") for n in listed):
                raise InputError(f"'{key}' is for a {kind} that '{kind}s' does not list: {listed}.")
            inside = {name for name in valid if name.startswith(f"{key}.")}
            raise InputError(f"There is no setting '{key}'. {suggest(key, inside or valid)}")

        def given(block: type, prefix: str = "") -> dict[str, Any]:
            return {k: parameters[prefix + k] for k in specs(block) if prefix + k in parameters}

        values = given(cls)
        for listing, (block, _) in SOURCES.items():
            blocks = (block(n, **given(block, f"{block.kind}.{n}.")) for n in names[listing])
            values[listing] = tuple(blocks)
        return cls(**values)


def _names(listing: str, given: Any) -> list[str]:
    listed = given if isinstance(given, (list, tuple)) else [given]
    if any(type(name) not in (str, int) for name in listed):
        raise InputError(f"'{listing}' must be a list of names, not {given!r}.")
    return [str(name) for name in listed if name != ""]
