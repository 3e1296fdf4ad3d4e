"""What the accelerators were used for on one day, in UTC."""

from dataclasses import dataclass
from typing import NamedTuple

DAY = 86400
OTHERS = "(others)"


class Spender(NamedTuple):
    team: str
    namespace: str
    user: str
    node_type: str


@dataclass(slots=True)
class Spent:
    """In GPU-seconds, but for `waited`, which is in job-seconds."""

    used: float = 0.0
    borrowed: float = 0.0  # the part of `used` that was above the team's guarantee
    lost: float = 0.0  # to evictions
    waited: float = 0.0
    # For the next leader, as they were when the day was last written:
    gpus: int = 0
    recent: float = 0.0


FIGURES = ("used", "borrowed", "lost", "waited")


@dataclass(frozen=True, slots=True)
class UsageRecord:
    name: str
    day: int  # since the epoch
    until: float
    rows: dict[Spender, Spent]
