"""What is remembered of a tree in the queue. Only the module that a part names assigns to it."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from extender.objects.group import Condition, GroupKey
from extender.objects.needs import NodeRules
from extender.objects.pod import Pod
from extender.objects.sizing import Sizing
from extender.planning.teams.rights import Rights
from extender.planning.trees.tree import Tree
from extender.scheduling.reasons import Report
from extender.scheduling.verbs.offers import Offers
from solver.causes import Cause


class TreeState(StrEnum):
    """Of the members that have no plan. `docs/architecture.md` draws the transitions."""

    INCOMPLETE = "Incomplete"  # members or groups are missing, or the tree is invalid
    DUE = "Due"  # it waits for the solver
    SOLVING = "Solving"
    PARKED = "Parked"  # it does not fit, and nothing has happened since that could help
    BACKING_OFF = "BackingOff"  # it would be due, but its last try was too recent
    PLANNED = "Planned"  # every member that may have a plan now has one


class Requeue(Enum):
    """Why a tree goes back into the queue."""

    TREE_CHANGED = auto()
    ROOM_FREED = auto()
    ROOM_ENOUGH = auto()  # it is no longer short of what it waited for
    TO_RESERVE = auto()
    SWEEP = auto()  # its turn has come, though nothing is known to have changed
    CLUSTER_CHANGED = auto()  # a node that it has reserved, a volume, a device, a readable API
    TEAM_CHANGED = auto()  # its Team, or an ancestor
    NODES_OFFERED = auto()
    EQUAL_LEFT = auto()  # the tree whose verdict it shared has started or changed
    TIMER = auto()
    UNPROVEN = auto()  # the quick try did not settle it
    OVERTAKEN = auto()  # its plan came too late, or lone pods ahead of it want that room
    PLAN_CANCELLED = auto()
    ERROR = auto()


class Effort(Enum):
    """Every tree gets a short try first, so that small ones never wait for a hard one."""

    QUICK = auto()
    FULL = auto()


@dataclass(slots=True)
class InQueue:
    """`states`: where the tree stands, and when it is looked at next."""

    since: float  # it has waited since then
    state: TreeState = TreeState.INCOMPLETE
    requeued: Requeue | None = None  # why, until its next solve begins
    effort: Effort = Effort.QUICK
    not_before: float = 0.0
    retry_at: float = math.inf  # when it is requeued without any change
    due_since: float = math.inf
    solved_at: float = -math.inf  # when its last solve began
    solves: int = 0
    equals: Hashable = None  # the key of the trees that share its verdict
    short: bool = False  # of something, by a count: `parked` says when it is no longer
    changed: bool = True  # its groups or members, since it was last examined
    changed_at: float = 0.0
    timer: float = math.inf


@dataclass(slots=True)
class Examined:
    """`reading`: the tree as it was last seen."""

    tree: Tree
    rights: Rights
    again_at: float = 0.0  # no sooner
    size: int = 0
    unplanned: list[Pod] = field(default_factory=list)
    at_minimum: bool = False  # it runs at its minimum or above, so only leftovers wait
    runtime: float = math.inf  # the longest that a pending member may run
    fingerprint: int = 0  # of all in the tree that a solve depends on
    relational: bool = False  # it depends on more than room: other pods, volumes, devices
    node_rules: set[NodeRules] = field(default_factory=set)


@dataclass(slots=True)
class TeamShare:
    """`sharing`: what its team means for it."""

    rights: Rights | None = None  # in place of those that its priority alone gives
    at_limit: bool = False  # of its team, so that no room can help
    reclaims: bool = False  # a guarantee would cover it


@dataclass(slots=True)
class Solved:
    """`solving`: what its solves have found."""

    stale: int = 0  # solves in a row that the cluster overtook
    could_fit: tuple[int, int] | None = None  # its fingerprint and the nodes, when that was seen
    timeouts: int = 0  # solves in a row that ran out of time
    unsettled: set[str] = field(default_factory=set)  # nodes with binds on their way meanwhile


@dataclass(slots=True)
class Failures:
    """`execution.plans`: what has gone wrong since a plan last bound."""

    count: int = 0
    last: Cause | None = None
    wasted: int = 0  # plans that failed after evicting
    pause: float = 0.0  # how long it may not preempt because of those
    paused_until: float = 0.0
    rate_limited: bool = False  # its last plan was made again after waiting to evict

    def restore(self, wasted: int, pause: float, paused_until: float) -> None:
        """As an earlier leader left them."""
        self.wasted, self.pause, self.paused_until = wasted, pause, paused_until


@dataclass(slots=True)
class Start:
    """A gang on its way to its minimum. Only its own methods assign it."""

    expect_until: float = 0.0  # for members that do not exist yet; 0 until a leader is bound
    stranded: dict[str, float] = field(default_factory=dict)  # bound without their gang, and since

    def expect(self, until: float) -> None:
        """The first deadline stands."""
        self.expect_until = self.expect_until or until

    def stop_expecting(self, now: float) -> None:
        """With 0, as if no leader had been bound."""
        self.expect_until = now


@dataclass(slots=True)
class Health:
    """`jobs`: a gang that has lost members, or is being given new ones."""

    degraded_since: float = math.inf
    lost: dict[str, tuple[Pod, float]] = field(default_factory=dict)  # and until when it is awaited
    job: str = ""  # the UID of the owner that will create the pods which room is kept for
    renewed: bool = False  # its deadline, for this start
    timers: tuple[str, str] = ("", "")  # the UID of the pod that carries them, and what was written

    @property
    def degraded(self) -> bool:
        return self.degraded_since < math.inf


@dataclass(slots=True)
class Fitting:
    """`jobs.sizing`: a suspended Job that asks for the size that fits."""

    sizing: Sizing | None = None  # while it is to be fitted
    done: bool = False  # this leader has held room for its pods, or found none
    resize_refused: bool = False


@dataclass(slots=True)
class Reporting:
    """`reports`: what is to be said of the tree, and what has been."""

    report: Report | None = None
    starts_at: float = 0.0  # by the report; 0 if it does not say
    due_at: float = math.inf
    last: Report | None = None  # as written
    last_at: float = 0.0
    repeats: int = 0  # reports in a row with the same status and an unchanged tree
    quiet_until: float = 0.0  # no report with the same status before then
    booked_at: float | None = None  # when the queue's budget allows the report that is due
    condition: Condition | None = None  # as written
    starting: bool = False  # it has had a plan while it was below its minimum
    started: bool = False  # its condition is true
    place: int = 0  # in the queue, as written
    place_on: str = ""  # the UID of the one member that has it
    told: dict[str, str] = field(default_factory=dict)  # what was last written to each pod


@dataclass(eq=False, slots=True)
class Entry:
    """A tree, from its first pending member until it has none."""

    root: GroupKey
    in_queue: InQueue
    examined: Examined
    share: TeamShare = field(default_factory=TeamShare)
    solved: Solved = field(default_factory=Solved)
    offers: Offers = field(default_factory=Offers)
    failures: Failures = field(default_factory=Failures)
    start: Start = field(default_factory=Start)
    health: Health = field(default_factory=Health)
    fitting: Fitting = field(default_factory=Fitting)
    reporting: Reporting = field(default_factory=Reporting)

    @property
    def rights(self) -> Rights:
        return self.share.rights or self.examined.rights

    @property
    def plannable(self) -> bool:
        return self.in_queue.state not in (TreeState.INCOMPLETE, TreeState.PLANNED)
