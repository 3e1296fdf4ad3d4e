"""An API server's part, for a cluster that exists only in memory."""

from dataclasses import replace

from extender.cluster.state import Change, Cluster
from extender.objects.names import MOVED_ANNOTATION
from extender.scheduling.writes import Annotate, Bind, Delete, Lend, Result, Suspend, Write


def apply_write(
    cluster: Cluster, write: Write, now: float, grace: float = 0.0
) -> tuple[Result, list[Change]]:
    """Only binds, loans, moves and deletions change anything. A pod starts as it is bound."""
    if isinstance(write, Suspend):
        return Result(403, "no controller runs here"), []
    moved = isinstance(write, Annotate) and MOVED_ANNOTATION in write.annotations
    if not (isinstance(write, Bind | Delete | Lend) or (moved and isinstance(write, Annotate))):
        return Result(), []
    pod = cluster.pods.get(write.pod.uid)
    if pod is None:
        return Result(410, "the pod does not exist"), []
    name = pod.namespace, pod.name
    if isinstance(write, Annotate):
        return Result(), cluster.put_pod(
            name, replace(pod, wishes=pod.wishes._replace(moved_at=now))
        )
    if isinstance(write, Lend):
        return Result(), cluster.put_pod(name, replace(pod, loan=write.loan))
    if isinstance(write, Bind):
        return Result(), cluster.put_pod(name, replace(pod, node=write.node, started=now))
    return Result(), cluster.put_pod(name, replace(pod, deadline=now + grace) if grace else None)
