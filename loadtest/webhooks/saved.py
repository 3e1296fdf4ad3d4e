"""The saved cluster that the server is given, and that the users know."""

from extender.objects.kind import Json
from extender.sandbox.builders import pod_group, priority_classes
from loadtest import objects

GANG = 8
VICTIMS_PER_NODE = 2


def cluster(nodes: int) -> list[Json]:
    """An empty `main` pool with a gang for each node, and a `full` pool to preempt in."""
    full = range(nodes, 2 * nodes)
    groups = [pod_group(f"gang-{i}", GANG) for i in range(nodes)]
    for group in groups:
        group["metadata"]["namespace"] = "default"
    victims = [
        objects.pod(f"low-{i}-{j}", 4, node=objects.node_name(i), priority="low")
        for i in full
        for j in range(VICTIMS_PER_NODE)
    ]
    return [
        *priority_classes(),
        *(objects.node(i) for i in range(nodes)),
        *(objects.node(i, "full") for i in full),
        *groups,
        *(objects.admitted(pod) | {"status": objects.running_status()} for pod in victims),
    ]
