"""Every teaching method, by name."""

from typing import Final

from guardian_ros.teach.methods.base import Method
from guardian_ros.teach.methods.calibrate import Calibrate
from guardian_ros.teach.methods.failsense.method import FailSense
from guardian_ros.teach.methods.from_examples import Goal, Signals
from guardian_ros.teach.methods.head.method import Head
from guardian_ros.teach.methods.lora.method import Lora

METHODS: Final[dict[str, type[Method]]] = {
    method.name: method for method in (Goal, Signals, Head, FailSense, Lora, Calibrate)
}
DEFAULT: Final = Goal
