"""The pods and groups that stand for a replay's jobs."""

import math
from dataclasses import replace
from functools import cache

from extender.objects.checkpoints import Checkpoints
from extender.objects.group import GroupKey, PodGroup, Ref
from extender.objects.kind import Json
from extender.objects.names import OWN_API, USER_ANNOTATION
from extender.objects.needs import Needs, NodeRules
from extender.objects.pod import Pod
from extender.objects.selectors import Requirement, Selector
from extender.objects.submission import Submission
from extender.translate.groups.native import read_group
from extender.translate.pod import read_pod


def group_of(job: Submission, name: str, created: float) -> PodGroup:
    return replace(
        _models(job.user)[0],
        key=GroupKey(OWN_API, job.namespace, name),
        ref=Ref(OWN_API, "PodGroup", job.namespace, name, name),
        created=created,
        minimum=job.pods,
        max_runtime=job.estimate,
        checkpoints=_checkpoints(job),
    )


def pods_of(
    job: Submission, name: str, run: int, created: float, needs: Needs, group: GroupKey | None
) -> list[Pod]:
    """Each is called `name`, a dash and its number. Each run has pods of its own."""
    wishes = _models(job.user)[1].wishes
    wishes = wishes._replace(movable=True) if job.movable else wishes
    return [
        replace(
            _models(job.user)[1],
            namespace=job.namespace,
            name=f"{name}-{number}",
            uid=f"{name}-{number}/{run}",
            needs=needs,
            created=created,
            priority=0 if job.only_orders else job.priority,
            group=group,
            controller="ReplicaSet" if job.service else "Job",
            made_by=name,
            ends=not job.service,
            wishes=wishes,
            max_runtime=math.inf if group else job.estimate,
            checkpoints=Checkpoints() if group else _checkpoints(job),
        )
        for number in range(job.pods)
    ]


@cache
def _models(user: str) -> tuple[PodGroup, Pod]:
    """Read from manifests, so that the user counts as it does in a cluster."""
    metadata: Json = {"name": "job", "annotations": {USER_ANNOTATION: user} if user else {}}
    group = {
        "apiVersion": f"{OWN_API}/v1alpha1",
        "kind": "PodGroup",
        "metadata": metadata,
        "spec": {"schedulingPolicy": {"gang": {"minCount": 1}}, "disruptionMode": {"all": {}}},
    }
    spec = {"schedulerName": "gangsat", "restartPolicy": "Never", "containers": [{"name": "job"}]}
    return read_group(group), read_pod({"metadata": metadata, "spec": spec})


@cache
def needs_of(resource: str, gpus: int, label: str, types: tuple[str, ...]) -> Needs:
    wanted = (Requirement(label, "In", frozenset(types)),) if types else ()
    return Needs(((resource, gpus),), NodeRules(Selector(wanted)))


def _checkpoints(job: Submission) -> Checkpoints:
    interval = job.checkpoint_interval
    return Checkpoints(math.ceil(interval) if interval < math.inf else 0)
