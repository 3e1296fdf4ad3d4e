"""The sizes that a suspended Job can run at."""

from dataclasses import dataclass

from extender.objects.job import Template


@dataclass(frozen=True, slots=True)
class Size:
    resources: tuple[tuple[str, str], ...]  # of the sized container, as the user wrote them
    template: Template  # of a pod at this size
    changes: bool  # the template must be changed to get it

    def __str__(self) -> str:
        return ", ".join(f"{amount} {name}" for name, amount in self.resources)


@dataclass(frozen=True, slots=True)
class Sizing:
    """A Job that may be fitted now, or with `resumed`, one whose pods may still be on their way."""

    sizes: tuple[Size, ...]  # best first
    fewest: int  # pods
    most: int
    container: str
    scheduler: str
    priority: int | None
    may_preempt: bool
    indexed: bool  # it has one completion a pod, so `completions` follows `parallelism`
    version: str  # the `resourceVersion` that all this was read at
    resumed: float = 0.0
