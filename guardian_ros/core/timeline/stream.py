"""What every kind of evidence must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TypeVar

S = TypeVar("S", bound="Stream")


class Stream(ABC):
    """One sensor's timed samples. `Timeline` describes the methods, and applies each to all."""

    name: str

    @abstractmethod
    def content(self) -> Iterator[bytes]:
        """Everything that a judge could read from it, for a digest."""

    @abstractmethod
    def same_as(self: S, other: S) -> bool: ...

    @abstractmethod
    def cut(self: S, start_s: float, end_s: float) -> S: ...

    @abstractmethod
    def reversed(self: S) -> S: ...

    @abstractmethod
    def frozen(self: S) -> S: ...

    @abstractmethod
    def at_start(self: S) -> S: ...

    @abstractmethod
    def ending_as(self: S, other: S) -> S: ...

    @abstractmethod
    def judged(self: S, *, read: bool) -> S: ...
