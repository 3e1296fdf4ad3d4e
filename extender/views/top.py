"""`gangsat top`: GPUs running, waiting and held, as JSON and as a table."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict

from extender.cluster.state import Cluster
from extender.objects.kind import Json
from extender.objects.pod import Pod
from extender.objects.resources import gpus_in
from extender.objects.selectors import Selector
from extender.scheduling.view import View
from extender.scheduling.viewing.usage import GpuUse, node_gpus, totals, use_by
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
    uses = use_by(cluster, view, keys[by])
    more: dict[str, Json] = {}
    if by == "rack":
        racks: dict[str, Counter[str]] = {}
        for node, (capacity, _, free) in node_gpus(cluster, view, pool).items():
            facts = {"capacity": capacity, "free": free, "freeNodes": int(free == capacity)}
            racks.setdefault(rack_of(node), Counter()).update(facts)
        more = {rack: dict(facts) for rack, facts in racks.items()}
    elif by == "team":
        more = {
            team.name: {"guaranteed": gpus_in(tuple(team.guaranteed.items()))}
            for team in view.teams
        }
    names = sorted(uses.keys() | more.keys(), key=lambda name: (name == NONE, natural(name)))
    rows = [
        {"name": name, **asdict(uses.get(name, GpuUse())), **more.get(name, {})} for name in names
    ]
    total = totals(cluster, view, pool, rack_key)
    return {
        "by": by,
        "rows": rows if by == "rack" else sorted(rows, key=lambda row: -row["running"]),
        "total": {
            name: getattr(total, name)
            for name in ("capacity", "running", "waiting", "held", "free")
        },
        "freeNodes": total.free_nodes,
        "largestGang": total.largest_gang,
        "largestGangInRack": total.largest_in_rack if rack_key else None,
        "rackLabel": rack_key or None,
    }


def top_lines(document: Json) -> Iterator[str]:
    columns = ["running", "waiting", "held"]
    columns += {"team": ["guaranteed"], "rack": ["free", "freeNodes"]}.get(document["by"], [])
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
    total = document["total"]
    yield (
        f"Of {counted(total['capacity'], 'GPU')}, {total['running']} are in use and "
        f"{total['free']} free. Pods wait for {total['waiting']}, and {total['held']} are held."
    )
    rack = document["largestGangInRack"]
    yield (
        f"Whole free nodes: {document['freeNodes']}. The largest gang of whole nodes that could "
        f"start now has {counted(document['largestGang'], 'GPU')}"
        + ("." if rack is None else f", or {rack} within one {document['rackLabel']}.")
    )
