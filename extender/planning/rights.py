"""Three things that a tree's priority decides, and the one place where each is derived from it."""

from typing import NamedTuple

from extender.cluster.holds import Place, Precedence
from extender.objects.pod import Pod
from extender.planning.tree import Tree

_LAST = 2**62


class Rights(NamedTuple):
    priority: int  # as admitted: for messages, and for what kube-scheduler itself compares
    place: Place  # its order in the queue
    evicts_below: int  # its right to evict
    precedence: Precedence  # whose hold wins


def rights_at(priority: int, created: float, order: int, *, whole: bool = True) -> Rights:
    place = Place(-priority, whole, created, order)
    return Rights(priority, place, priority, Precedence(priority, place))


def rights_of(tree: Tree, order: int = 0) -> Rights:
    root = tree.groups.get(tree.root)
    short = any(tree.running()) and not tree.satisfied(tree.root)
    return rights_at(tree.priority, root.created if root else 0.0, order, whole=not short)


def rights_of_pod(pod: Pod) -> Rights:
    """Times are whole seconds, and a tree of the same second goes first."""
    return rights_at(pod.priority, pod.created, _LAST)
