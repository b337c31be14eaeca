"""The settings: their definitions, how one is checked, and the file that holds them."""

from guardian_ros.core.settings.definitions import Camera, Settings, SignalSource

__all__ = ["Camera", "Settings", "SignalSource"]
