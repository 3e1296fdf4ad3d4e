"""What annotations say of a job, a group or a pod, and what a Team says of all its pods."""

import math
from typing import NamedTuple


class Wishes(NamedTuple):
    user: str = ""
    held: bool = False
    pinned: bool = False  # it is not evictable, and so never borrows
    movable: bool | None = None
    mixes: bool = False  # it may span node types
    yielded_at: float = 0.0  # when it last gave its room up for its team's time limit
    moved_at: float = 0.0  # when the pod that it replaces was moved
    faults: tuple[str, ...] = ()  # annotations that cannot be read

    def under(self, outer: "Wishes") -> "Wishes":
        """With those of a group or a job above it. The outer one names the user."""
        if outer is NO_WISHES or self is NO_WISHES:
            return outer if self is NO_WISHES else self
        return Wishes(
            outer.user or self.user,
            self.held or outer.held,
            self.pinned or outer.pinned,
            outer.movable if self.movable is None else self.movable,
            self.mixes or outer.mixes,
            max(self.yielded_at, outer.yielded_at),
            self.moved_at,
        )


NO_WISHES = Wishes()


class TeamTerms(NamedTuple):
    """Of one namespace."""

    max_runtime: float = math.inf
    stops: bool = False  # past that, a job is stopped; else it yields
    movable: bool = False
    not_before: float = 0.0  # a limit that is new overtakes no job without a warning


NO_TERMS = TeamTerms()
