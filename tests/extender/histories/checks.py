"""What must hold in the course of a history, and not only at its end."""

from collections import Counter, defaultdict

from extender.objects.selectors import Selector
from extender.planning.trees.tree import root_of, tree_of
from extender.sandbox.builders import GPU
from extender.service.publisher import state_of
from extender.translate.kinds import LEADER_STATE
from extender.ui.overview import Overview
from extender.views.racks import PodRole
from extender.views.status import status_document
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


def pages_agree_with_kubectl(world):
    """The live page, `status` and `top` know only what the API has, and must count it once."""
    cluster, pods = world.listed(), [pod for pod in world.pods.values() if not pod.finished]
    cluster.put(LEADER_STATE, ("", "it"), (state_of("it", world.policy, world.scheduler),))
    page = Overview(cluster, world.now, GPU, (), Selector())
    bound = {pod.uid: (pod.node, gpus(pod)) for pod in pods if pod.node}
    pending = [pod for pod in pods if not (pod.node or pod.terminating)]
    pending = [pod for pod in pending if not cluster.pods[pod.uid].cancelled]

    drawn = [each for there in page.on_node.values() for each in there]
    running = [each for each in drawn if each.role is not PodRole.HELD]
    assert len(running) == len(bound)
    assert {each.pod.uid: (each.node, each.amount + each.beyond) for each in running} == bound
    for node, there in page.on_node.items():
        assert sum(each.amount for each in there) <= page.capacity[node], f"{node} is overdrawn"
    totals = page.totals
    assert totals.held == sum(each.amount for each in drawn if each.role is PodRole.HELD)
    assert totals.waiting == sum(map(gpus, pending))
    assert totals.running + totals.held + totals.free + totals.unavailable == totals.capacity
    assert totals.free <= sum(max(0, page.capacity[n]) for n in world.nodes if world.takes_pods(n))
    top = top_document(cluster, page.view, "namespace", Selector(), "")["total"]
    for state in "running", "waiting", "held":
        by_namespace = sum(getattr(use, state) for use in page.namespaces.values())
        assert by_namespace == getattr(totals, state) == top[state], state

    queued = [pod.uid for each in page.view.queue for pod in each.tree.unbound()]
    assert sorted(uid for uid in queued if uid in cluster.pods) == sorted(p.uid for p in pending)
    rows = status_document(page.view, whole=True)["queue"]
    places = [row["place"] for row in rows if row["place"]]
    assert places == list(range(1, len(places) + 1)), "places in `status` repeat, or skip"
    assert len({row["group"] for row in rows}) == len(rows)


def owed_room(world):
    """The jobs within their team's unused guarantee that evicting borrowers alone would place.

    It tries one set of victims, which is beyond doubt.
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
        places, borrowed = Counter(), [pod for pod in _borrowed(world) if pod.namespace != team]
        for node in filter(world.takes_pods, world.nodes.keys() - cluster.nodes.closing - kept):
            lent = sum(gpus(pod) for pod in borrowed if pod.node == node)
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


def _borrowed(world):
    """Each team's whole jobs, from its lowest priority up, while they are past its guarantee."""
    jobs, above = defaultdict(list), Counter()
    for pod in world.pods.values():
        if pod.node and not (pod.finished or pod.terminating):
            jobs[pod.namespace, pod.made_by or pod.group or pod.name].append(pod)
            above[pod.namespace] += gpus(pod)
    for (team, _), pods in sorted(jobs.items(), key=lambda each: each[1][0].priority):
        if not world.cluster.wishes_of(pods[0]).pinned:
            above[team] -= sum(map(gpus, pods))
            if above[team] >= world.promised.get(team, 0) >= 0:
                yield from pods
