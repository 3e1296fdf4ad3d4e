"""The View and the nodes at one instant, gathered by job and by node."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.job_state import Disruption
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.scheduling.view import Queued, View
from extender.scheduling.viewing.ordinary import ordinary_key, owner_of
from extender.scheduling.viewing.recorded import recorded_view
from extender.views.racks import HOSTNAME, PodRole, block_key, rack_key, taken
from extender.views.text import natural

_CONDITIONS = {
    "node.kubernetes.io/unreachable": "Unreachable",
    "node.kubernetes.io/not-ready": "Unreachable",
    "node.kubernetes.io/unschedulable": "Cordoned",
}


class Occupant(NamedTuple):
    """A pod on a node, or the room that is held for one."""

    pod: Pod
    node: str
    job: str
    role: PodRole
    amount: int


@dataclass(slots=True)
class JobUse:
    """A tree, or the ordinary pods of one owner."""

    name: str  # NAMESPACE/NAME
    team: str
    namespace: str
    occupants: list[Occupant] = field(default_factory=list)
    running: int = 0  # of the resource
    asks: int = 0  # for its pods that are not bound
    queued: Queued | None = None


class Overview:
    def __init__(self, cluster: Cluster, now: float, resource: str, levels: Sequence[str]) -> None:
        self.now = now
        self.view: View = recorded_view(cluster, now)
        self.nodes = dict(cluster.nodes.by_name)
        self.resource, self.resources = resource, resources_of(cluster)
        self.capacity = {
            name: dict(node.allocatable).get(self.resource, 0) for name, node in self.nodes.items()
        }
        self.keys, self.blocks = _layout(cluster, levels)
        self.history = sorted(cluster.table(Disruption).values(), key=lambda each: -each.at)
        self.teams = self.view.teams
        self._parents = {team.name: team.parent for team in self.teams}
        self._team_of = {each: team.name for team in self.teams for each in team.namespaces}
        self.jobs: dict[str, JobUse] = {}
        self.on_node: dict[str, list[Occupant]] = defaultdict(list)
        self._gather(cluster)
        self.totals = self._totals()

    def owners_of(self, namespace: str) -> list[str]:
        """Its team and that team's ancestors. With no Team at all, a namespace stands for one."""
        return self.lineage(self._team_of.get(namespace, "")) if self.teams else [namespace]

    def lineage(self, team: str) -> list[str]:
        return [team, *self.lineage(self._parents[team])] if team else []

    def _gather(self, cluster: Cluster) -> None:
        def job_at(root: GroupKey) -> JobUse:
            if (name := str(root)) not in self.jobs:
                team = next(iter(self.owners_of(root.namespace)), "")
                self.jobs[name] = JobUse(name, team, root.namespace)
            return self.jobs[name]

        def add(job: JobUse, pod: Pod, node: str, role: PodRole) -> None:
            occupant = Occupant(pod, node, job.name, role, taken(pod, self.resource))
            job.occupants.append(occupant)
            job.running += occupant.amount if role is PodRole.RUNNING else 0
            self.on_node[node].append(occupant)

        victims = {victim.pod.uid for held in self.view.holds for victim in held.victims}
        for pod in filter(None, cluster.running.pods):
            role = PodRole.LEAVING if pod.terminating else PodRole.RUNNING
            job = job_at(_job_of(cluster, pod))
            add(job, pod, pod.node, PodRole.VICTIM if pod.uid in victims else role)
        for held in self.view.holds:
            for pod, node in held.placements:
                add(job_at(held.root), pod, node, PodRole.HELD)
        for queued in self.view.queue:
            job = job_at(queued.tree.root)
            job.queued = queued
            job.asks += sum(taken(pod, self.resource) for pod in queued.tree.unbound())

    def _totals(self) -> Counter[str]:
        """Parts of the whole. Room that is held but not yet empty counts as draining."""
        unbound = {pod.uid: pod for queued in self.view.queue for pod in queued.tree.unbound()}
        totals = Counter[str](waiting=sum(taken(pod, self.resource) for pod in unbound.values()))
        for name, capacity in self.capacity.items():
            running = draining = held = 0
            for each in self.on_node.get(name, ()):
                if each.role is PodRole.RUNNING:
                    running += each.amount
                elif each.role is PodRole.HELD:
                    held += each.amount
                else:
                    draining += each.amount
            kept = max(0, min(held, capacity - running) - draining)
            rest, closed = max(0, capacity - running - draining - kept), condition(self.nodes[name])
            totals["capacity"] += capacity
            totals["running"] += running
            totals["draining"] += draining
            totals["held"] += held
            totals["held and empty"] += kept
            totals["unavailable" if closed else "free"] += rest
            totals["closed nodes"] += bool(closed)
            totals["free nodes"] += not closed and 0 < rest == capacity
        return totals


def _job_of(cluster: Cluster, pod: Pod) -> GroupKey:
    group = cluster.forest.group_of(pod)
    return cluster.forest.root_of(group) if group else ordinary_key(owner_of(cluster, pod))


def condition(node: Node) -> str:
    """Why nothing new starts on it; empty if it is in service."""
    keys = {taint.key for taint in node.taints}
    found = next((word for key, word in _CONDITIONS.items() if key in keys), "")
    return found or ("Leaving" if node.leaving else "Invalid" if node.error else "")


def resources_of(cluster: Cluster) -> list[str]:
    """Those that the map can show: GPUs first, then other devices."""
    kinds = {node.allocatable for node in cluster.nodes.by_name.values()}
    offered = {name for amounts in kinds for name, size in amounts if size and "/" in name}
    return [*sorted(offered, key=lambda name: (not name.endswith("gpu"), name)), "cpu", "memory"]


_order = lru_cache(16384)(natural)


def _layout(
    cluster: Cluster, levels: Sequence[str]
) -> tuple[tuple[str, str], Mapping[str, Mapping[str, list[str]]]]:
    """The labels of blocks and racks, and the nodes by their values. An empty value comes last."""
    nodes = cluster.nodes.by_name.values()
    stated = [key for key in levels if key != HOSTNAME and any(key in n.labels for n in nodes)]
    rack = stated[0] if stated else rack_key(cluster, ())
    keys = stated[1] if len(stated) > 1 else block_key(cluster, rack), rack
    places = defaultdict(list)
    for name, node in cluster.nodes.by_name.items():
        places[node.labels.get(keys[0], ""), node.labels.get(rack, "")].append(name)
    blocks: dict[str, dict[str, list[str]]] = {}
    for place in sorted(places, key=lambda place: [(not each, natural(each)) for each in place]):
        blocks.setdefault(place[0], {})[place[1]] = sorted(places[place], key=_order)
    return keys, blocks
