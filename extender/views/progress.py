"""Signs of life during a long step. A quick command prints none."""

import threading
import time
from collections.abc import Callable
from types import TracebackType

from extender.views.text import duration

INTERVAL = 3.0


class Progress:
    """Inside `with`, says every `interval` seconds which step runs, and since when."""

    def __init__(self, say: Callable[[str], None], interval: float = INTERVAL) -> None:
        self._say = say
        self._interval = interval
        self._step = ("", 0.0)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def step(self, what: str) -> None:
        self._step = (what, time.monotonic())

    def rename(self, what: str) -> None:
        """The same step goes on."""
        self._step = (what, self._step[1])

    def __enter__(self) -> "Progress":
        self._thread.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._done.set()
        self._thread.join()

    def _run(self) -> None:
        ticks = 0
        while not self._done.wait(self._interval):
            ticks += 1
            what, began = self._step
            spent = time.monotonic() - began
            if what and (spent >= self._interval or ticks > 2):  # many quick steps add up too
                self._say(f"{what}: {duration(spent)} so far")
