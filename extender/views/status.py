"""`gangsat status`: a View's queue and holds, as JSON and as tables."""

from collections import Counter
from collections.abc import Iterator

from extender.objects.group import GroupKey
from extender.objects.kind import Json
from extender.objects.pod import Pod
from extender.planning.trees.tree import Tree
from extender.scheduling.view import Evictee, Held, Queued, View
from extender.views.text import amount, duration, natural, stamp, table


def priority_of(tree: Tree) -> int:
    return min((pod.priority for pod in (*tree.running(), *tree.unbound())), default=tree.priority)


def placements_of(held: Held) -> list[tuple[Pod, str]]:
    return sorted(held.placements, key=lambda each: (each[0].placeholder, natural(each[0].key)))


def evictees_of(held: Held) -> list[Evictee]:
    return sorted(held.victims, key=lambda victim: natural(victim.pod.key))


def room_of(held: Held) -> dict[str, str]:
    total: Counter[str] = Counter()
    for pod, _ in held.placements:
        total.update(dict(pod.needs.requests))
    return {name: amount(name, total[name]) for name in sorted(total) if name != "pods"}


def queued_document(queued: Queued) -> Json:
    tree = queued.tree
    return {
        "group": str(tree.root),
        "kind": root.ref.kind if (root := tree.groups.get(tree.root)) else None,
        "gang": not tree.lone,
        "priority": priority_of(tree),
        "state": queued.report.status.value,
        "message": str(queued.report),
        "causes": queued.report.documents(),
        "neverFits": queued.report.never_fits,
        "running": sum(1 for _ in tree.running()),
        "pending": len(tree.unbound()),
        "waitingSeconds": int(queued.waited),
        "place": queued.place,
        "startsAt": queued.starts_at and stamp(queued.starts_at),
    }


def hold_document(held: Held, *, whole: bool) -> Json:
    """Without the `whole` cluster, it is not known which victims are left."""
    placements = placements_of(held)
    return {
        "group": str(held.root),
        "kind": held.kind.value,
        "placements": {pod.key: node for pod, node in placements if not pod.placeholder},
        "expected": {pod.key: node for pod, node in placements if pod.placeholder},
        "room": room_of(held),
        "evictions": held.evictions,
        "victimsLeft": [pod.key for pod, _ in evictees_of(held)] if whole else None,
        "ageSeconds": None if held.age is None else int(held.age),
    }


def status_document(view: View, *, whole: bool) -> Json:
    return {
        "queue": [queued_document(queued) for queued in view.queue],
        "holds": [hold_document(held, whole=whole) for held in view.holds],
    }


def status_lines(view: View, *, whole: bool, namespaces: bool) -> Iterator[str]:
    def named(root: GroupKey) -> tuple[str, ...]:
        return (root.namespace, root.name) if namespaces else (root.name,)

    def waiting(queued: Queued) -> tuple[object, ...]:
        facts, status, reason = queued_document(queued), queued.report.status, queued.report.message
        counts = facts["priority"], facts["running"], facts["pending"]
        place = (queued.place or "-",) if placed else ()
        return *named(queued.tree.root), *counts, duration(queued.waited), *place, status, reason

    def holding(held: Held) -> tuple[object, ...]:
        left = f" ({len(held.victims)} left)" if whole and held.evictions else ""
        return (
            *named(held.root),
            len(held.placements),
            len({node for _, node in held.placements}),
            f"{held.evictions}{left}",
            "-" if held.age is None else duration(held.age),
            ",".join(f"{name}={size}" for name, size in room_of(held).items()),
            held.kind,
        )

    first = ("NAMESPACE",) if namespaces else ()
    placed = ("PLACE",) if any(queued.place for queued in view.queue) else ()
    if view.queue:
        header = "GROUP", "PRIORITY", "RUNNING", "PENDING", "WAITING", *placed, "STATE", "MESSAGE"
        yield from table((*first, *header), map(waiting, view.queue))
    if view.holds:
        yield ""
        columns = "HELD FOR", "PODS", "NODES", "VICTIMS", "AGE", "ROOM", "KIND"
        yield from table((*first, *columns), map(holding, view.holds))
