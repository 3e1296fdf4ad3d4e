"""The objects of Dynamic Resource Allocation."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

from extender.objects.needs import NodeTerm, Toleration
from extender.objects.node import Taint

DEVICE_API = "resource.k8s.io"
# The members of an NVIDIA ComputeDomain claim a channel of this class, and have NVLink to one
# another only on nodes with one value of this label.
CHANNEL_CLASS = "compute-domain-default-channel.nvidia.com"
CLIQUE_LABEL = "nvidia.com/gpu.clique"
MAX_SHARERS = 256  # entries of a claim's `status.reservedFor`
MAX_DEVICES = 32  # in one claim's allocation

# A node's name, or any one of these terms; None is every node.
Reach: TypeAlias = str | tuple[NodeTerm, ...] | None
Counters: TypeAlias = tuple[tuple[str, str, Fraction], ...]  # counter set, counter and amount
DeviceId: TypeAlias = tuple[str, str, str]  # driver, pool and name


class Value(NamedTuple):
    """An attribute or a capacity. Its type is part of its identity, so 1 differs from true."""

    type: Literal["int", "bool", "string", "version", "quantity", "other"]
    value: int | bool | str | Fraction


@dataclass(frozen=True, slots=True)
class Device:
    driver: str
    name: str
    reach: Reach
    attributes: dict[str, Value]  # by domain/name
    capacity: dict[str, Value]
    taints: tuple[Taint, ...] = ()  # those that keep a claim away
    shareable: bool = False  # `allowMultipleAllocations`
    unseen: tuple[str, ...] = ()  # features that the model does not cover, by name
    consumes: Counters = ()  # as a partition of a larger device


@dataclass(frozen=True, slots=True)
class Slice:
    """A ResourceSlice."""

    name: str
    driver: str
    pool: str
    generation: int
    slices: int  # how many the pool has; 0 if not stated
    devices: tuple[Device, ...]
    counters: Counters = ()  # that the pool's partitions share


@dataclass(frozen=True, slots=True)
class TaintRule:
    """A DeviceTaintRule that keeps claims away. What is empty here selects every device."""

    name: str
    taint: Taint
    driver: str = ""
    pool: str = ""
    device: str = ""
    device_class: str = ""  # these two exist up to Kubernetes 1.34
    selectors: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class DeviceClass:
    name: str
    selectors: tuple[str, ...] = ()  # CEL
    extended_resource: str = ""


class Alternative(NamedTuple):
    """The `exactly` of a request, or one entry of its `firstAvailable`."""

    name: str  # "request" or "request/subrequest"
    device_class: str
    selectors: tuple[str, ...] = ()
    number: int | None = 1  # None for `All`
    admin: bool = False
    tolerations: tuple[Toleration, ...] = ()


class Match(NamedTuple):
    """A `matchAttribute` constraint. No requests means all of them."""

    attribute: str
    requests: frozenset[str] = frozenset()

    def covers(self, alternative: Alternative) -> bool:
        names = (alternative.name, alternative.name.partition("/")[0])
        return not self.requests or not self.requests.isdisjoint(names)


class ClaimSpec(NamedTuple):
    requests: tuple[tuple[Alternative, ...], ...] = ()  # each one's alternatives, best first
    matches: tuple[Match, ...] = ()
    unseen: tuple[str, ...] = ()

    def names_class(self, name: str) -> bool:
        return any(each.device_class == name for request in self.requests for each in request)


class Consumer(NamedTuple):
    """A pod in `status.reservedFor`."""

    name: str
    uid: str


@dataclass(frozen=True, slots=True)
class Claim:
    """A ResourceClaim."""

    namespace: str
    name: str
    spec: ClaimSpec
    allocated: bool = False
    devices: tuple[DeviceId, ...] = ()  # without those that it has for admin access
    reach: Reach = None  # of the allocation
    pods: tuple[Consumer, ...] = ()
    others: int = 0  # consumers that are no pods, such as a PodGroup
    of_group: bool = False  # a PodGroup owns it
    extended: bool = False  # kube-scheduler made it for a pod's extended resources
    deleting: bool = False
    error: str = ""  # names the field; its allocation still counts


@dataclass(frozen=True, slots=True)
class ClaimTemplate:
    """A ResourceClaimTemplate."""

    namespace: str
    name: str
    spec: ClaimSpec
    error: str = ""


DeviceRecord: TypeAlias = Slice | DeviceClass | Claim | ClaimTemplate | TaintRule
