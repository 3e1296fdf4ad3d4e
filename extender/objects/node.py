"""A node."""

from dataclasses import dataclass, field

from extender.objects.needs import Amounts
from extender.objects.selectors import Labels


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    value: str = ""
    effect: str = "NoSchedule"


CORDON = Taint("node.kubernetes.io/unschedulable")
SILENCE_TAINTS = ("node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready")
# With these the machine is off, so its pods will never be seen to exit.
SHUTDOWN_TAINTS = ("node.kubernetes.io/out-of-service", "node.cloudprovider.kubernetes.io/shutdown")


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Labels = field(default_factory=dict)
    allocatable: Amounts = ()
    taints: tuple[Taint, ...] = ()  # those that filter, with a cordon as its taint
    soft_taints: tuple[Taint, ...] = ()  # `PreferNoSchedule`
    leaving: bool = False  # being deleted, or marked for removal by an autoscaler
    silent_since: float = 0.0  # since when it has not been Ready, if it is not; 1 if unknown
    doomed: str = ""  # the taint by which its cloud says that it is about to go, or has gone
    maintenance: float = 0.0  # from when it is to be empty
    drained: bool = False  # gangsat has cordoned it for that
    note: str = ""  # an annotation that is not honoured
    memory: int = 0  # capacity, which `LimitedSwap` divides by
    swap: int = 0  # bytes on offer: 0 under the label `gangsat.io/swap-behavior: NoSwap`
    features: frozenset[str] = frozenset()  # `status.declaredFeatures`
    error: str = ""  # names the field; nothing is planned onto such a node

    @property
    def broken(self) -> bool:
        return bool(self.silent_since or self.doomed)

    @property
    def cordoned(self) -> bool:
        return CORDON in self.taints
