"""A LeaderWorkerSet: each replica, a leader with its workers, is a gang named like its leader."""

import re
from dataclasses import replace
from functools import partial

from extender.objects import names
from extender.objects.group import Expected, GroupKey, PodGroup
from extender.objects.job import Job, PodSet
from extender.objects.kind import Json
from extender.objects.selectors import Requirement, Selector
from extender.translate.fields import Fields
from extender.translate.groups.common import MAX_GROUPS, Definition, label_key
from extender.translate.groups.jobs import (
    Workings,
    hashed,
    job_record,
    opted_in,
    owner_of,
    pod_set,
    true_conditions,
)
from extender.translate.templates import keep_together, made_from

_PREFIX = "leaderworkerset.sigs.k8s.io/"
EXCLUSIVE = f"{_PREFIX}exclusive-topology"
SUBGROUP_EXCLUSIVE = f"{_PREFIX}subgroup-exclusive-topology"
_WORKERS = Selector((Requirement(names.LWS_WORKER, "NotIn", frozenset("0")),))


def read_groups(raw: Json) -> tuple[PodGroup | Job, ...]:
    source = Definition(raw)
    count, gang = _most_replicas(source), opted_in(source)
    leaders, workers = _pod_sets(source, max(1, count))
    size = source.spec.child("leaderWorkerTemplate").integer("size", 1, 1)
    exclusive = label_key(source.annotations, EXCLUSIVE)
    if source.annotations.has(names.MIN_COUNT_ANNOTATION):
        source.notes.append(f"{names.MIN_COUNT_ANNOTATION} is not honoured: a replica starts whole")
    if count > MAX_GROUPS:
        source.notes.append(f"spec.replicas: only the first {MAX_GROUPS} replicas are gangs")
    shape = replace(source.foreign(source.key(), size, called="size"), topology=exclusive)
    shape = source.root(shape, whole=True)
    facts = job_record(source, size=size if workers.late else 0, topology=exclusive)
    outdated = _outdated(source)

    groups: list[PodGroup] = []
    jobs: list[Job] = []
    for index in range(min(count, MAX_GROUPS) if gang or facts else 0):
        name = f"{source.name}-{index}"
        group = replace(shape, key=GroupKey(source.api, source.namespace, name))
        own: tuple[PodSet, ...] = ()
        if workers.late:
            if index >= outdated:
                own = (replace(workers, numbers=workers.numbers[index::count]),)
            group = replace(group, minimum=1, expected=Expected(size, own))
        groups.append(group)
        own = (replace(leaders, numbers=range(index, index + 1), first=1), *own)
        jobs += [replace(job, key=job.key._replace(name=name), pod_sets=own) for job in facts]
    return *source.finish(groups if gang else ()), *jobs


def workings(source: Definition) -> Workings:
    count = source.spec.integer("replicas", 1, 0)
    return Workings(list(_pod_sets(source, count)) if count else [])


def _pod_sets(source: Definition, count: int) -> tuple[PodSet, PodSet]:
    """The leaders and the workers of `count` replicas, which take turns in the numbers."""
    templates = source.spec.child("leaderWorkerTemplate")
    size, worker = templates.integer("size", 1, 1), templates.child("workerTemplate")
    leader = templates.child("leaderTemplate") if templates.has("leaderTemplate") else worker
    exclusive = [label_key(source.annotations, key) for key in (EXCLUSIVE, SUBGROUP_EXCLUSIVE)]
    make = partial(_make_pod, owner_of(source), templates, exclusive, count)
    # Under an exclusive topology, too, the workers are only created once the leader has a node.
    policy = source.spec.choice("startupPolicy", ("LeaderCreated", "LeaderReady"))
    late = policy == "LeaderReady" or bool(exclusive[0])
    workers = pod_set(worker, partial(make, worker, 1), (size - 1) * count, {}, late)
    leaders = pod_set(leader, partial(make, leader, 0), count, {names.LWS_WORKER: "0"})
    return leaders, replace(workers, selector=_WORKERS)


def _make_pod(
    owner: Json,
    templates: Fields,
    exclusive: list[str],
    count: int,
    template: Fields,
    start: int,
    number: int,
) -> Json:
    """As the controller and its webhook make it. `start` is the first pod's worker index."""
    index, replica = start + number // count, number % count
    meta, size = owner["metadata"], templates.integer("size", 1, 1)
    leader = f"{meta['name']}-{replica}"
    labels = {
        names.LWS_NAME: meta["name"],
        names.LWS_REPLICA: str(replica),
        names.LWS_WORKER: str(index),
        f"{_PREFIX}group-key": hashed(f"{meta['namespace']}/{leader}"),
    }
    pod = made_from(template, owner, f"{leader}-{index}" if index else leader, labels)
    if exclusive[0]:
        keep_together(pod, f"{_PREFIX}group-key", exclusive[0], None if index else {})
    policy = templates.child("subGroupPolicy")
    each = policy.integer("subGroupSize", 0, 1)
    if each and (index or policy.text("subGroupPolicyType") != "LeaderExcluded"):
        extra = (size - 1) % each == 0 and size % each != 0  # the leader is one more in the first
        subgroup = max(0, index - extra) // each
        pod["metadata"]["labels"] |= {
            f"{_PREFIX}subgroup-index": str(subgroup),
            f"{_PREFIX}subgroup-key": hashed(f"{leader}/{subgroup}"),
        }
        if exclusive[1]:
            keep_together(pod, f"{_PREFIX}subgroup-key", exclusive[1], {})
    return pod


def _outdated(source: Definition) -> int:
    """How many replicas a rolling update has yet to reach, from the top. Their workers come from
    an earlier template.
    """
    if "UpdateInProgress" not in true_conditions(source):
        return 0
    updated = source.top.child("status").integer("updatedReplicas")
    return source.spec.integer("replicas", 1, 0) - updated - 1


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
