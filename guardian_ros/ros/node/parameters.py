"""The settings as ROS parameters."""

import array
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from guardian_ros.core.errors import InputError
from guardian_ros.core.settings import Settings
from guardian_ros.core.settings.file import ROS_OWN
from guardian_ros.core.settings.spec import Spec, specs

_LISTINGS: Final = {
    "cameras": Spec((), "The cameras' names, in the order that the model sees them."),
    "signals": Spec((), "The signals' names."),
}


class Parameters:
    """Declares each setting with its description.

    Every override is declared too, so that a misspelt one is seen and refused.
    Types are dynamic, so that `5` will do for `5.0`, and are checked by the settings' own rules.

    Args:
        in_use: Whether the settings have been read, so that a change would have no effect.
    """

    def __init__(self, node: Node, in_use: Callable[[], bool]) -> None:
        self._node = node
        self._in_use = in_use
        self._updating = False
        self._block_keys: dict[str, tuple[str, str]] = {}
        # rclpy's own way to declare all overrides raises at an empty list, and has no getter.
        for name, parameter in node._parameter_overrides.items():
            if not name.startswith(ROS_OWN):
                self._declare_one(name, _value(parameter), ParameterDescriptor())
        self._declare(_LISTINGS | specs(Settings))
        node.add_on_set_parameters_callback(self._check)

    def read(self) -> Settings:
        """Raises `InputError`, naming the parameter."""
        values = {
            name: _value(parameter)
            for name, parameter in self._node.get_parameters_by_prefix("").items()
            if not name.startswith(ROS_OWN)
        }
        unlisted = set()
        for key, (listing, name) in self._block_keys.items():
            listed = values.get(listing, ())
            if name not in map(str, listed if isinstance(listed, list) else [listed]):
                unlisted.add(key)
        settings = Settings.from_parameters({k: v for k, v in values.items() if k not in unlisted})
        if not settings.cameras and not settings.signals:
            raise InputError(
                "'cameras' is empty, and so is 'signals'. List the cameras' names, as "
                "config/webcam.yaml does, under '/**' or this node's full name."
            )
        for listing in _LISTINGS:
            for source in getattr(settings, listing):
                prefix = f"{source.kind}.{source.name}"
                if not source.topic:
                    raise InputError(f"'{prefix}.topic' is not set.")
                block = {f"{prefix}.{key}": spec for key, spec in specs(source).items()}
                self._declare({k: spec for k, spec in block.items() if k not in self._block_keys})
                self._block_keys |= dict.fromkeys(block, (listing, source.name))
        return settings

    def update(self, name: str, value: Any) -> None:
        """Show a change that the node has already made, and keep it for the next configure."""
        self._updating = True
        try:
            self._node.set_parameters([Parameter(name, value=value)])
        finally:
            self._updating = False

    def _declare(self, wanted: Mapping[str, Spec]) -> None:
        node = self._node
        for name, spec in wanted.items():
            value = spec.default
            if node.has_parameter(name):
                value = _value(node.get_parameter(name))
                node.undeclare_parameter(name)
            about = ParameterDescriptor(
                description=spec.description, additional_constraints=spec.allowed
            )
            self._declare_one(name, value, about)

    def _declare_one(self, name: str, value: Any, about: ParameterDescriptor) -> None:
        if isinstance(value, (list, tuple)):
            value = list(value) or [""]
        about.dynamic_typing = True
        self._node.declare_parameter(name, value, about, ignore_override=True)

    def _check(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        try:
            for parameter in parameters:
                name = parameter.name
                if name.startswith(ROS_OWN):
                    continue
                if self._in_use() and not self._updating:
                    hint = " Or call ~/load_judge." if name == "judge" else ""
                    raise InputError(
                        f"'{name}' is read at configure. Deactivate and clean up first.{hint}"
                    )
                if not name.startswith(("camera.", "signal.")):  # Checked together, at configure.
                    Settings.from_parameters({name: _value(parameter)})
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def _value(parameter: Parameter) -> Any:
    """ROS reads an empty YAML list as no value."""
    value = parameter.value
    return list(value or ()) if value is None or isinstance(value, (array.array, tuple)) else value
