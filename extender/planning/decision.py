"""A plan in the cluster's own terms."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from extender.objects.group import GroupKey
from extender.objects.pod import Pod
from extender.objects.sizing import Size
from solver.plan import Cost, Outcome


class Assignment(NamedTuple):
    """Where one member goes."""

    pod: Pod
    group: GroupKey
    node: str


class Unit(NamedTuple):
    """Victims that go together."""

    pods: tuple[Pod, ...]
    reason: str
    borrowed: bool = False  # a team's guarantee takes its room back


@dataclass(frozen=True, slots=True)
class Decision:
    outcome: Outcome
    message: str
    assignments: tuple[Assignment, ...] = ()
    victims: tuple[Unit, ...] = ()
    proven: bool = False
    cost: Cost = Cost()
    bound: Cost = Cost()
    remedies: tuple[str, ...] = ()
    never_fits: bool = False  # not even an empty cluster would hold it
    retry_at: float = 0.0  # when time alone may change it
    starts_at: float = 0.0  # of a reservation, if the declared run times tell
    size: Size | None = None  # that a suspended Job is to run at
    settled: bool = False  # more time would find nothing better, even if it is above its bound
    elsewhere: tuple[Assignment, ...] = ()  # where a gang that cannot recover in place fits whole

    @property
    def victim_pods(self) -> list[Pod]:
        return [pod for unit in self.victims for pod in unit.pods]


def counted(number: int, noun: str) -> str:
    """As in "1 pod" and "2 pods"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def stamp(seconds: float) -> str:
    """In RFC 3339. Tenants choose durations, so a time may lie beyond any calendar."""
    return datetime.fromtimestamp(min(seconds, 2**35), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
