"""A group of any API, in the terms of Kubernetes 1.37."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from extender.objects.checkpoints import UNDECLARED, Checkpoints
from extender.objects.job import JobKey, PodSet
from extender.objects.needs import Amounts
from extender.objects.sizing import Sizing
from extender.objects.wishes import NO_WISHES, Wishes


class Ref(NamedTuple):
    """An object in the API, for events and writes."""

    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str


class GroupKey(NamedTuple):
    """`api` is the API group that defines it; links never cross an API or a namespace."""

    api: str
    namespace: str
    name: str
    composite: bool = False

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class OnDisruption(StrEnum):
    REQUEUE = "requeue"
    DELETE = "delete"


class Condition(NamedTuple):
    status: bool
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Expected:
    """Members that are only created once the group's first ones run."""

    size: int = 0  # the group's minimum in the end, where the job says so
    pod_sets: tuple[PodSet, ...] = ()  # that the missing members come from
    total: Amounts = ()  # `minResources`: what the members ask together
    firm: bool = True  # the size holds for good, not only while room is held for it


@dataclass(frozen=True, slots=True)
class PodGroup:
    key: GroupKey
    ref: Ref  # the object that defines it; one JobSet defines many groups
    created: float = 0.0
    parent: GroupKey | None = None
    minimum: int = 1  # pods, or children of a composite; 1 for a basic group
    gang: bool = True
    disrupt_all: bool = False
    single: bool = True  # its owner lets evictions take it below its minimum
    on_disruption: OnDisruption | None = None
    topology: str = ""
    preferred_topology: tuple[str, ...] = ()  # tightest first
    priority: int | None = None  # as stated; the pods' priority must agree
    priority_class: str = ""
    may_preempt: bool = True
    max_runtime: float = math.inf
    foreign: bool = False  # another project's API: priorities may mix, and we write no status
    suspended: bool = False
    queue: str = ""  # the Kueue queue that its job is in
    workload: str = ""
    job: JobKey | None = None  # that made it, or whose status counts for it
    done: int = 0  # members that have ended for good, by its job's status
    minimum_name: str | None = None  # in the user's words if not 1.37's; "" if it has none
    awaits_enqueue: bool = False  # Volcano's phase is not yet Inqueue
    expected: Expected | None = None
    template: tuple[Amounts, Amounts] | None = None  # a gang Job's requests and limits, a pod
    sizing: Sizing | None = None
    checkpoints: Checkpoints = UNDECLARED  # for all pods beneath it
    wishes: Wishes = NO_WISHES
    claims: tuple[tuple[str, str], ...] = ()  # (entry name, ResourceClaim name or "" if not made)
    condition: Condition | None = None  # its "InitiallyScheduled" condition, as stored
    notes: tuple[str, ...] = ()  # fields that are not honoured, and the like: reported as events
    error: str = ""  # names the field; makes the tree Invalid
    # Where an API does not state a gang's size: with more unfinished pods beneath it than this,
    # the group is elastic and `disrupt_all` does not hold. 0 means that it always holds.
    whole_up_to: int = 0
