"""What Kueue has admitted, by its own Workload, whose status no tenant can write."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Admission:
    """`owners` are UIDs, or KIND/NAME in a file that gives none."""

    namespace: str
    owners: frozenset[str]
    pods: float = math.inf
    accelerators: float = math.inf
