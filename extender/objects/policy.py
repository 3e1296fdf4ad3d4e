"""The operator's choices that decisions depend on. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from extender.objects.group import OnDisruption
from extender.objects.names import NODE_TYPE_LABEL
from extender.objects.selectors import Selector

# Of the 10 points of `prioritize`, those by which the node to pack onto leads every other.
PACKING_LEAD = 6


class VictimCost(StrEnum):
    PODS = "pods"
    WORK = "work"


@dataclass(frozen=True, slots=True)
class Policy:
    schedulers: frozenset[str] | None = frozenset({"gangsat"})  # None plans for every scheduler
    pool: Selector = Selector()
    topology: tuple[str, ...] = ()  # node labels, tightest first: the default preference
    node_type_label: str = NODE_TYPE_LABEL
    dry_run: bool = False
    time_limit: float = 5.0
    quick_limit: float = 0.5  # of the first try that every tree gets
    pause_per_member: float = 0.0001  # between two looks at a tree that keeps changing
    sweep_interval: float = 60.0  # at least, between two looks of the sweep at one tree
    team_status: bool = True  # False where nobody would read it, as in a replay
    explains: bool = True  # likewise, for the solves that only add to a message
    keeps_usage: bool = True  # likewise

    preempt_after: float = 0.0
    reserve_after: float = 120.0

    move_interval: float = 3600.0
    provisioning_class: str = ""
    victim_cost: VictimCost = VictimCost.PODS
    restart_cost: float = 120.0
    assume_checkpoint_interval: float = 0.0  # 0 assumes none
    max_victims: int = 2000
    evictions_per_minute: int = 1000
    protected_namespaces: frozenset[str] = frozenset({"kube-system"})
    evict_kueue: bool = False
    min_runtime: float = 0.0

    on_disruption: OnDisruption = OnDisruption.REQUEUE  # for a job that can be suspended
    recover_after: float = 300.0  # for a gang that runs below its minimum
    node_timeout: float = 60.0  # for a node that is not Ready, before its jobs are requeued
    acts_for_jobs: bool = True  # on deadlines, quotas and broken nodes; a what-if does not
    suspend_timeout: float = 30.0  # for a suspended job's controller to delete another pod

    wake_interval: float = 3.0
    wakes: int = 4  # unanswered wakes that count as the scheduler's refusal
    bind_timeout: float = 240.0  # the longest wait at the barrier; below the bind `httpTimeout`
    victim_timeout: float = 120.0  # past a terminating pod's grace period
    expect_timeout: float = 120.0  # for members that do not exist yet
    release_after: float = 300.0  # for a gang that was bound in part
    backoff: float = 1.0  # after a failed plan; doubles each time, up to `max_backoff`
    max_backoff: float = 300.0

    # The flags that change decisions, as a command got them, and which of them the user gave.
    flags: Mapping[str, object] = field(default_factory=dict, compare=False)
    stated: frozenset[str] = frozenset()

    @property
    def tends_jobs(self) -> bool:
        return self.acts_for_jobs and not self.dry_run

    def serves(self, scheduler: str) -> bool:
        return self.schedulers is None or scheduler in self.schedulers
