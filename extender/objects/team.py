"""A Team: the namespaces that share a guarantee and a limit."""

from dataclasses import dataclass, field
from typing import NamedTuple

from extender.objects.group import Ref
from extender.objects.needs import Amounts
from extender.objects.selectors import Selector

# Two names that Kubernetes has for the devices of a class: in a ResourceQuota, and in a pod.
DEVICES_SUFFIX = ".deviceclass.resource.k8s.io/devices"
DEVICES_PREFIX = "deviceclass.resource.kubernetes.io/"


class TeamSpec(NamedTuple):
    namespaces: tuple[str, ...] = ()
    selector: Selector | None = None
    parent: str = ""
    guaranteed: Amounts = ()  # these two may hold zeros, and `typed` names
    limit: Amounts = ()
    weight: int = 1
    min_runtime: float = 0.0
    max_runtime: float = 0.0  # an ancestor's holds too; the next three are inherited
    on_overrun: str = ""
    reclaim_after: float | None = None
    movable: bool | None = None
    bumped: tuple[str, ...] = ()  # the UIDs of jobs, the latest first
    error: str = ""  # names the field


class TeamStatus(NamedTuple):
    """What gangsat keeps in a Team. The amounts are text, for `kubectl get`."""

    guaranteed: str = ""
    limit: str = ""
    used: str = ""
    borrowed: str = ""
    waiting: int = 0
    reason: str = ""  # of the condition `Valid`
    message: str = ""
    since: float = 0.0  # that condition's last transition
    generation: int = 0  # of the spec that this describes
    recent: tuple[tuple[str, float], ...] = ()  # a moving average of its use
    recent_at: float = 0.0


@dataclass(frozen=True, slots=True)
class Team:
    ref: Ref
    spec: TeamSpec
    created: float = 0.0
    generation: int = 0
    status: TeamStatus = field(default_factory=TeamStatus)
