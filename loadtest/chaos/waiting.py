"""Who waits though there is room for it: first fit on the free GPUs, with nobody evicted."""

from collections.abc import Mapping
from dataclasses import dataclass

from extender.objects.kind import Json
from extender.sandbox.builders import GPU, RACK
from loadtest.chaos.objects import is_usable, labels_of


@dataclass(frozen=True)
class Want:
    """A job or tree below its minimum. Sizes are the GPUs of pods."""

    name: str
    namespace: str
    priority: int
    missing: list[int]
    running: list[tuple[str, int]]  # node and size
    one_rack: bool


def overlooked(
    wants: list[Want],
    nodes: Mapping[str, Json],
    used: Mapping[str, int],
    allowed: Mapping[str, float],
) -> set[str]:
    """Those that fit, and whose turn it surely is. `allowed` is what limits and quotas leave.

    Free room may be kept for one that does not fit yet, if it may be ahead in the queue.
    """
    racks = {name: labels_of(node).get(RACK, "") for name, node in nodes.items()}
    empty = {
        name: int(node["status"]["allocatable"].get(GPU, 0))
        for name, node in nodes.items()
        if is_usable(node)
    }
    free = {name: gpus - used.get(name, 0) for name, gpus in empty.items()}
    admitted = [want for want in wants if sum(want.missing) <= allowed[want.namespace]]
    fitting = [want for want in admitted if _fits(want, free, racks)]
    blocked = [want for want in admitted if want not in fitting and _fits(want, empty, racks)]
    return {
        want.name
        for want in fitting
        if not any(b.priority >= want.priority or b.namespace != want.namespace for b in blocked)
    }


def _fits(want: Want, free: Mapping[str, int], racks: Mapping[str, str]) -> bool:
    """Beside its running members or, if it is bound to a rack, whole in another."""
    if not want.one_rack:
        return _packs(want.missing, list(free.values()))
    for rack in set(racks.values()):
        moved = [size for node, size in want.running if racks[node] != rack]
        if _packs(
            want.missing + moved, [gpus for node, gpus in free.items() if racks[node] == rack]
        ):
            return True
    return False


def _packs(sizes: list[int], room: list[int]) -> bool:
    for size in sorted(sizes, reverse=True):
        place = next((i for i, gpus in enumerate(room) if gpus >= size), None)
        if place is None:
            return False
        room[place] -= size
    return True
