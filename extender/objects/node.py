"""A node."""

from dataclasses import dataclass, field

from extender.objects.needs import Amounts
from extender.objects.selectors import Labels


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    value: str = ""
    effect: str = "NoSchedule"


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Labels = field(default_factory=dict)
    allocatable: Amounts = ()
    taints: tuple[Taint, ...] = ()  # those that filter, with a cordon as its taint
    soft_taints: tuple[Taint, ...] = ()  # `PreferNoSchedule`
    leaving: bool = False  # being deleted, or marked for removal by an autoscaler
    memory: int = 0  # capacity, which `LimitedSwap` divides by
    swap: int = 0  # bytes on offer: 0 under the label `gangsat.io/swap-behavior: NoSwap`
    features: frozenset[str] = frozenset()  # `status.declaredFeatures`
    error: str = ""  # names the field; nothing is planned onto such a node
