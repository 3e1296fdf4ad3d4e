"""What is decided for a tree: a proposal to carry out, or the causes for which there is none."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple, Self, TypeAlias

from extender.objects.group import GroupKey
from extender.objects.pod import Pod
from extender.objects.sizing import Size
from solver.causes import Cause, Ground, sentences
from solver.plan import Cost, Outcome


class Assignment(NamedTuple):
    """Place one member."""

    pod: Pod
    group: GroupKey
    node: str


class Unit(NamedTuple):
    """Evict these pods together. With `destinations`, that is a move: room is held there."""

    pods: tuple[Pod, ...]
    grounds: tuple[Cause, ...]
    destinations: tuple[str, ...] = ()  # a node for each pod's replacement

    @property
    def reason(self) -> str:
        return "; ".join(map(str, self.grounds))

    @property
    def borrowed(self) -> bool:
        """Whether a team's guarantee takes its room back."""
        return any(each.code is Ground.BORROWED for each in self.grounds)


class Resize(NamedTuple):
    """Resume the tree's suspended Job at this size. The placed members are the pods to come."""

    size: Size


class Restart(NamedTuple):
    """Requeue the tree's own running pods. The placed members are those that will come back."""

    pods: tuple[Pod, ...]


Step: TypeAlias = Assignment | Unit | Resize | Restart


@dataclass(frozen=True, slots=True)
class Proposal:
    """Steps that are checked together, and carried out by `scheduling.execution.proposals`.

    The room of every placed member is held, whether its pod exists yet or not.
    """

    steps: tuple[Step, ...] = ()

    @property
    def assignments(self) -> tuple[Assignment, ...]:
        return tuple(step for step in self.steps if isinstance(step, Assignment))

    @property
    def victims(self) -> tuple[Unit, ...]:
        return tuple(step for step in self.steps if isinstance(step, Unit))

    @property
    def size(self) -> Size | None:
        return next((step.size for step in self.steps if isinstance(step, Resize)), None)

    @property
    def restarted(self) -> tuple[Pod, ...]:
        return next((step.pods for step in self.steps if isinstance(step, Restart)), ())


@dataclass(frozen=True, slots=True)
class Decision:
    outcome: Outcome
    causes: tuple[Cause, ...]
    proposal: Proposal = Proposal()
    proven: bool = False
    cost: Cost = Cost()
    bound: Cost = Cost()
    remedies: tuple[Cause, ...] = ()
    retry_at: float = 0.0  # when time alone may change it
    starts_at: float = 0.0  # of a reservation, if the declared run times tell
    settled: bool = False  # more time would find nothing better, even if it is above its bound

    @property
    def message(self) -> str:
        return sentences(self.causes)

    @property
    def assignments(self) -> tuple[Assignment, ...]:
        return self.proposal.assignments

    @property
    def victims(self) -> tuple[Unit, ...]:
        return self.proposal.victims

    @property
    def victim_pods(self) -> list[Pod]:
        return [pod for unit in self.victims for pod in unit.pods]

    @property
    def moves(self) -> list[tuple[Pod, str]]:
        return [
            each
            for unit in self.victims
            for each in zip(unit.pods, unit.destinations, strict=False)
        ]

    def has(self, code: object) -> bool:
        return any(cause.code is code for cause in self.causes)

    def noting(self, *causes: Cause) -> Self:
        return replace(self, causes=(*self.causes, *causes))

    def adding(self, *steps: Step) -> Self:
        return replace(self, proposal=Proposal((*self.proposal.steps, *steps)))

    def evicting(self, victims: tuple[Unit, ...]) -> Self:
        """With these victims in place of its own."""
        others = (step for step in self.proposal.steps if not isinstance(step, Unit))
        return replace(self, proposal=Proposal((*others, *victims)))


def stamp(seconds: float) -> str:
    """In RFC 3339. Tenants choose durations, so a time may lie beyond any calendar."""
    return datetime.fromtimestamp(min(seconds, 2**35), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
