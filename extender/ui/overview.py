"""The View and the nodes at one instant, gathered by job and by node."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey
from extender.objects.job_state import Disruption
from extender.objects.pod import Pod
from extender.objects.selectors import Selector
from extender.scheduling.reasons import Status
from extender.scheduling.view import Queued, View
from extender.scheduling.viewing.measure import RoomMeasure, resources_of
from extender.scheduling.viewing.node_states import lost_nodes
from extender.scheduling.viewing.ordinary import ordinary_key, owner_of
from extender.scheduling.viewing.recorded import recorded_view
from extender.scheduling.viewing.usage import Usage, windows_of
from extender.views.racks import HOSTNAME, PodRole, block_key, rack_key
from extender.views.text import natural


class Occupant(NamedTuple):
    """A pod on a node, or the room that is held for one."""

    pod: Pod
    node: str
    job: str
    role: PodRole
    amount: int  # its part of the node, which no other occupant has
    beyond: int = 0  # the rest of its request: still in use by others, or gone


@dataclass(slots=True)
class JobUse:
    """A tree, or the ordinary pods of one owner."""

    name: str  # NAMESPACE/NAME
    root: GroupKey
    team: str
    occupants: list[Occupant] = field(default_factory=list)
    running: int = 0  # of the resource
    asks: int = 0  # for its pods that are not bound
    queued: Queued | None = None


class Overview:
    """The chosen resource is `resource` if the cluster has it, and else its first."""

    def __init__(
        self, cluster: Cluster, now: float, resource: str, levels: Sequence[str], pool: Selector
    ) -> None:
        self.now, self.pool = now, pool
        self.view: View = recorded_view(cluster, now)
        self.nodes, self.lost = dict(cluster.nodes.by_name), lost_nodes(cluster)
        self.resources = resources_of(cluster)
        self.resource = resource if resource in self.resources else self.resources[0]
        self.measure = RoomMeasure(cluster, self.resource.__eq__)
        usage, names = Usage(cluster, self.view, pool, self.measure), cluster.nodes.names()
        self.capacity = dict(zip(names, usage.capacity.tolist(), strict=True))
        self.states = dict(zip(names, usage.states, strict=True))
        self.windows = windows_of(cluster, self.measure)
        self.totals, self.namespaces = usage.totals(), usage.by(lambda pod, _: pod.namespace)
        self.closed_nodes = int((usage.ours & ~usage.ready & (usage.capacity > 0)).sum())
        self.keys, self.blocks = cluster.nodes.cached(
            ("layout", *levels), lambda: _layout(cluster, levels)
        )
        self.history = sorted(cluster.table(Disruption).values(), key=lambda each: -each.at)
        self.superseded = _superseded(cluster, self.history)
        self.teams = self.view.teams
        self._parents = {team.name: team.parent for team in self.teams}
        self._team_of = {each: team.name for team in self.teams for each in team.namespaces}
        self._groups = {(key.namespace, key.name) for key in cluster.forest.groups}
        self.jobs: dict[str, JobUse] = {}
        self.by_root: dict[GroupKey, JobUse] = {}
        self.on_node: dict[str, list[Occupant]] = defaultdict(list)
        self._gather(cluster, usage)

    def owners_of(self, namespace: str) -> list[str]:
        """Its team and that team's ancestors. With no Team at all, a namespace stands for one."""
        return self.lineage(self._team_of.get(namespace, "")) if self.teams else [namespace]

    def lineage(self, team: str) -> list[str]:
        return [team, *self.lineage(self._parents[team])] if team else []

    def state_of(self, job: JobUse) -> str:
        if job.queued:
            return job.queued.report.status
        if self.lost and any(each.node in self.lost for each in job.occupants):
            return Status.NODE_LOST
        roles = {each.role for each in job.occupants}
        return (
            "Running" if PodRole.RUNNING in roles else "Held" if PodRole.HELD in roles else "Ending"
        )

    def _job_at(self, root: GroupKey) -> JobUse:
        """A pod, or a group of another API, that has a group's name is told apart from it."""
        if (job := self.by_root.get(root)) is None:
            name = str(root)
            if name in self.jobs or (not root.api and (root.namespace, root.name) in self._groups):
                name = f"{root.namespace}/{root.api or 'pod'}/{root.name}"
            team = self._team_of.get(root.namespace, "") if self.teams else root.namespace
            job = self.by_root[root] = self.jobs[name] = JobUse(name, root, team)
        return job

    def _gather(self, cluster: Cluster, usage: Usage) -> None:
        known: dict[Hashable, JobUse] = {}  # of pods that are sure to have the same job
        for pod, size, missing in usage.bound():
            group = cluster.forest.group_of(pod)
            alike = group or (pod.namespace, pod.controller, pod.controller_name, pod.made_by)
            if (job := known.get(alike)) is None:
                root = (
                    cluster.forest.root_of(group) if group else ordinary_key(owner_of(cluster, pod))
                )
                job = self._job_at(root)
                if group or (pod.controller_name and pod.controller != "Node"):
                    known[alike] = job
            if pod.uid in usage.victims:
                role = PodRole.VICTIM
            elif pod.terminating:
                role = PodRole.LEAVING
            else:
                role = PodRole.RUNNING
                job.running += size
            job.occupants.append(occupant := Occupant(pod, pod.node, job.name, role, size, missing))
            self.on_node[pod.node].append(occupant)
        for root, pod, node, held, promised in usage.kept:
            job = self._job_at(root)
            occupant = Occupant(pod, node, job.name, PodRole.HELD, held, promised)
            job.occupants.append(occupant)
            self.on_node[node].append(occupant)
        asks = {pod.uid: size for pod, size in usage.waiting()}
        for queued in self.view.queue:
            job = self._job_at(queued.tree.root)
            job.queued = queued
            job.asks = sum(
                self.measure.size(pod, set()) if pod.placeholder else asks[pod.uid]
                for pod in queued.tree.unbound()
            )


def _superseded(cluster: Cluster, history: Sequence[Disruption]) -> set[str]:
    """The UIDs in the history whose name now belongs to another job."""
    refs = [group.ref for group in cluster.forest.groups.values()] if history else []
    refs += [job.ref for job in cluster.controllers.jobs.values()] if history else []
    names, uids = {f"{ref.namespace}/{ref.name}" for ref in refs}, {ref.uid for ref in refs}
    return {each.about for each in history if each.subject in names} - uids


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
