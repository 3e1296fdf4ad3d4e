"""A pod, without its containers, environment or history."""

import math
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import NamedTuple

from extender.objects.checkpoints import UNDECLARED, Checkpoints
from extender.objects.group import GroupKey, Ref
from extender.objects.job import JobKey
from extender.objects.loan import Loan
from extender.objects.needs import Amounts, Needs
from extender.objects.selectors import Labels
from extender.objects.wishes import NO_WISHES, Wishes


class Owner(NamedTuple):
    """An object such as a Job, and the group that the pod joins if that object defines it."""

    kind: str
    name: str
    group: GroupKey


class ClaimUse(NamedTuple):
    """An entry of `spec.resourceClaims`. `claim` is empty until a template's claim is made."""

    name: str
    claim: str
    template: str


@dataclass(slots=True)
class Pod:
    """Never changed once it has been read. To freeze it would triple the cost of an event."""

    namespace: str
    name: str
    uid: str
    needs: Needs = field(default_factory=Needs)
    labels: Labels = field(default_factory=dict)
    created: float = 0.0  # seconds since the epoch, like every time here
    started: float = 0.0  # 0 if not started
    ended: float = 0.0  # when it failed, if it has and that is known
    scheduled: float = 0.0  # when it was bound, if that is known
    node: str = ""
    nominated: str = ""
    scheduler: str = "default-scheduler"
    priority: int = 0
    may_preempt: bool = True
    gated: bool = False
    unschedulable: bool = False  # `PodScheduled` is False: the scheduler has tried it
    unscheduled: str = ""  # its message, for a pod that names no group
    succeeded: bool = False
    failed: bool = False
    deadline: float = 0.0  # `deletionTimestamp`, the end of its grace period; 0 unless terminating
    cancelled: bool = False  # it is unbound, and an owner is gone or going: set by the cluster
    disruption: str | None = None  # the message of a true `DisruptionTarget` condition
    group: GroupKey | None = None  # an explicit link: the pod is a member even if it dangles
    owners: tuple[Owner, ...] = ()  # links that count only if the group exists; the first wins
    jobs: tuple[JobKey, ...] = ()  # of a possible member: those that made it, outermost first
    gang_size: int = 0  # as the pod itself states it
    topology: tuple[str, str] = ("", "")  # required and preferred, by Kueue's annotations
    spare: str = ""  # why another victim is better at equal cost
    controller: str = ""  # the kind of its controlling owner; "Node" for a mirror pod
    controller_name: str = ""
    made_by: str = ""  # that owner's UID
    tracked: bool = False  # its Job would count its deletion as a failure
    drained: bool = False  # the Eviction API has evicted it
    outlasts: float = math.inf  # how long Kubernetes leaves it on a node that is not Ready
    ends: bool = False  # `restartPolicy` is not Always
    keep_node: tuple[str, ...] = ()  # the keys of `KEEP_NODE` that a pending member is to be given
    scale_up: tuple[str, str] = ("", "")  # unbound: its delay for scale-up, and its request
    kueue: bool = False  # Kueue admitted it: set by the cluster
    kueue_workload: str | None = (
        None  # which its marks name, if it bears any; anyone can write them
    )
    checkpoints: Checkpoints = UNDECLARED
    wishes: Wishes = NO_WISHES
    max_runtime: float = math.inf  # by its own annotation or `activeDeadlineSeconds`
    loan: Loan | None = None
    volumes: tuple[str, ...] = ()  # PersistentVolumeClaim names
    claims: tuple[ClaimUse, ...] = ()
    record: str = ""  # the annotation `gangsat.io/plan`
    waiting: str = ""  # the annotation `gangsat.io/waiting`
    report: str = ""  # the annotation `gangsat.io/report`
    timers: str = ""  # the annotation `gangsat.io/timers`
    limits: Amounts = ()  # of a member that is not bound, for its ResourceQuota
    notes: tuple[str, ...] = ()  # such as a malformed annotation: reported as events
    mistake: str = ""  # a misplaced key that was meant to make it a member
    error: str = ""  # names the field; such a pod is never planned
    placeholder: bool = False  # stands for a member that does not exist yet
    guess: bool = False  # a placeholder of which only the requests are certain

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def ref(self) -> Ref:
        return Ref("v1", "Pod", self.namespace, self.name, self.uid)

    @property
    def terminating(self) -> bool:
        return self.deadline > 0

    @property
    def endless(self) -> bool:
        """Whether it is a service's, such as a Deployment's, and so never ends by itself."""
        return not self.ends and self.controller not in ("", "Job")

    @property
    def returns(self) -> bool:
        """Whether its controller makes another pod, which may run elsewhere, when it is deleted."""
        return self.controller not in ("", "Node", "DaemonSet", "Pod")

    @property
    def finished(self) -> bool:
        return self.succeeded or self.failed

    def on(self, node: str) -> "Pod":
        """As `replace` would give, in a tenth of its time."""
        moved = Pod(*_VALUES(self))
        moved.node = node
        return moved


_VALUES = attrgetter(*(each.name for each in fields(Pod)))
