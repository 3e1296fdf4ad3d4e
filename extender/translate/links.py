"""Which group a pod belongs to, as far as the pod alone can say."""

from collections.abc import Callable
from functools import lru_cache

from extender.objects import names
from extender.objects.group import GroupKey
from extender.objects.pod import Owner
from extender.objects.selectors import Labels
from extender.translate.fields import Fields
from extender.translate.sharing import pool

OTHER_PODS = "(other pods)"  # the leaf of a Volcano tree for pods of no task with a minimum

_LONGEST = 253  # no object has a longer name, so cutting one short keeps it from the caches
_keys: Callable[[GroupKey], GroupKey] = pool(4096)


@lru_cache(maxsize=4096)
def _owners(kind: str, api: str, namespace: str, name: str, *paths: str) -> tuple[Owner, ...]:
    """The groups of one object that a pod may belong to, most specific first."""
    return tuple(Owner(kind, name, GroupKey(api, namespace, name + path)) for path in paths)


def links(
    namespace: str, labels: Labels, annotations: Fields, spec: Fields, controller: str, owner: str
) -> tuple[GroupKey | None, tuple[Owner, ...]]:
    """`Pod.group` and `Pod.owners`. `controller` and `owner` are its owner's kind and name.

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

    owners: tuple[Owner, ...] = ()
    if name := labels.get(names.JOBSET_NAME, ""):
        role, index = labels.get(names.JOBSET_ROLE), labels.get(names.JOBSET_INDEX)
        owners = _owners(
            "JobSet", names.JOBSET_API, namespace, name, f"/{role}/{index}", f"/{role}"
        )
    elif name := labels.get(names.LWS_NAME, ""):
        index = labels.get(names.LWS_REPLICA)
        owners = _owners("LeaderWorkerSet", names.LWS_API, namespace, name, f"-{index}")
    if controller == "Job":
        owners += _owners("Job", names.JOB_API, namespace, owner[: _LONGEST + 1], "")
    return None, owners
