"""What the solver answers."""

from dataclasses import dataclass
from enum import StrEnum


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
    reason: str


@dataclass(frozen=True, order=True)
class Cost:
    """The part of the objective that `proven` covers. A lower cost is a better plan."""

    violations: int = 0
    victims: tuple[tuple[int, int], ...] = ()  # (priority, pods above 0), highest priority first


@dataclass(frozen=True)
class Plan:
    """Placements plus victims, or the reason that there are none."""

    outcome: Outcome
    message: str
    placements: tuple[Placement, ...] = ()
    victims: tuple[Victim, ...] = ()
    proven: bool = False
    cost: Cost = Cost()
    bound: Cost = Cost()  # no plan costs less; equals `cost` when proven
    remedies: tuple[str, ...] = ()  # smallest changes that would let an unschedulable tree start
