"""A job to be replayed by `gangsat simulate`."""

import math
from dataclasses import dataclass
from enum import StrEnum


class HistoryFormat(StrEnum):
    CSV = "csv"
    SACCT = "sacct"
    SWF = "swf"
    HELIOS = "helios"
    ACME = "acme"
    PHILLY = "philly"
    PAI = "pai"
    ALIBABA_2023 = "alibaba-2023"
    ALIBABA_SPOT = "alibaba-spot"


class Priorities(StrEnum):
    """What a history's priorities do."""

    PREEMPT = "preempt"
    ORDER = "order"
    IGNORE = "ignore"


@dataclass(frozen=True, slots=True)
class Submission:
    """Equal pods that are evicted together. Times are in seconds."""

    submitted: float
    duration: float  # of its work, if it is never evicted
    pods: int
    pod_gpus: int
    priority: int = 0
    namespace: str = "default"
    estimate: float = math.inf  # its `gangsat.io/max-runtime`
    checkpoint_interval: float = math.inf
    line: int = 0  # in its file
    user: str = ""
    node_types: tuple[str, ...] = ()  # any of these will do
    partition: str = ""  # stands for a node type where no node has one of those
    only_orders: bool = False  # its priority is a place in the queue, and no right to evict
    unsplit: bool = False  # only its total of GPUs is known, so the nodes' size decides its pods
    movable: bool = False
    service: bool = False  # its pods are a Deployment's, so no reservation waits for them
    waited: float | None = None  # in the history that it comes from

    @property
    def gpus(self) -> int:
        return self.pods * self.pod_gpus
