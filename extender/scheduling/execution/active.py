"""What is remembered of a plan under way, and of its members."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeAlias

from extender.cluster.holds import Hold
from extender.objects.group import GroupKey
from extender.objects.pod import Pod
from extender.planning.decision import Assignment, Decision, Unit
from extender.scheduling.execution.record import EvictionMark, Head, RecordedMove
from extender.scheduling.queue.entry import Entry
from extender.scheduling.reporting.victims import Notice
from solver.causes import Cause

# Answers a bind call with its rejection; None for success.
Answer: TypeAlias = Callable[[Cause | None], None]


class Phase(Enum):
    RECORDING = auto()
    EVICTING = auto()  # or waiting for pods that were leaving already
    ARRIVING = auto()  # its room is empty, and its members come to the barrier
    EXPECTING = auto()  # its leaders are bound, and the rest do not exist yet
    ENDED = auto()


@dataclass(eq=False, slots=True)
class Member:
    """One that has a plan, and is not bound yet."""

    assignment: Assignment
    plan: "ActivePlan"
    first: bool  # its group had not started before the plan
    order: float  # leaders bind in this order; everyone else has infinity
    waiting: list[Answer] = field(default_factory=list)  # calls at the barrier
    arrived: float = 0.0
    writing: bool = False
    recorded: bool = False
    wake_at: float = math.inf
    wakes: int = 0
    tried: bool = False  # since its last wake, kube-scheduler has shown that it looked
    looked_at: bool = False  # it has shown that at some time during this plan
    sampled: bool = False  # kube-scheduler's last list was a sample, without its node
    turned_away: bool = False  # by us, since its last wake
    bind_failures: int = 0
    unasked: bool = False  # it is expected to come by itself, with no patch

    @property
    def pod(self) -> Pod:
        return self.assignment.pod

    @property
    def node(self) -> str:
        return self.assignment.node

    @property
    def head(self) -> Head:
        return Head(self.plan.id, self.node, self.first)


@dataclass(eq=False, slots=True)
class Eviction:
    """One unit on its way out. Once a deletion has begun, it outlives its plan."""

    pods: list[Pod]
    mark: EvictionMark
    plan: "ActivePlan | None" = None
    notice: Notice | None = None  # None if an earlier leader has given it
    unmarked: set[str] = field(default_factory=set)
    writing: set[str] = field(default_factory=set)
    deleting: bool = False
    may_suspend: bool = True  # False for part of a job, and once its job has been tried
    abandoned: bool = False
    retry_at: float = 0.0
    retries: int = 0


@dataclass(eq=False, slots=True)
class ActivePlan:
    id: str
    entry: Entry
    decision: Decision
    hold: Hold
    began: float
    phase: Phase = Phase.RECORDING
    members: dict[str, Member] = field(default_factory=dict)  # by UID, leaders first
    left_out: frozenset[str] = frozenset()  # UIDs that its solve saw, and found no place for
    suspect: bool = False  # something has changed that may have broken it
    checked: float = 0.0
    progressed: float = 0.0
    fault: Cause | None = None  # a failure that the next step must act on

    # Recording.
    at_bind: bool = False  # its Bindings carry the record, and only some members are patched
    stored: bool = False  # a Binding with the whole plan has landed
    whole_record: str = ""  # until it is written
    whole_record_on: str = ""  # a UID
    unrecorded: set[str] = field(default_factory=set)
    next_wake: float = math.inf

    # Evicting.
    victims: dict[str, Pod] = field(default_factory=dict)  # those that still take room, by UID
    displaced: set[GroupKey] = field(default_factory=set)  # the roots of its victims
    unstarted: list[Unit] = field(default_factory=list)
    moves: list[RecordedMove] = field(default_factory=list)
    evictions: list[Eviction] = field(default_factory=list)
    delegated: bool = False  # kube-scheduler evicts, as `preempt` told it to
    gave_notice: bool = False  # it has waited for its victims' `reclaimAfter`
    evicted: bool = False
    notice: Notice | None = None

    # Gathering and binding.
    absent: int = 0  # members that exist, and have no call waiting
    round_at: float = math.inf
    silent_rounds: int = 0
    open_to: float = -1.0  # the members up to this order have passed the barrier
    binding: int = 0

    def assignments(self) -> list[Assignment]:
        """Those that it holds room for. A member whose bind is on its way counts as running."""
        return [self.members[uid].assignment for uid in self.hold.pods]
