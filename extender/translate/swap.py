"""What the kubelet's `LimitedSwap` would give a pod that asks about swap."""

from typing import Literal

from extender.objects.needs import Swap
from extender.translate.fields import Fields
from extender.translate.resources import (
    Millis,
    is_sidecar,
    limited,
    peak,
    requested,
    resource_list,
    whole,
)
from solver.problem import MAX_AMOUNT

MODES: tuple[Literal["require", "prefer", "avoid"], ...] = ("require", "prefer", "avoid")
CRITICAL_PRIORITY = 2_000_000_000


def read_swap(mode: Literal["require", "prefer", "avoid"], spec: Fields, critical: bool) -> Swap:
    """`critical` is true of static, mirror and system-critical pods."""
    limit = limited(spec).get("memory") or max(
        peak(spec, lambda c: {"memory": _ceiling(c)}).get("memory", 0),
        requested(spec).get("memory", 0),
    )
    limit = _memory({"memory": limit + resource_list(spec, "overhead").get("memory", 0)})

    running = [*spec.children("containers"), *filter(is_sidecar, spec.children("initContainers"))]
    sizes = [(_memory(requested(c)), _memory(limited(c))) for c in running]
    containers = tuple((request, most) for request, most in sizes if request and request != most)
    if critical:
        denied = "it is a static or system-critical pod"
    elif (quality := _quality(spec)) != "Burstable":
        denied = f"its QoS class is {quality}, not Burstable"
    elif not containers:
        denied = "each container's memory request is zero or equal to its limit"
    else:
        return Swap(mode, limit, containers)
    return Swap(mode, limit, (), denied)


def _ceiling(container: Fields) -> int:
    return limited(container).get("memory") or requested(container).get("memory", 0)


def _memory(resources: Millis) -> int:
    return min(whole("memory", resources.get("memory", 0)), MAX_AMOUNT)


def _quality(spec: Fields) -> str:
    """The QoS class. Pod-level resources, where there are any, decide it alone."""

    def pairs(holders: list[Fields]) -> list[tuple[int, int]]:
        return [
            (requested(holder).get(name, 0), limited(holder).get(name, 0))
            for holder in holders
            for name in ("cpu", "memory")
        ]

    stated = pairs([spec])
    if not any(map(any, stated)):
        stated = pairs([*spec.children("containers"), *spec.children("initContainers")])
    if not any(map(any, stated)):
        return "BestEffort"
    return "Guaranteed" if all(0 < request == most for request, most in stated) else "Burstable"
