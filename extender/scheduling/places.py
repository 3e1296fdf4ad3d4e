"""Keeping each waiting tree's place in the queue up to date in its report.

One start moves every tree behind it, so a place is kept on one member only, and rewritten within
the budget for messages: the places that are furthest off first.
"""

import heapq
import math

from extender.scheduling.component import Component, Environment
from extender.scheduling.queue import Queue
from extender.scheduling.reports import Reporter

_PAUSE = 2.0  # between two looks at the queue; longer for one so deep that a look takes time
_PAUSE_PER_TREE = 0.005
_AT_ONCE = 4
_TOLERANCE = 0.1  # of its place, by which a report may be off


class Places(Component):
    def __init__(self, env: Environment, queue: Queue, reporter: Reporter) -> None:
        super().__init__(env)
        self._waiting, self._reporter = queue.waiting, reporter
        self._correct_for = self._waiting.changes
        self._look_at = math.inf

    def advance(self) -> float:
        """Says when to be called again."""
        now = self.clock()
        if self._correct_for == self._waiting.changes or not self.policy.refresh_writes:
            return math.inf
        self._look_at = min(self._look_at, now + _PAUSE + _PAUSE_PER_TREE * len(self._waiting))
        if now < (at := max(self._look_at, self._reporter.budget_at())):
            return at
        self._look_at = math.inf
        errors = (
            (abs(entry.reporting.place - place) / place, -place, entry)
            for place, entry in enumerate(self._waiting, 1)
            if entry.reporting.place and entry.reporting.due_at == math.inf
        )
        worst = heapq.nlargest(_AT_ONCE + 1, (each for each in errors if each[0] >= _TOLERANCE))
        for _, place, entry in worst[:_AT_ONCE]:
            self._reporter.rewrite_place(entry, -place)
        if len(worst) <= _AT_ONCE:
            self._correct_for = self._waiting.changes
        return self.advance()
