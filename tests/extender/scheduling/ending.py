"""The three checks with which every world ends."""

from collections import Counter

from extender.cluster.holds import HoldKind
from extender.objects.needs import Needs
from extender.planning.teams.rights import rights_of_pod
from extender.planning.trees.tree import root_of, tree_of
from tests.extender.scheduling.world import GPU, gpus

SETTLED = 700  # by then every back-off and every time-out but the pause after waste is over


def judge(world):
    evictions_stop(world)
    nothing_that_fits_waits(world)
    a_restart_starts_nothing(world)


def evictions_stop(world):
    for _ in range(4):
        before = len(world.evicted)
        world.run(SETTLED)
        if len(world.evicted) == before:
            return
    raise AssertionError(f"evictions go on, most lately of {world.evicted[-3:]}")


def nothing_that_fits_waits(world):
    """By plain counting, for the jobs that ask for GPUs alone."""
    cluster = world.cluster
    for root in {root_of(cluster, pod) for pod in cluster.pending.values()}:
        tree = tree_of(cluster, root)
        pods = list(tree.pending())
        if len(tree.groups) != 1 or not pods or not is_plain(world, tree, pods):
            continue
        needed = max(1, tree.groups[root].minimum - tree.leaves[root].counted)
        entry = world.scheduler._queue.entries.get(root)
        rights = entry.rights if entry and root.api else rights_of_pod(cluster, pods[0])
        ahead = [h for h in cluster.holds if h.root != root and h.binds(rights.precedence)]
        places = Counter()  # by node type
        for node in filter(world.takes_pods, world.nodes.keys() - cluster.nodes.closing):
            held = sum(hold.amounts[node][GPU] for hold in ahead if node in hold.amounts)
            places[cluster.nodes.type_of(node)] += max(0, world.free(node) - held) // gpus(pods[0])
        within = world.allows(root.namespace, needed * gpus(pods[0]))
        most = 0 if any(tree.running()) and len(places) > 1 else max(places.values(), default=0)
        assert len(pods) < needed or most < needed or not within, f"{root} fits, yet waits"


def a_restart_starts_nothing(world):
    """Nor does it change the order of the queue."""
    if any(hold.kind is not HoldKind.RESERVATION for hold in world.cluster.holds):
        return  # it is still trying, as for a pod whose binds are refused
    before = world.bound(), list(world.evicted), _order(world)
    world.restart()
    world.run(1)
    world.awake |= set(world.pods)  # as kube-scheduler tries them all every five minutes
    world.run(30)
    assert world.bound() == before[0], "a restart has started or stopped something"
    assert world.evicted == before[1], "a restart has evicted"
    assert _order(world) == before[2], "a restart has changed the order of the queue"


def is_plain(world, tree, pods):
    plain = Needs(((GPU, gpus(pods[0])), ("pods", 1)))
    alike = all(
        sorted(pod.needs.requests) == sorted(plain.requests)
        and pod.needs == Needs(pod.needs.requests)
        and (pod.scheduler, pod.priority) == ("gangsat", tree.priority)
        and not (pod.claims or pod.volumes or pod.error or pod.name in world.unbindable)
        for pod in pods
    )
    group = tree.groups[tree.root]
    free = not (group.topology or group.error or group.suspended or world.policy.dry_run)
    free &= not (tree.wishes.held or tree.wishes.pinned)
    return alike and free and gpus(pods[0]) > 0 and not world.policy.pool.requirements


def _order(world):
    """For each namespace and user, since their turns move with time."""
    waiting = [each.tree for each in world.scheduler.view().queue if each.place]
    return [tree.root for tree in sorted(waiting, key=lambda t: (t.root.namespace, t.wishes.user))]
