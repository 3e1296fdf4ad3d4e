"""A job to be replayed by `gangsat simulate`."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Submission:
    """A gang of equal pods that is evicted whole. Times are in seconds."""

    submitted: float
    duration: float  # of its work, if it is never evicted
    pods: int
    pod_gpus: int
    priority: int = 0
    namespace: str = "default"
    estimate: float = math.inf  # its `gangsat.io/max-runtime`
    checkpoint_interval: float = math.inf
    line: int = 0  # in its file

    @property
    def gpus(self) -> int:
        return self.pods * self.pod_gpus
