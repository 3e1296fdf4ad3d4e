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
    work: tuple[tuple[int, int], ...] = ()  # likewise in accelerator-seconds, in place of `victims`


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
    over_cap: int = 0  # the victims of a better plan, which `max_victims` alone rules out


def timed_out(seconds: float, cap: int | None, over_cap: int) -> str:
    """Why a search has no plan. A caller with several searches quotes its total time."""
    if not over_cap:
        return f"no plan was found in {seconds:g} s, but one may exist"
    return (
        f"it fits with {over_cap} victim{'s' * (over_cap > 1)}, but --max-victims is {cap}, "
        f"and no plan within that was found in {seconds:g} s"
    )


def work_text(seconds: int) -> str:
    """Accelerator-seconds, in a unit that suits them."""
    if seconds < 3600:
        return f"{seconds} accelerator-second{'s' * (seconds != 1)}"
    return f"{seconds / 3600:,.1f} accelerator-hours"
