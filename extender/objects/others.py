"""The smaller objects that a plan depends on."""

from collections.abc import Iterable
from dataclasses import dataclass

from extender.objects.group import Ref
from extender.objects.kind import Json
from extender.objects.needs import Amounts, NodeTerm
from extender.objects.selectors import Labels, Selector


@dataclass(frozen=True, slots=True)
class Budget:
    """A PodDisruptionBudget."""

    namespace: str
    name: str
    selector: Selector | None
    allowed: int
    disrupted: frozenset[str] = frozenset()  # names of pods that it has counted already


@dataclass(frozen=True, slots=True)
class Quota:
    """A ResourceQuota, by its status."""

    namespace: str
    name: str
    hard: Amounts
    used: Amounts
    classes: Selector = Selector()  # on the key "PriorityClass"
    other_scopes: bool = False  # so it is not known which pods it counts


@dataclass(frozen=True, slots=True)
class Namespace:
    name: str
    labels: Labels


@dataclass(frozen=True, slots=True)
class PriorityClass:
    name: str
    value: int
    may_preempt: bool = True
    default: bool = False


def priority_class(classes: Iterable[PriorityClass], name: str) -> PriorityClass | None:
    """The one that admission gives an object which names `name`, or no class."""
    found = (each for each in classes if (each.name == name if name else each.default))
    return min(found, key=lambda each: each.value, default=None)


@dataclass(frozen=True, slots=True)
class VolumeClaim:
    namespace: str
    name: str
    volume: str  # empty until bound
    single_pod: bool = False  # ReadWriteOncePod


@dataclass(frozen=True, slots=True)
class Volume:
    name: str
    nodes: tuple[NodeTerm, ...] | None  # any one term; None reaches every node


@dataclass(frozen=True, slots=True)
class RuntimeClass:
    """What admission adds to the spec of a pod that names it."""

    name: str
    overhead: Json
    node_selector: Labels
    tolerations: list[Json]


@dataclass(frozen=True, slots=True)
class UnknownKeys:
    """The `gangsat.io/` labels and annotations of an object that nothing reads."""

    ref: Ref
    notes: tuple[str, ...]
