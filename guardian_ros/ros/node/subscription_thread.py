"""Busy subscriptions, served by a thread of their own.

rclpy's executor builds its wait set twice for every message, from every entity of the node. For
four cameras that costs more than the images do. This waits on the subscriptions alone, by the
calls that `rclpy.wait_for_message` uses.
"""

import contextlib
import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any, Final

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.context import Context
from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy

from guardian_ros.ros.taps import take_waiting

_log = logging.getLogger(__name__)
_WAIT_NS: Final = 100_000_000
_POLL_S: Final = 0.01
_JOIN_S: Final = 5.0


class ThreadedGroup(ReentrantCallbackGroup):
    """The callback group of subscriptions that executors must leave to a `SubscriptionThread`."""

    def can_execute(self, entity: Any) -> bool:
        return False


class SubscriptionThread:
    """Calls each subscription's callback with its messages, until `close`."""

    def __init__(self, context: Context, subscriptions: Sequence[Any]) -> None:
        self._context = context
        self._subscriptions = subscriptions
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="guardian-intake", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        self._thread.join(_JOIN_S)

    def _run(self) -> None:
        with contextlib.ExitStack() as handles:
            for owner in (self._context, *self._subscriptions):
                handles.enter_context(owner.handle)
            wait_set = _rclpy.WaitSet(len(self._subscriptions), 0, 0, 0, 0, 0, self._context.handle)
            handles.callback(wait_set.destroy_when_not_in_use)
            while self._context.ok() and not self._closed:
                try:
                    self._serve(wait_set)
                except Exception:
                    if self._context.ok():
                        _log.exception("A camera's message could not be taken in")

    def _serve(self, wait_set: Any) -> None:
        wait_set.clear_entities()
        for subscription in self._subscriptions:
            wait_set.add_subscription(subscription.handle)
        wait_set.wait(_WAIT_NS)
        for index, subscription in enumerate(self._subscriptions):
            if wait_set.is_ready("subscription", index):
                taken = subscription.handle.take_message(subscription.msg_type, False)
                if taken:
                    subscription.callback(taken[0])


class PollingThread:
    """Takes all that each subscription has, a hundred times a second.

    At a kilohertz, waking for each message would cost more than reading it.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._served: tuple[tuple[Any, Callable[[list[Any]], None]], ...] = ()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="guardian-signals", daemon=True)
        self._thread.start()

    def add(self, subscription: Any, callback: Callable[[list[Any]], None]) -> None:
        self._served += ((subscription, callback),)

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_JOIN_S)

    def _run(self) -> None:
        while not self._closed.wait(_POLL_S) and self._context.ok():
            for subscription, callback in self._served:
                try:
                    if messages := take_waiting(subscription):
                        callback(messages)
                except Exception:
                    if self._context.ok():
                        _log.exception("A signal's message could not be taken in")
