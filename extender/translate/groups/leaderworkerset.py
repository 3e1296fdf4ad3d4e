"""A LeaderWorkerSet: each replica, a leader with its workers, is a gang named like its leader."""

import re
from dataclasses import replace

from extender.objects.group import Expected, GroupKey, PodGroup
from extender.objects.kind import Json
from extender.objects.names import LWS_NAME, MIN_COUNT_ANNOTATION
from extender.translate.groups.common import MAX_GROUPS, Definition, label_key
from extender.translate.groups.jobs import opted_in
from extender.translate.templates import read_template

_EXCLUSIVE = "leaderworkerset.sigs.k8s.io/exclusive-topology"
_SUBGROUP_EXCLUSIVE = "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology"


def read_groups(raw: Json) -> tuple[PodGroup, ...]:
    source = Definition(raw)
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
        workers = read_template(template.child("workerTemplate"), raw, {LWS_NAME: source.name})
        gang = replace(gang, minimum=1, expected=Expected(size, workers))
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
        replace(gang, key=GroupKey(source.api, source.namespace, f"{source.name}-{index}"))
        for index in range(min(count, MAX_GROUPS))
    )


def _most_replicas(source: Definition) -> int:
    """With the extra ones that a rolling update may add."""
    replicas = source.spec.integer("replicas", 1, 0)
    update = source.spec.child("rolloutStrategy").child("rollingUpdateConfiguration")
    found = re.fullmatch(r"([0-9]{1,10})(%?)", str(update.raw.get("maxSurge") or 0))
    if not found:
        update.wrong("maxSurge", "a count or a percentage")
        return replicas
    surge = -(-int(found[1]) * replicas // 100) if found[2] else int(found[1])
    return replicas + min(surge, replicas)
