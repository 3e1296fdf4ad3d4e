"""What a job's own object says of the pods that its controller makes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.objects.kind import Json
from extender.objects.needs import Needs
from extender.objects.selectors import Labels, Selector


class JobKey(NamedTuple):
    kind: str  # Volcano's Job is "VolcanoJob"
    namespace: str
    name: str


@dataclass(frozen=True, slots=True)
class Template:
    """Pods that do not exist yet. The fields are the first one's; `make` gives any by number."""

    needs: Needs
    labels: Labels = field(default_factory=dict, hash=False)
    priority_class: str = ""
    scheduler: str = ""
    groups: tuple[str, ...] = ()  # the PodGroup that it names, after its leaves in there
    make: Callable[[int], Json] | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class PodSet:
    """The pods that a job makes from one template."""

    template: Template
    numbers: range
    first: int = 0  # how many are created before any pod of the job is bound
    selector: Selector = Selector()  # tells them from the job's other pods
    stage: int = 0  # a stage starts when the one before it has completed
    done: int = 0  # those that will not be created again

    @property
    def late(self) -> bool:
        return self.first < len(self.numbers)


@dataclass(frozen=True, slots=True)
class Job:
    """A job of any kind. It completes the PodGroup that its pods name."""

    key: JobKey
    pod_sets: tuple[PodSet, ...] = ()
    size: int = 0  # the pods that it needs in the end, if `minMember` may leave some out
    firm: bool = True  # as in `Expected`
    done: int = 0  # pods that have ended for good, by its status
    replaced: int = 0  # those of them whose place a later pod takes
    minimum: int = 0  # in place of that of a group which Kubernetes made for it
    topology: str = ""
    preferred_topology: tuple[str, ...] = ()
    disrupt_all: bool | None = None
    single: bool = False  # its annotation says so
    max_runtime: float = math.inf
    error: str = ""
