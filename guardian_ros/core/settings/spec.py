"""How one setting is declared and checked. Parameters, flags and docs follow from this."""

import dataclasses
from dataclasses import dataclass
from typing import Any, TypeVar

from guardian_ros.core.errors import InputError, suggest

T = TypeVar("T")


@dataclass(frozen=True)
class Spec:
    """One setting. Its type is its default's; a tuple holds values of type `item`.

    Attributes:
        node_only: Whether it means nothing to the commands that run without ROS.
    """

    default: Any
    description: str
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    item: type = str
    node_only: bool = False

    @property
    def allowed(self) -> str:
        """The choices or the bounds in words; empty if there are none."""
        return ", ".join(self.choices) or (
            "{:.10g} to {:.10g}".format(*self.bounds) if self.bounds else ""
        )

    def check(self, name: str, value: Any) -> Any:
        """`value` as this setting's type, or an `InputError` that names the setting."""
        if not isinstance(self.default, tuple):
            return self._check_one(name, value, type(self.default))
        values = value if isinstance(value, (list, tuple)) else [value]
        # ROS cannot pass an empty list, so [""] stands for one.
        return tuple(self._check_one(name, v, self.item) for v in values if v != "")

    def _check_one(self, name: str, value: Any, kind: type) -> Any:
        if kind in (int, float) and type(value) in (int, float):
            low, high = self.bounds or (-float("inf"), float("inf"))
            if not low <= value <= high:
                raise InputError(f"'{name}' must be from {low:g} to {high:g}, not {value}.")
            if kind(value) == value:
                return kind(value)
        if type(value) is not kind:
            wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
            raise InputError(f"'{name}' must be {wanted[kind]}, not {value!r}.")
        if self.choices and isinstance(value, str):
            value = value.strip().lower()
            if value not in self.choices:
                raise InputError(f"'{name}' cannot be '{value}'. {suggest(value, self.choices)}")
        return value


def setting(default: T, description: str, **spec: Any) -> T:
    """A dataclass field that carries its `Spec`."""
    metadata = {"spec": Spec(default, description, **spec)}
    return dataclasses.field(default=default, metadata=metadata)


def specs(cls: Any) -> dict[str, Spec]:
    """The settings of a dataclass or of one of its instances, by name."""
    return {f.name: f.metadata["spec"] for f in dataclasses.fields(cls) if "spec" in f.metadata}


def check_all(instance: Any, prefix: str = "") -> None:
    """Check and convert each setting of a frozen dataclass, from its `__post_init__`."""
    for name, spec in specs(instance).items():
        object.__setattr__(instance, name, spec.check(prefix + name, getattr(instance, name)))
