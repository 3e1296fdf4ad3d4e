"""Why a tree cannot be planned yet, or at all, whatever the room in the cluster."""

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.names import NATIVE_API
from extender.objects.others import PriorityClass, priority_class
from extender.objects.pod import Pod
from extender.planning.causes.why import Why
from extender.planning.decision import Decision
from extender.planning.trees.health import job_of
from extender.planning.trees.quotas import quota_in_the_way
from extender.planning.trees.tree import Leaf, Tree
from solver.causes import Cause
from solver.plan import Outcome

MAX_DEPTH = 4
MAX_MEMBERS = 8192  # pending at once; their record must fit into one pod's annotations
MAX_GROUPS = 4096
MAX_SHAPES = 1024  # each is matched against every node, while no webhook is answered


def obstacle(cluster: Cluster, tree: Tree) -> Decision | None:
    """An `Invalid` or `Waiting` decision, or None if the solver should see the tree."""
    if fault := _bad_structure(tree) or _bad_members(cluster, tree):
        return Decision(Outcome.INVALID, (fault,))
    if missing := _missing(cluster, tree):
        return Decision(Outcome.WAITING, tuple(missing))
    return None


def mistake_of(cluster: Cluster, pod: Pod) -> str:
    """The misplaced or misspelt key that was meant to make this lone pod a member."""
    for job in cluster.controllers.above(pod):
        if job.mistake:
            return f"{job.ref.kind} {job.ref.name}: {job.mistake}"
    return pod.mistake and f"Pod {pod.name}: {pod.mistake}"


def _kind(key: GroupKey) -> str:
    return "CompositePodGroup" if key.composite else "PodGroup"


def _bad_structure(tree: Tree) -> Cause | None:
    for group in tree.groups.values():
        if group.error:
            return Why.BAD_FIELD(kind=group.ref.kind, name=group.ref.name, problem=group.error)
    root = tree.groups.get(tree.root)
    if root is not None and root.parent in tree.groups:
        return Why.CYCLE(group=tree.root.name)
    if tree.depth > MAX_DEPTH:
        return Why.TOO_LARGE(size=tree.depth, what="levels of groups", limit=MAX_DEPTH)
    if len(tree.groups) > MAX_GROUPS:
        return Why.TOO_LARGE(size=len(tree.groups), what="groups", limit=MAX_GROUPS)
    workloads = sorted({group.workload for group in tree.groups.values() if group.workload})
    return Why.SEVERAL_WORKLOADS(workloads=tuple(workloads)) if len(workloads) > 1 else None


def _bad_members(cluster: Cluster, tree: Tree) -> Cause | None:
    pending = list(tree.pending())
    if len(pending) > MAX_MEMBERS:
        return Why.TOO_LARGE(size=len(pending), what="pending pods", limit=MAX_MEMBERS)
    if len(pending) > MAX_SHAPES and (shapes := len({pod.needs for pod in pending})) > MAX_SHAPES:
        return Why.TOO_LARGE(size=shapes, what="different kinds of pending pod", limit=MAX_SHAPES)
    for pod in pending:
        if pod.error:
            return Why.BAD_FIELD(kind="Pod", name=pod.name, problem=pod.error)
        if tree.lone and (mistake := mistake_of(cluster, pod)):
            return Why.MISPLACED_KEY(problem=mistake)
    schedulers = sorted({pod.scheduler for pod in pending})
    if len(schedulers) > 1:
        return Why.MIXED_SCHEDULERS(schedulers=tuple(schedulers))
    root = tree.groups.get(tree.root)
    names = {pod.priority: pod.name for pod in (*tree.running(), *pending)}
    if root is None or root.foreign or not names:
        return None
    low, high = min(names), max(names)
    if low != high:
        return Why.MIXED_PRIORITIES(pod=names[low], low=low, other=names[high], high=high)
    stated, field = root.priority, "spec.priority"
    if root.key.api == NATIVE_API:  # admission fills in the default class, or else 0
        default = priority_class(cluster.table(PriorityClass).values(), "")
        if root.priority_class in ("", default and default.name) and stated in (
            0,
            default and default.value,
        ):
            return None
    if stated is None and root.priority_class:
        named = cluster.table(PriorityClass).get(("", root.priority_class))
        stated, field = named.value if named else None, "spec.priorityClassName"
    if stated is not None and stated != low:
        return Why.OTHER_PRIORITY(field=field, group=tree.root.name, stated=stated, priority=low)
    return None


def _existing(leaf: Leaf) -> int:
    return leaf.counted + len(leaf.pending)


def _missing(cluster: Cluster, tree: Tree) -> list[Cause]:
    root = tree.groups.get(tree.root)
    absent = tree.root if root is None else root.parent
    if absent is not None:
        code = Why.GROUP_UNREADABLE if absent.api in cluster.unreadable else Why.GROUP_MISSING
        return [code(kind=_kind(absent), name=absent.name, api=absent.api)]
    if tree.wishes.held:
        return [Why.HELD()]
    if any(group.suspended for group in tree.groups.values()):
        return [Why.IN_KUEUE(queue=root.queue) if root and root.queue else Why.SUSPENDED()]
    if tree.losing:
        return [Why.BEING_EVICTED()]
    requeueing = cluster.controllers.requeueing
    if requeueing and (job := job_of(cluster, tree)) and job.ref.uid in requeueing:
        return [Why.BEING_REQUEUED()]
    if not tree.satisfied(tree.root, _existing):
        quota = quota_in_the_way(cluster, tree)
        return _shortfall(tree, tree.root) + ([quota] if quota else [])
    if _can_place(tree, tree.root):
        return []
    return next((_shortfall(tree, key) for key in tree.groups if _stalls(tree, key)), [])


def _can_place(tree: Tree, key: GroupKey) -> bool:
    if not tree.satisfied(key, _existing):
        return False
    if not key.composite:
        return bool(tree.leaves[key].pending)
    return any(_can_place(tree, child) for child in tree.children[key])


def _stalls(tree: Tree, key: GroupKey) -> bool:
    """Whether this incomplete group has pending members beneath it."""
    if tree.satisfied(key, _existing):
        return False
    below = [key]
    for other in below:
        below += tree.children.get(other, ())
    return any(tree.leaves[other].pending for other in below if not other.composite)


def _shortfall(tree: Tree, key: GroupKey) -> list[Cause]:
    minimum = tree.groups[key].minimum
    if not key.composite:
        leaf = tree.leaves[key]
        missing = Why.PODS_MISSING(minimum=minimum, group=key.name, exist=_existing(leaf))
        return [missing, Why.PODS_GATED(pods=len(leaf.gated))] if leaf.gated else [missing]
    short = [child for child in tree.children[key] if not tree.satisfied(child, _existing)]
    complete = len(tree.children[key]) - len(short)
    missing = Why.GROUPS_MISSING(minimum=minimum, group=key.name, complete=complete)
    return [missing, *_shortfall(tree, short[0])] if short else [missing]
