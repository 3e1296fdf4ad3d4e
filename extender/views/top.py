"""`gangsat top`: GPUs running, waiting and held, as JSON and as a table."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict

from extender.cluster.state import Cluster
from extender.objects.kind import Json
from extender.objects.pod import Pod
from extender.objects.resources import counts_as_gpu, untyped
from extender.objects.selectors import Selector
from extender.planning.decision import stamp
from extender.scheduling.view import View
from extender.scheduling.viewing.usage import STATES, RoomUse, Usage, UseTotals, windows_of
from extender.teams.use import TeamUse
from extender.views.text import natural, table
from solver.amounts import counted
from solver.causes import listing
from solver.problem import Topology

NONE = "<none>"
_OF_NODES = ("rack", "node-type")


def top_document(cluster: Cluster, view: View, by: str, pool: Selector, rack_key: str) -> Json:
    def rack_of(node: str) -> str:
        known = cluster.nodes.by_name.get(node)
        return known.labels.get(rack_key, NONE) if known else NONE

    teams = {name: team.name for team in view.teams for name in team.namespaces}
    keys: dict[str, Callable[[Pod, str], str]] = {
        "team": lambda pod, node: teams.get(pod.namespace, NONE),
        "namespace": lambda pod, node: pod.namespace,
        "rack": lambda pod, node: rack_of(node),
        "user": lambda pod, node: cluster.wishes_of(pod).user or NONE,
        "node-type": lambda pod, node: cluster.nodes.type_of(node) or NONE,
    }
    usage, topology = Usage(cluster, view, pool), cluster.nodes.topology(rack_key)
    uses, total = usage.by(keys[by]), usage.totals()

    def by_domain(domains: Topology) -> dict[str, UseTotals]:
        names = enumerate((NONE, *domains.names), -1)
        return {name: usage.totals(domains.domain == number) for number, name in names}

    racks, more = by_domain(topology), dict[str, Json]()
    if by in _OF_NODES:
        more = {
            name: {"capacity": each.capacity, "free": each.free, "unavailable": each.unavailable}
            | {"freeNodes": each.free_nodes}
            for name, each in (racks if by == "rack" else by_domain(cluster.nodes.types())).items()
            if each.capacity
        }
    elif by == "team":
        more = {team.name: _guarantees(team) for team in view.teams}
    names = sorted(uses.keys() | more.keys(), key=lambda name: (name == NONE, natural(name)))
    rows = [
        {"name": name, **asdict(uses.get(name, RoomUse())), **more.get(name, {})} for name in names
    ]
    in_rack = max((racks[name].largest_gang for name in topology.names), default=0)
    return {
        "by": by,
        "rows": rows if by in _OF_NODES else sorted(rows, key=lambda row: -row["running"]),
        "total": {name: getattr(total, name) for name in STATES},
        "freeNodes": total.free_nodes,
        "largestGang": total.largest_gang,
        "largestGangInRack": in_rack if rack_key else None,
        "rackLabel": rack_key or None,
        "maintenance": [
            {"at": stamp(at), "nodes": nodes, "gpus": gpus}
            for at, nodes, gpus in windows_of(cluster, usage.measure)
        ],
    }


def _guarantees(team: TeamUse) -> Json:
    """In GPUs. Without one for the whole cluster, its guarantee is the sum of its types'."""

    def gpus(amounts: Mapping[str, int], node_type: str) -> int:
        names = ((*untyped(name), amount) for name, amount in amounts.items())
        return sum(n for name, kind, n in names if kind == node_type and counts_as_gpu(name))

    types = {
        kind: {"used": gpus(team.used, kind), "guaranteed": gpus(team.guaranteed, kind)}
        for kind in sorted({untyped(name)[1] for name in team.used} - {""})
    }
    whole = gpus(team.guaranteed, "") or sum(each["guaranteed"] for each in types.values())
    return {"guaranteed": whole, "nodeTypes": types}


def top_lines(document: Json) -> Iterator[str]:
    total, columns = document["total"], ["running", "waiting", "held"]
    columns += ["guaranteed"] if document["by"] == "team" else []
    columns += ["free", "freeNodes"] if document["by"] in _OF_NODES else []
    if document["by"] in _OF_NODES and total["unavailable"]:
        columns.append("unavailable")
    header = (
        document["by"].upper(),
        *(name.replace("Nodes", " nodes").upper() for name in columns),
    )
    if document["rows"]:
        rows = (
            (row["name"], *(row.get(name, "-") for name in columns)) for row in document["rows"]
        )
        yield from table(header, rows)
        yield ""
    if by_type := [
        (row["name"], kind, each["used"], each["guaranteed"])
        for row in document["rows"]
        for kind, each in row.get("nodeTypes", {}).items()
    ]:
        yield from table(("TEAM", "NODE TYPE", "USED", "GUARANTEED"), by_type)
        yield ""
    yield (
        f"Of {counted(total['capacity'], 'GPU')}, {total['running']} are in use, {total['held']} "
        f"held, {total['free']} free and {total['unavailable']} unavailable. "
        f"Pods wait for {total['waiting']}."
    )
    if total["draining"] or total["promised"]:
        yield (
            f"Of those in use, {total['draining']} are draining, and {total['promised']} will be "
            "held when they come free."
        )
    if total["missing"]:
        yield f"Pods are bound to {counted(total['missing'], 'GPU')} that no node offers any more."
    for each in document["maintenance"]:
        size = f"{counted(len(each['nodes']), 'node')} with {counted(each['gpus'], 'GPU')}"
        yield f"Maintenance from {each['at']} on {size}: {listing(each['nodes'])}."
    if not document["freeNodes"]:
        yield "Whole free nodes: 0."
        return
    rack = document["largestGangInRack"]
    yield (
        f"Whole free nodes: {document['freeNodes']}. The largest gang of whole nodes that could "
        f"start now has {counted(document['largestGang'], 'GPU')}"
        + ("." if rack is None else f", or {rack} within one {document['rackLabel']}.")
    )
