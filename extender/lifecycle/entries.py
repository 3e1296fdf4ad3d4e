"""What the life cycle remembers of each tree, plan, member and eviction."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeAlias

from extender.cluster.holds import Hold, Rank
from extender.objects.group import Condition, GroupKey
from extender.objects.needs import NodeRules
from extender.objects.pod import Pod
from extender.objects.sizing import Sizing
from extender.planning.attempt import PodSignature
from extender.planning.decision import Assignment, Decision, Unit

# Answers a bind call with its error; empty for success.
Answer: TypeAlias = Callable[[str], None]


class Phase(Enum):
    RECORDING = auto()
    EVICTING = auto()  # or waiting for pods that were leaving already
    ARRIVING = auto()  # its room is empty, and its members come to the barrier
    EXPECTING = auto()  # its leaders are bound, and the rest do not exist yet
    ENDED = auto()


class Lane(Enum):
    """Every tree gets a short try first, so that small ones never wait for a hard one."""

    QUICK = auto()
    SLOW = auto()


@dataclass(eq=False, slots=True)
class Slot:
    """A member of a plan that is not bound yet."""

    assignment: Assignment
    plan: "ActivePlan"
    first: bool
    wave: float  # leaders bind wave by wave; everyone else is in wave infinity
    waiting: list[Answer] = field(default_factory=list)  # calls at the barrier
    arrived: float = 0.0
    writing: bool = False
    recorded: bool = False
    wake_at: float = math.inf
    wakes: int = 0
    tried: bool = False  # since its last wake, the scheduler has shown that it looked
    sampled: bool = False  # the scheduler's last list was a sample, without its node
    turned_away: bool = False  # by us, since its last wake
    bind_failures: int = 0


@dataclass(eq=False, slots=True)
class Eviction:
    """One unit on its way out. Once a deletion has begun, it outlives its plan."""

    pods: list[Pod]
    message: str
    plan: "ActivePlan | None" = None
    reason: str = "Preempted"
    unmarked: set[str] = field(default_factory=set)
    writing: set[str] = field(default_factory=set)
    deleting: bool = False
    abandoned: bool = False
    retry_at: float = 0.0
    retries: int = 0


@dataclass(eq=False, slots=True)
class ActivePlan:
    id: str
    entry: "Entry"
    decision: Decision
    hold: Hold
    phase: Phase = Phase.RECORDING
    slots: dict[str, Slot] = field(default_factory=dict)  # by UID, leaders first
    victims: dict[str, Pod] = field(default_factory=dict)  # those that still take room, by UID
    unstarted: list[Unit] = field(default_factory=list)
    evictions: list[Eviction] = field(default_factory=list)
    anchor: str = ""  # the record of the whole plan, until it is written
    anchor_uid: str = ""
    left_out: frozenset[str] = frozenset()  # UIDs that its solve saw, and found no place for
    unrecorded: set[str] = field(default_factory=set)
    delegated: bool = False  # the scheduler evicts, as `preempt` told it to
    evicted: bool = False
    suspect: bool = False  # something has changed that may have broken it
    checked: float = 0.0
    open_to: float = -1.0  # the waves up to this one have passed the barrier
    absent: int = 0  # slots with a real pod and no call waiting
    binding: int = 0
    progressed: float = 0.0
    round_at: float = math.inf
    silent_rounds: int = 0
    next_wake: float = math.inf
    fault: str = ""  # a failure that the next step must act on

    def assignments(self) -> list[Assignment]:
        """Those that it holds room for. A member whose bind is on its way counts as running."""
        return [self.slots[uid].assignment for uid in self.hold.pods]


@dataclass(eq=False, slots=True)
class Entry:
    """A tree in the queue, from its first pending member until it has none."""

    root: GroupKey
    rank: Rank
    since: float
    changed: bool = True  # its groups or members, since it was last examined
    changed_at: float = 0.0
    examine_at: float = 0.0
    size: int = 0
    unplanned: list[Pod] = field(default_factory=list)
    fingerprint: int = 0  # of all in the tree that a solve depends on
    plannable: bool = False
    standing: bool = False  # it runs at its minimum or above, so only leftovers wait

    due: bool = False  # a solve might now find a plan
    solve_at: float = 0.0
    retry_at: float = math.inf  # when it becomes due without any change
    due_since: float = math.inf
    solved_at: float = -math.inf  # when its last solve began
    lane: Lane = Lane.QUICK
    solving: bool = False
    stale: int = 0  # solves in a row that the cluster overtook
    timeouts: int = 0  # solves in a row that ran out of time
    relational: bool = False  # it depends on more than room: other pods, volumes, devices
    node_rules: set[NodeRules] = field(default_factory=set)
    unsettled: set[str] = field(default_factory=set)  # nodes with binds on their way at its solve
    verdict: Decision | None = None
    plans: list[ActivePlan] = field(default_factory=list)
    kept: Hold | None = None  # a failed plan's room, or a reservation
    reserve_at: float = 0.0
    reserving: bool = False  # a solve for a reservation is due, besides any other

    failures: int = 0
    failure: str = ""
    refused: dict[PodSignature, dict[str, float]] = field(default_factory=dict)  # nodes, until when
    offered: dict[PodSignature, set[str]] = field(default_factory=dict)
    offered_only: bool = False
    wasted: int = 0  # plans that failed after evicting, since one last bound
    pause: float = 0.0  # how long it may not preempt because of those
    paused_until: float = 0.0
    outwaited: bool = False  # it was planned again after waiting for the eviction rate limit
    expect_until: float = 0.0  # 0 until a leader is bound
    stranded: dict[str, float] = field(default_factory=dict)  # bound without their gang, and since
    sizing: Sizing | None = None  # while it is a Job to be fitted
    room_until: float = 0.0  # `kept` waits so long for the pods of a Job that was fitted
    resize_refused: bool = False
    asker: Callable[[ActivePlan | None], None] | None = None  # a `preempt` call that waits

    message: str = "its members are being counted"
    reason: str = ""
    planning: bool = False  # the message only says that a solve is under way
    report_at: float = math.inf
    reported: tuple[str, str] = ("", "")  # the reason and message of the last report
    reported_at: float = 0.0
    repeats: int = 0  # reports in a row with the same reason and an unchanged tree
    quiet_until: float = 0.0  # no report with the same reason before then
    condition: Condition | None = None  # as last written
    starting: bool = False  # it has had a plan while it was below its minimum
    started: bool = False  # its condition is true
    told: dict[str, str] = field(default_factory=dict)  # what was last written to each pod
    timer: float = math.inf
