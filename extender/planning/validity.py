"""Why a tree cannot be planned yet, or at all, whatever the room in the cluster."""

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.names import NATIVE_API
from extender.objects.others import PriorityClass, priority_class
from extender.objects.pod import Pod
from extender.planning.decision import Decision, counted
from extender.planning.health import job_of
from extender.planning.quotas import quota_in_the_way
from extender.planning.tree import Leaf, Tree
from solver.plan import Outcome

MAX_DEPTH = 4
MAX_MEMBERS = 8192  # pending at once; their record must fit into one pod's annotations
MAX_GROUPS = 4096
MAX_SHAPES = 1024  # each is matched against every node, while no webhook is answered


def obstacle(cluster: Cluster, tree: Tree) -> Decision | None:
    """An `Invalid` or `Waiting` decision, or None if the solver should see the tree."""
    if fault := _bad_structure(tree) or _bad_members(cluster, tree):
        return Decision(Outcome.INVALID, fault)
    if missing := _missing(cluster, tree):
        return Decision(Outcome.WAITING, missing)
    return None


def mistake_of(cluster: Cluster, pod: Pod) -> str:
    """The misplaced or misspelt key that was meant to make this lone pod a member."""
    for job in cluster.controllers.above(pod):
        if job.mistake:
            return f"{job.ref.kind} {job.ref.name}: {job.mistake}"
    return pod.mistake and f"Pod {pod.name}: {pod.mistake}"


def _kind(key: GroupKey) -> str:
    return "CompositePodGroup" if key.composite else "PodGroup"


def _bad_structure(tree: Tree) -> str:
    for group in tree.groups.values():
        if group.error:
            return f"{group.ref.kind} {group.ref.name}: {group.error}"
    root = tree.groups.get(tree.root)
    if root is not None and root.parent in tree.groups:
        return f"spec.parentCompositePodGroupName forms a cycle through {tree.root.name}"
    if tree.depth > MAX_DEPTH:
        return f"the tree is {tree.depth} groups deep; the limit is {MAX_DEPTH}"
    if len(tree.groups) > MAX_GROUPS:
        return f"the tree has {len(tree.groups)} groups; the limit is {MAX_GROUPS}"
    workloads = sorted({group.workload for group in tree.groups.values() if group.workload})
    if len(workloads) > 1:
        return f"spec.workloadRef names several Workloads: {workloads[0]} and {workloads[1]}"
    return ""


def _bad_members(cluster: Cluster, tree: Tree) -> str:
    pending = list(tree.pending())
    if len(pending) > MAX_MEMBERS:
        return f"the tree has {len(pending)} pending members; the limit is {MAX_MEMBERS}"
    if len(pending) > MAX_SHAPES and (shapes := len({pod.needs for pod in pending})) > MAX_SHAPES:
        return f"its pending members ask for {shapes} different things; the limit is {MAX_SHAPES}"
    for pod in pending:
        if pod.error:
            return f"Pod {pod.name}: {pod.error}"
        if tree.lone and (mistake := mistake_of(cluster, pod)):
            return mistake
    schedulers = sorted({pod.scheduler for pod in pending})
    if len(schedulers) > 1:
        return f"members differ in spec.schedulerName: {schedulers[0]} and {schedulers[1]}"
    root = tree.groups.get(tree.root)
    names = {pod.priority: pod.name for pod in (*tree.running(), *pending)}
    if root is None or root.foreign or not names:
        return ""
    low, high = min(names), max(names)
    if low != high:
        return f"members differ in spec.priority: {names[low]} has {low}, {names[high]} has {high}"
    stated, field = root.priority, "spec.priority"
    if root.key.api == NATIVE_API:  # admission fills in the default class, or else 0
        default = priority_class(cluster.table(PriorityClass).values(), "")
        if root.priority_class in ("", default and default.name) and stated in (
            0,
            default and default.value,
        ):
            return ""
    if stated is None and root.priority_class:
        named = cluster.table(PriorityClass).get(("", root.priority_class))
        stated, field = named.value if named else None, "spec.priorityClassName"
    if stated is not None and stated != low:
        return f"{field} of {tree.root.name} gives priority {stated}, but its members have {low}"
    return ""


def _existing(leaf: Leaf) -> int:
    return leaf.counted + len(leaf.pending)


def _missing(cluster: Cluster, tree: Tree) -> str:
    root = tree.groups.get(tree.root)
    absent = tree.root if root is None else root.parent
    if absent is not None:
        state = "cannot be read" if absent.api in cluster.unreadable else "does not exist"
        return f"1 group is missing: {_kind(absent)} {absent.name} of {absent.api} {state}"
    if any(group.suspended for group in tree.groups.values()):
        if root and root.queue:
            return f"it waits in Kueue's queue {root.queue}"
        return "the job is suspended"
    if tree.losing:
        return "some of its members are being evicted"
    requeueing = cluster.controllers.requeueing
    if requeueing and (job := job_of(cluster, tree)) and job.ref.uid in requeueing:
        return "the job is being requeued"
    if not tree.satisfied(tree.root, _existing):
        causes = _shortfall(tree, tree.root), quota_in_the_way(cluster, tree)
        return "; ".join(filter(None, causes))
    if _can_place(tree, tree.root):
        return ""
    return next((_shortfall(tree, key) for key in tree.groups if _stalls(tree, key)), "")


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


def _shortfall(tree: Tree, key: GroupKey) -> str:
    minimum = tree.groups[key].minimum
    if not key.composite:
        leaf = tree.leaves[key]
        missing = minimum - _existing(leaf)
        gates = f"; {len(leaf.gated)} more with scheduling gates" if leaf.gated else ""
        verb = "is" if missing == 1 else "are"
        return (
            f"{counted(missing, 'member')} of {key.name} {verb} missing: "
            f"{_existing(leaf)} of {minimum} exist{gates}"
        )
    short = [child for child in tree.children[key] if not tree.satisfied(child, _existing)]
    complete = len(tree.children[key]) - len(short)
    summary = f"{complete} of {minimum} child groups of {key.name} are complete"
    if short:
        return f"{summary}; {_shortfall(tree, short[0])}"
    return f"{summary}; {counted(minimum - complete, 'group')} missing"
