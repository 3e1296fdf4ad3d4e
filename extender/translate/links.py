"""Which group a pod belongs to, as far as the pod alone can say."""

from collections.abc import Callable
from functools import lru_cache

from extender.objects import names
from extender.objects.group import GroupKey
from extender.objects.job import JobKey
from extender.objects.pod import Owner
from extender.objects.selectors import Labels
from extender.translate.fields import Fields
from extender.translate.groups import kueue
from extender.translate.sharing import pool, share

OTHER_PODS = "(other pods)"  # the leaf of a Volcano tree for pods of no task with a minimum

_LONGEST = 253  # no object has a longer name, so cutting one short keeps it from the caches
_keys: Callable[[GroupKey], GroupKey] = pool(4096)


@lru_cache(maxsize=4096)
def _owners(kind: str, api: str, namespace: str, name: str, *paths: str) -> tuple[Owner, ...]:
    """The groups of one object that a pod may belong to, most specific first."""
    return tuple(Owner(kind, name, GroupKey(api, namespace, name + path)) for path in paths)


def links(
    namespace: str, labels: Labels, annotations: Fields, spec: Fields, controller: JobKey | None
) -> tuple[GroupKey | None, tuple[Owner, ...]]:
    """`Pod.group` and `Pod.owners`.

    A group that the pod names itself comes before any that its job defines.
    """
    if "schedulingGroup" in spec.raw and (
        name := spec.child("schedulingGroup").text("podGroupName")
    ):
        return _keys(GroupKey(names.NATIVE_API, namespace, name)), ()
    if name := labels.get(names.GROUP_LABEL, ""):
        return _keys(GroupKey(names.OWN_API, namespace, name)), ()
    if name := labels.get(names.COSCHEDULING_GROUP, ""):
        return _keys(GroupKey(names.COSCHEDULING_API, namespace, name)), ()
    if name := annotations.text(names.VOLCANO_GROUP)[: _LONGEST + 1]:
        task = annotations.text(names.VOLCANO_TASK)[: _LONGEST + 1]
        task = task or labels.get(names.VOLCANO_TASK, "")
        paths = (f"/{task}/{labels.get(names.VOLCANO_PARTITION)}", f"/{task}") if task else ()
        leaves = _owners("PodGroup", names.VOLCANO_API, namespace, name, *paths, f"/{OTHER_PODS}")
        return _keys(GroupKey(names.VOLCANO_API, namespace, name)), leaves

    if name := annotations.text(names.KAI_GROUP)[: _LONGEST + 1]:
        path = f"/{labels.get(names.KAI_SUBGROUP)}"
        leaves = _owners("PodGroup", names.KAI_API, namespace, name, path)
        return _keys(GroupKey(names.KAI_API, namespace, name)), leaves

    owners: tuple[Owner, ...] = ()
    if name := labels.get(names.JOBSET_NAME, ""):
        role, index = labels.get(names.JOBSET_ROLE), labels.get(names.JOBSET_INDEX)
        owners = _owners(
            "JobSet", names.JOBSET_API, namespace, name, f"/{role}/{index}", f"/{role}"
        )
    elif name := labels.get(names.LWS_NAME, ""):
        index = labels.get(names.LWS_REPLICA)
        owners = _owners("LeaderWorkerSet", names.LWS_API, namespace, name, f"-{index}")
    if controller and controller.kind == "Job":
        owners += _owners("Job", names.JOB_API, namespace, controller.name, "")
    if name := kueue.group_name(labels, annotations)[: _LONGEST + 1]:
        return _keys(GroupKey(names.KUEUE_API, namespace, name)), owners
    return None, owners


def jobs_of(namespace: str, labels: Labels, controller: JobKey | None) -> tuple[JobKey, ...]:
    """The jobs that made a pod, outermost first. A LeaderWorkerSet is one job a replica."""
    get = labels.get
    lws = get(names.LWS_NAME) and f"{labels[names.LWS_NAME]}-{get(names.LWS_REPLICA)}"
    return _jobs(namespace, controller, get(names.JOBSET_NAME), get(names.SPARK_APP), lws)


@lru_cache(maxsize=4096)
def _jobs(namespace: str, controller: JobKey | None, *outer: str | None) -> tuple[JobKey, ...]:
    kinds = zip(("JobSet", "SparkApplication", "LeaderWorkerSet"), outer, strict=True)
    jobs = tuple(JobKey(kind, namespace, name) for kind, name in kinds if name)
    return (*jobs, controller) if controller else jobs


def controller_of(meta: Fields, namespace: str) -> tuple[JobKey | None, str]:
    """An object's controlling owner, and its UID."""
    for reference in meta.mappings("ownerReferences"):
        if reference.get("controller") is True:
            text = Fields(reference, "metadata.ownerReferences[].", meta.errors).text
            name = text("name")[: _LONGEST + 1]
            return job_key(text("apiVersion"), text("kind"), namespace, name), text("uid")
    return None, ""


@lru_cache(maxsize=4096)
def job_key(api_version: str, kind: str, namespace: str, name: str) -> JobKey:
    volcano = api_version.startswith("batch.volcano.sh/")
    return JobKey("VolcanoJob" if volcano else share(kind), namespace, name)
