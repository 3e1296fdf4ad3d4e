"""What must hold in the course of a history, and not only at its end."""

from collections import Counter

from extender.objects.selectors import Selector
from extender.planning.trees.tree import root_of, tree_of
from extender.sandbox.builders import GPU
from extender.views.top import top_document
from tests.extender.scheduling.ending import is_plain
from tests.extender.scheduling.world import gpus

NOTICE = 60  # the longest `reclaimAfter` of a history. Pods exit at once


def totals_add_up(world):
    """`top` against the pods and nodes that the leader has seen, whatever it groups them by."""
    cluster, view = world.cluster, world.scheduler.view()
    bound = sum(gpus(pod) for pod in cluster.running.pods if pod)
    waiting = sum(map(gpus, cluster.pending.values()))
    capacity = sum(dict(node.allocatable).get(GPU, 0) for node in cluster.nodes.by_name.values())
    for by in "team", "namespace", "rack", "user", "node-type":
        document = top_document(cluster, view, by, Selector(), "")
        total = document["total"]
        assert (total["running"] + total["missing"], total["waiting"]) == (bound, waiting)
        assert min(total.values()) >= 0, f"the totals count some room twice: {total}"
        assert sum(total[k] for k in ("running", "held", "free", "unavailable")) == capacity
        for state in "running", "waiting", "held":
            assert sum(row[state] for row in document["rows"]) == total[state], (by, state)
    places = [each.place for each in view.queue if each.place]
    assert places == sorted(set(places)), "places in the queue repeat, or are out of order"


def owed_room(world):
    """The jobs within their team's unused guarantee that evicting outsiders alone would place.

    It counts only what is beyond doubt: an outsider has no guarantee, and may be evicted.
    """
    cluster, pods = world.cluster, list(world.pods.values())
    roots = {root_of(cluster, pod) for pod in cluster.pending.values()}
    for tree in (tree_of(cluster, root) for root in roots):
        own, team = list(tree.pending()), tree.root.namespace
        if len(tree.groups) != 1 or not own or not is_plain(world, tree, own):
            continue
        if any(tree.running()) or tree.wishes.yielded_at:
            continue
        asked = sum(gpus(pod) for pod in pods if pod.namespace == team)
        needed = max(1, tree.groups[tree.root].minimum)
        if len(own) < needed or asked > world.promised.get(team, 0):
            continue
        others = (hold for hold in cluster.holds if hold.root != tree.root)
        kept = {n for hold in others if _is_promised(world, hold.root) for n in hold.amounts}
        kept |= {pod.nominated for pod in pods if pod.name in world.others}
        places = Counter()
        for node in filter(world.takes_pods, world.nodes.keys() - cluster.nodes.closing - kept):
            lent = sum(gpus(pod) for pod in pods if pod.node == node and _is_outsider(world, pod))
            places[cluster.nodes.type_of(node)] += (world.free(node) + lent) // gpus(own[0])
        if max(places.values(), default=0) >= needed:
            yield tree.root


def guarantees_are_kept(world):
    """Returns how many jobs were owed room."""
    owed = set(owed_room(world))
    if owed:
        world.run(NOTICE + 1)
        assert not (late := owed & set(owed_room(world))), f"{late} wait within their guarantee"
    return len(owed)


def _is_promised(world, each):
    return world.promised.get(each.namespace, 0) != 0


def _is_outsider(world, pod):
    return not _is_promised(world, pod) and not world.cluster.wishes_of(pod).pinned
