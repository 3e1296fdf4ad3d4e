"""The time that a solve has left, which cancellation ends at once."""

import time
from collections.abc import Callable
from dataclasses import dataclass


class OutOfTimeError(Exception):
    """Abandons work that is of no use half done."""


class TooLargeError(OutOfTimeError):
    """Abandons work that would take too much memory, and would not end in time either."""


@dataclass(frozen=True)
class Clock:
    """`cancelled` may be called from any thread, and must stay true once it is."""

    deadline: float
    cancelled: Callable[[], bool] | None = None

    @classmethod
    def start(cls, seconds: float, cancelled: Callable[[], bool] | None = None) -> "Clock":
        return cls(time.monotonic() + seconds, cancelled)

    def left(self) -> float:
        if self.cancelled is not None and self.cancelled():
            return 0.0
        return max(0.0, self.deadline - time.monotonic())

    def expired(self) -> bool:
        return self.left() <= 0

    def insist(self) -> None:
        if self.expired():
            raise OutOfTimeError

    def within(self, seconds: float) -> "Clock":
        """A clock for one step, which ends no later than this one."""
        return Clock(min(self.deadline, time.monotonic() + seconds), self.cancelled)
