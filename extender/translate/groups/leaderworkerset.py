"""A LeaderWorkerSet: each replica, a leader with its workers, is a gang of its own."""

import re
from dataclasses import replace

from extender.objects.group import GroupKey, PodGroup
from extender.objects.kind import Json
from extender.objects.names import MIN_COUNT_ANNOTATION
from extender.objects.pod import Owner
from extender.translate.groups.common import MAX_GROUPS, Source, label_key
from extender.translate.groups.jobs import expected, opted_in

API = "leaderworkerset.x-k8s.io"
NAME_LABEL = "leaderworkerset.sigs.k8s.io/name"
INDEX_LABEL = "leaderworkerset.sigs.k8s.io/group-index"
WORKER_LABEL = "leaderworkerset.sigs.k8s.io/worker-index"
_EXCLUSIVE = "leaderworkerset.sigs.k8s.io/exclusive-topology"
_SUBGROUP_EXCLUSIVE = "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology"


def owner(namespace: str, name: str, index: str) -> Owner:
    """A replica's group is named like its leader pod."""
    return Owner("LeaderWorkerSet", name, GroupKey(API, namespace, f"{name}-{index}"))


def read_groups(raw: Json) -> tuple[PodGroup, ...]:
    source = Source(raw)
    if not opted_in(source):
        return ()
    if source.annotations.has(MIN_COUNT_ANNOTATION):
        source.notes.append(f"{MIN_COUNT_ANNOTATION} is not honoured: a replica starts whole")
    template = source.spec.child("leaderWorkerTemplate")
    size = template.integer("size", 1, 1)
    exclusive = label_key(source.annotations, _EXCLUSIVE)
    gang = replace(source.foreign(source.key(), size), topology=exclusive)

    # Under an exclusive topology, too, the workers are only created once the leader has a node.
    policy = source.spec.choice("startupPolicy", ("LeaderCreated", "LeaderReady"))
    if size > 1 and (policy == "LeaderReady" or exclusive):
        workers = expected(source, template.child("workerTemplate"), size)
        gang = replace(gang, minimum=1, expected=workers)
        if source.annotations.has(_SUBGROUP_EXCLUSIVE):
            source.notes.append(
                f"{_SUBGROUP_EXCLUSIVE} is not honoured in the room held for workers that do not "
                "exist yet"
            )
    gang = source.root(gang, whole=True)

    count = _most_replicas(source)
    if count > MAX_GROUPS:
        source.notes.append(f"spec.replicas: only the first {MAX_GROUPS} replicas are gangs")
    return source.finish(
        replace(gang, key=owner(source.namespace, source.name, str(index)).group)
        for index in range(min(count, MAX_GROUPS))
    )


def _most_replicas(source: Source) -> int:
    """With the extra ones that a rolling update may add."""
    replicas = source.spec.integer("replicas", 1, 0)
    update = source.spec.child("rolloutStrategy").child("rollingUpdateConfiguration")
    found = re.fullmatch(r"([0-9]{1,10})(%?)", str(update.raw.get("maxSurge") or 0))
    if not found:
        update.wrong("maxSurge", "a count or a percentage")
        return replicas
    surge = -(-int(found[1]) * replicas // 100) if found[2] else int(found[1])
    return replicas + min(surge, replicas)
