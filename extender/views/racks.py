"""What is drawn of racks and nodes: who has each node's room and, for a plan, before and after."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from extender.cluster.running import State
from extender.cluster.state import Cluster
from extender.objects.pod import Pod
from extender.objects.resources import is_accelerator
from extender.scheduling.viewing.measure import RoomMeasure, resources_of
from extender.simulation.planner import Planned
from extender.teams.charges import Tariff
from extender.views.names import labels_of
from extender.views.removal import Removal
from extender.views.text import amount, natural

SMALL = 48  # with more nodes than this, a cluster or a rack shows only what the plans touch
LABEL = 14  # characters of a node's name

HOSTNAME = "kubernetes.io/hostname"
_ZONE = "topology.kubernetes.io/zone"


class PodRole(StrEnum):
    RUNNING = "running"
    LEAVING = "leaving"  # terminating, or the victim of a plan that is not shown
    VICTIM = "victim"
    DISPLACED = "displaced"  # by a what-if's drain; its controller makes another
    LOST = "lost"  # to a what-if, for good
    HELD = "held"  # for a plan that is not shown
    PLACED = "placed"


class Share(NamedTuple):
    """A part of a node's bar."""

    name: str
    role: PodRole
    amount: int
    title: str
    job: str = ""  # on the live page, it links there
    style: str = ""  # more classes


@dataclass(slots=True)
class Row:
    node: str
    label: str
    capacity: int
    drained: bool = False
    before: list[Share] = field(default_factory=list)
    after: list[Share] = field(default_factory=list)


class Rack(NamedTuple):
    name: str  # empty for the nodes without the label
    rows: list[Row]
    size: int


class Picture(NamedTuple):
    resource: str
    key: str  # the node label that names a rack; empty if there is none
    racks: list[Rack]
    all_racks: int
    all_nodes: int


def picture_of(
    cluster: Cluster, results: Sequence[Planned], small: int = SMALL, gone: Removal | None = None
) -> Picture:
    """`cluster` is as `plan_all` left it, after `gone` had taken some pods out."""
    gone = gone or Removal(cluster)
    removed = [(pod, PodRole.DISPLACED if back else PodRole.LOST) for pod, back in gone.displaced]
    removed += [(pod, PodRole.LOST) for pod in gone.deleted]
    assignments = [assignment for result in results for assignment in result.decision.assignments]
    victims = {pod.uid: pod for result in results for pod in result.decision.victim_pods}
    touched = {*gone.drained, *(pod.node for pod, _ in removed)}
    touched.update([each.node for each in assignments], [pod.node for pod in victims.values()])
    asking = [pod for result in results for pod in result.tree.pending()]
    resource = _resource(cluster, [*asking, *(pod for pod, _ in removed)])
    key, measure, paid = (
        rack_key(cluster, results),
        RoomMeasure(cluster, resource.__eq__),
        set[Hashable](),
    )

    nodes = cluster.nodes.by_name
    members = defaultdict(list)
    for name in sorted(nodes, key=natural):
        members[nodes[name].labels.get(key, "")].append(name)
    racks, labels = [], labels_of(nodes, LABEL)
    for rack in sorted(members, key=lambda name: (not name, natural(name))):
        names = members[rack]
        if len(nodes) <= small or not touched.isdisjoint(names):
            shown = names if len(names) <= small else [n for n in names if n in touched]
            sizes = (measure.capacity.item(cluster.nodes.numbers[name]) for name in shown)
            room = [
                Row(name, labels[name], size, name in gone.drained)
                for name, size in zip(shown, sizes, strict=True)
            ]
            racks.append(Rack(rack, room, len(names)))
    rows = {row.node: row for rack in racks for row in rack.rows}

    def share(pod: Pod, role: PodRole) -> Share:
        size = measure.size(pod, paid)
        title = f"{pod.key}: {amount(resource, size)} {resource}, priority {pod.priority}"
        return Share(pod.name, role, size, title)

    for pod in cluster.running.pods:
        if pod is None or pod.node not in rows:
            continue
        row = rows[pod.node]
        if pod.uid in victims:
            row.before.append(share(pod, PodRole.VICTIM))
        elif (staying := share(pod, PodRole.RUNNING)).amount:
            if cluster.running.state(pod.uid) is State.LEAVING:
                row.before.append(staying._replace(role=PodRole.LEAVING))
            else:
                row.before.append(staying)
                row.after.append(staying)
    for pod, role in removed:
        if pod.node in rows:
            rows[pod.node].before.append(share(pod, role))
    placed = {assignment.pod.uid for assignment in assignments}
    for hold in cluster.holds:
        for pod, node in hold.pods.values():
            if node in rows:
                rows[node].after.append(
                    share(pod, PodRole.PLACED if pod.uid in placed else PodRole.HELD)
                )
    order = list(PodRole)
    for row in rows.values():
        for shares in (row.before, row.after):
            shares.sort(key=lambda each: (order.index(each.role), natural(each.title)))
    return Picture(resource, key, racks, len(members), len(nodes))


def _resource(cluster: Cluster, pods: Sequence[Pod]) -> str:
    """An accelerator if the pods ask for one; else what they take the largest part of."""
    tariff, asked = Tariff(cluster), Counter[str]()
    for _, amounts in (charge for pod in pods for charge in tariff.charges(cluster, pod)):
        asked.update(dict(amounts))
    names = asked or resources_of(cluster)[:1]
    offered = {name: RoomMeasure(cluster, name.__eq__).capacity.sum(dtype=float) for name in names}
    known = sorted(name for name in names if offered[name])
    return max(known, key=lambda n: (is_accelerator(n), asked[n] / offered[n]), default="pods")


def rack_key(cluster: Cluster, results: Sequence[Planned]) -> str:
    """The trees' tightest topology key; else a label that is named for racks; else the zone."""
    groups = (group for result in results for group in result.tree.groups.values())
    asked = {key for group in groups for key in (group.topology, *group.preferred_topology)}
    values = _label_values(cluster)
    return _tightest(values, asked, _named(values, "rack"), {_ZONE})


def block_key(cluster: Cluster, rack: str) -> str:
    """A label that is named for blocks, or else the zone, if it has fewer values than `rack`."""
    values = _label_values(cluster)
    wider = {key: each for key, each in values.items() if 1 < len(each) < len(values.get(rack, ()))}
    return _tightest(wider, _named(wider, "block"), {_ZONE})


def _label_values(cluster: Cluster) -> dict[str, set[str]]:
    values = defaultdict(set)
    for node in cluster.nodes.by_name.values():
        for key, value in node.labels.items():
            values[key].add(value)
    return dict(values)


def _named(keys: Iterable[str], word: str) -> set[str]:
    return {key for key in keys if word in key.rpartition("/")[2].lower()}


def _tightest(values: Mapping[str, set[str]], *choices: set[str]) -> str:
    for keys in choices:
        if known := sorted(keys & values.keys() - {HOSTNAME}):
            return max(known, key=lambda key: len(values[key]))
    return ""
