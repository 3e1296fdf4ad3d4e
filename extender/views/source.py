"""Where `status` and `explain` look: saved files, or the live cluster."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from extender.cluster.intake import cluster_of
from extender.cluster.state import Cluster
from extender.files import load_documents
from extender.files.documents import read_documents
from extender.objects.kind import Json, Kind
from extender.translate import kinds
from extender.views.live import Live
from extender.views.snapshot import taken_at

TREE_KINDS = tuple(
    kind
    for kind in kinds.KINDS
    if kind in kinds.MAKERS or kind.name in ("Pod", "PodGroup", "CompositePodGroup")
)
# These give a suspended job's priority, the lost nodes, the teams' order and why pods are missing.
# A tenant may not be allowed to list them.
TREE_KINDS += tuple(
    replace(kind, extra=True)
    for kind in (kinds.PRIORITY_CLASS, kinds.NODE, kinds.NAMESPACE, kinds.TEAM, kinds.QUOTA)
)


class Look(NamedTuple):
    objects: list[Json]
    cluster: Cluster
    now: float  # for a snapshot, when it was taken
    every_pod: bool
    dated: bool = True  # False for files that do not say when they were saved


class Source:
    """Raises `BadInput`."""

    def __init__(
        self,
        files: Sequence[str] | None,
        kubeconfig: str | None,
        context: str | None,
        step: Callable[[str], None],
    ) -> None:
        self._step = step
        self._from: Look | Live
        if files:
            documents = list(read_documents(files))
            taken, self.namespace = taken_at(documents), "default"
            objects = load_documents(documents, now=taken or 0.0)
            self._from = Look(objects, cluster_of(objects), taken or time.time(), True, bool(taken))
        else:
            self._from = Live(kubeconfig, context)
            self.namespace = self._from.namespace

    def trees(self, namespace: str | None) -> Look:
        """At least the pods and groups of a namespace, which is all that a tenant may read."""
        return self._look(TREE_KINDS, namespace)

    def everything(self) -> Look:
        return self._look(kinds.KINDS, None)

    def _look(self, wanted: Sequence[Kind], namespace: str | None) -> Look:
        if isinstance(self._from, Look):
            return self._from
        self._step(f"reading {self._from.server}")
        objects = self._from.objects(wanted, namespace) + self._from.published(namespace)
        return Look(objects, cluster_of(objects), time.time(), namespace is None)
