"""What a pod asks of a node. Hashable, so that the replicas of a job share one record."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from extender.objects.selectors import Selector

# Sorted by name, without zeros. CPU is in millicores, everything else in whole units.
Amounts: TypeAlias = tuple[tuple[str, int], ...]


@dataclass(frozen=True, slots=True)
class NodeTerm:
    """One node selector term. `fields` is matched against {"metadata.name": name}."""

    labels: Selector = Selector()
    fields: Selector = Selector()


@dataclass(frozen=True, slots=True)
class Toleration:
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


@dataclass(frozen=True, slots=True)
class NodeRules:
    """Everything that decides on a node from the Node object alone."""

    selector: Selector = Selector()
    required: tuple[NodeTerm, ...] | None = None  # any one term; () matches nothing
    preferred: tuple[tuple[int, NodeTerm], ...] = ()  # (weight, term)
    tolerations: tuple[Toleration, ...] = ()


@dataclass(frozen=True, slots=True)
class HostPort:
    port: int
    protocol: str = "TCP"
    ip: str = "0.0.0.0"


@dataclass(frozen=True, slots=True)
class PodTerm:
    """A required affinity or anti-affinity term, with the owner's namespace filled in."""

    key: str
    selector: Selector | None
    namespaces: frozenset[str] = frozenset()
    namespace_selector: Selector | None = None


@dataclass(frozen=True, slots=True)
class SpreadTerm:
    """A `DoNotSchedule` spread constraint, with `matchLabelKeys` merged into the selector."""

    key: str
    selector: Selector | None
    max_skew: int = 1
    min_domains: int = 1
    honour_affinity: bool = True
    honour_taints: bool = False


@dataclass(frozen=True, slots=True)
class Swap:
    """The `gangsat.io/swap` annotation, and the memory that the swap rules need."""

    mode: Literal["require", "prefer", "avoid"]
    memory_limit: int = 0  # the pod's; a container without a limit counts its request
    # (request, limit) of each container that `LimitedSwap` gives swap to; limit 0 means none.
    containers: tuple[tuple[int, int], ...] = ()
    denied: str = ""  # why `LimitedSwap` gives this pod nothing


@dataclass(frozen=True, slots=True)
class Needs:
    requests: Amounts = (("pods", 1),)  # effective, with the pod's slot
    nodes: NodeRules = NodeRules()
    ports: tuple[HostPort, ...] = ()
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[SpreadTerm, ...] = ()
    soft_rules: bool = False  # `ScheduleAnyway` spread, or preferred pod affinity or anti-affinity
    swap: Swap | None = None
    features: tuple[str, ...] = ()  # that the node must declare
    unseen: tuple[str, ...] = ()  # constraints that the model cannot see, by name
    _hash: int = field(init=False, repr=False, compare=False)  # it is a key for every member

    def __post_init__(self) -> None:
        parts = self.requests, self.nodes, self.ports, self.affinity, self.anti_affinity
        object.__setattr__(self, "_hash", hash((*parts, self.spread, self.swap, self.unseen)))

    def __hash__(self) -> int:
        return self._hash
