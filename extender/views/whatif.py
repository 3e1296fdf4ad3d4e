"""Manifests laid over a cluster, as if they had been submitted."""

from collections.abc import Callable, Sequence

from extender.cluster.intake import take_in
from extender.cluster.state import Cluster
from extender.files import load_documents
from extender.files.documents import Document
from extender.files.identity import identity
from extender.objects.group import GroupKey, PodGroup
from extender.objects.kind import Json
from extender.objects.pod import Pod
from extender.translate import kinds
from extender.translate.fields import Fields
from solver.amounts import counted


def in_namespace(documents: Sequence[Document], namespace: str) -> None:
    """Gives this namespace to the objects that name none, as kubectl does."""
    for document in documents:
        kind, meta = kinds.kind_of(document.raw), document.raw.get("metadata")
        if kind and kind.namespaced and isinstance(meta, dict) and not meta.get("namespace"):
            meta["namespace"] = namespace


def started_already(cluster: Cluster, raw: Json) -> str:
    """Why applying this job or pod would start nothing; empty if it would."""
    kind, meta = kinds.kind_of(raw), Fields(raw).child("metadata")
    name = meta.text("namespace"), meta.text("name")
    pods, ended = list[Pod](), False
    if kind is kinds.POD and (pod := cluster.pod_named(*name)):
        pods, ended = [pod], pod.finished
    elif kind in kinds.WORKINGS and cluster.has_seen(kind, name):
        for job in cluster.controllers.jobs.values():
            if (job.ref.kind, job.ref.namespace, job.ref.name) == (kind.name, *name):
                pods = [cluster.pods[uid] for uid in cluster.controllers.pods_of(job.ref.uid)]
                ended = bool(job.ended)
    running = sum(pod.uid in cluster.running.rows and not pod.terminating for pod in pods)
    if not (ended or running):
        return ""
    state = "has already ended" if ended else f"already runs, with {counted(running, 'pod')}"
    advice = "applying it again starts no second one. To try that, give it another name"
    return f"{raw['kind']} {'/'.join(name)} {state}, and {advice}"


def overlay(
    cluster: Cluster,
    existing: Sequence[Json],
    documents: Sequence[Document],
    now: float,
    note: Callable[[str], None],
) -> set[GroupKey]:
    """Puts the manifests into the cluster, and returns the roots of the trees that they add to.

    `existing` has the cluster's objects, but may lack its nodes and other namespaces. An object
    replaces one of its name. A group that does so keeps its place in the queue.
    """
    stored = {identity(kind, raw): raw for raw in existing if (kind := kinds.kind_of(raw))}
    replaced: list[str] = []
    groups: list[GroupKey] = []
    pods: list[Pod] = []
    for raw in load_documents(documents, existing, now, note):
        kind = kinds.kind_of(raw)
        assert kind is not None
        key = identity(kind, raw)
        if key in stored:
            replaced.append(f"{kind.name} {key.name}")
            if kind is kinds.JOB:
                note(f"Job {key.name} exists. To change its pod template, delete it first")
            if kind is not kinds.POD:
                raw["metadata"]["creationTimestamp"] = stored[key]["metadata"]["creationTimestamp"]
        take_in(cluster, kind, raw)
        for record in kinds.read(kind, raw):
            if isinstance(record, PodGroup):
                groups.append(record.key)
            elif isinstance(record, Pod):
                pods.append(record)
    if replaced:
        note(f"the files replace {counted(len(replaced), 'object')}, such as {replaced[0]}")
    groups += filter(None, map(cluster.forest.group_of, pods))
    return {cluster.forest.root_of(key) for key in groups}
