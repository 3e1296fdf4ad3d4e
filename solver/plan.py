"""What the solver answers."""

from dataclasses import dataclass
from enum import StrEnum

from solver.causes import Cause, Found, sentences


class InvalidPlanError(Exception):
    """The checker refused the solver's plan. That is a bug, and nothing may act on the plan."""


class Outcome(StrEnum):
    """`Unschedulable` is always a proof. The solver never returns the last two."""

    PLACED = "Placed"
    PREEMPTING = "Preempting"
    UNSCHEDULABLE = "Unschedulable"
    TIMED_OUT = "TimedOut"
    WAITING = "Waiting"
    INVALID = "Invalid"


@dataclass(frozen=True)
class Placement:
    """`count` pods of a leaf group and shape go to a node."""

    group: str
    shape: int
    node: int
    count: int


@dataclass(frozen=True)
class Victim:
    """A unit to evict, and why it was chosen."""

    unit: int
    grounds: tuple[Cause, ...]


@dataclass(frozen=True, order=True)
class Cost:
    """The part of the objective that `proven` covers. A lower cost is a better plan."""

    violations: int = 0
    victims: tuple[tuple[int, int], ...] = ()  # (priority, pods above 0), highest priority first
    work: tuple[tuple[int, int], ...] = ()  # likewise in accelerator-seconds, in place of `victims`


@dataclass(frozen=True)
class Shortfall:
    """So many pods of a shape found no room among the nodes where the tree came closest."""

    shape: int
    pods: int
    nodes: tuple[int, ...]


@dataclass(frozen=True)
class Plan:
    """Placements plus victims, or the reason that there are none."""

    outcome: Outcome
    causes: tuple[Cause, ...]
    placements: tuple[Placement, ...] = ()
    victims: tuple[Victim, ...] = ()
    proven: bool = False
    cost: Cost = Cost()
    bound: Cost = Cost()  # no plan costs less; equals `cost` when proven
    remedies: tuple[Cause, ...] = ()  # smallest changes that would let an unschedulable tree start
    over_cap: int = 0  # the victims of a better plan, which `max_victims` alone rules out
    shortfall: Shortfall | None = None
    destinations: tuple[tuple[int, int], ...] = ()  # with `moves`: each victim's row, and its node

    @property
    def message(self) -> str:
        return sentences(self.causes)


def timed_out(seconds: float, cap: int | None, over_cap: int) -> Cause:
    """Why a search has no plan. A caller with several searches quotes its total time."""
    if over_cap:
        return Found.OUT_OF_TIME_AT_CAP(victims=over_cap, limit=cap, seconds=seconds)
    return Found.OUT_OF_TIME(seconds=seconds)


def work_text(seconds: int) -> str:
    """Accelerator-seconds, in a unit that suits them."""
    if seconds < 3600:
        return f"{seconds} accelerator-second{'s' * (seconds != 1)}"
    return f"{seconds / 3600:,.1f} accelerator-hours"
