"""`gangsat top`: GPUs running, waiting and held, as JSON and as a table."""

from collections.abc import Callable, Iterator
from dataclasses import asdict

from extender.cluster.state import Cluster
from extender.objects.kind import Json
from extender.objects.pod import Pod
from extender.objects.selectors import Selector
from extender.scheduling.view import View
from extender.scheduling.viewing.measure import counts_as_gpu
from extender.scheduling.viewing.usage import STATES, Usage, Use
from extender.views.text import natural, table
from solver.amounts import counted

NONE = "<none>"


def top_document(cluster: Cluster, view: View, by: str, pool: Selector, rack_key: str) -> Json:
    def rack_of(node: str) -> str:
        known = cluster.nodes.by_name.get(node)
        return known.labels.get(rack_key, NONE) if known else NONE

    teams = {name: team.name for team in view.teams for name in team.namespaces}
    keys: dict[str, Callable[[Pod, str], str]] = {
        "team": lambda pod, node: teams.get(pod.namespace, NONE),
        "namespace": lambda pod, node: pod.namespace,
        "rack": lambda pod, node: rack_of(node),
    }
    usage, topology = Usage(cluster, view, pool), cluster.nodes.topology(rack_key)
    uses, total = usage.by(keys[by]), usage.totals()
    racks = {
        name: usage.totals(topology.domain == number)
        for number, name in enumerate((NONE, *topology.names), -1)
    }
    more: dict[str, Json] = {}
    if by == "rack":
        more = {
            name: {"capacity": rack.capacity, "free": rack.free, "unavailable": rack.unavailable}
            | {"freeNodes": rack.free_nodes}
            for name, rack in racks.items()
            if rack.capacity
        }
    elif by == "team":
        for team in view.teams:
            gpus = sum(amount for name, amount in team.guaranteed.items() if counts_as_gpu(name))
            more[team.name] = {"guaranteed": gpus}
    names = sorted(uses.keys() | more.keys(), key=lambda name: (name == NONE, natural(name)))
    rows = [{"name": name, **asdict(uses.get(name, Use())), **more.get(name, {})} for name in names]
    in_rack = max((racks[name].largest_gang for name in topology.names), default=0)
    return {
        "by": by,
        "rows": rows if by == "rack" else sorted(rows, key=lambda row: -row["running"]),
        "total": {name: getattr(total, name) for name in STATES},
        "freeNodes": total.free_nodes,
        "largestGang": total.largest_gang,
        "largestGangInRack": in_rack if rack_key else None,
        "rackLabel": rack_key or None,
    }


def top_lines(document: Json) -> Iterator[str]:
    total, columns = document["total"], ["running", "waiting", "held"]
    columns += {"team": ["guaranteed"], "rack": ["free", "freeNodes"]}.get(document["by"], [])
    if document["by"] == "rack" and total["unavailable"]:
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
    rack = document["largestGangInRack"]
    yield (
        f"Whole free nodes: {document['freeNodes']}. The largest gang of whole nodes that could "
        f"start now has {counted(document['largestGang'], 'GPU')}"
        + ("." if rack is None else f", or {rack} within one {document['rackLabel']}.")
    )
