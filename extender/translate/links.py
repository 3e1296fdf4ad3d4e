"""Which group a pod belongs to, as far as the pod alone can say."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

from extender.objects.group import GroupKey
from extender.objects.names import GROUP_LABEL, NATIVE_API, OWN_API
from extender.objects.pod import Owner
from extender.objects.selectors import Labels
from extender.translate.fields import Fields
from extender.translate.groups import coscheduling, job, jobset, leaderworkerset, volcano
from extender.translate.sharing import pool

Links: TypeAlias = tuple[GroupKey | None, tuple[Owner, ...]]

_LONGEST = 253  # no object has a longer name, so cutting one short keeps it from the caches
_keys: Callable[[GroupKey], GroupKey] = pool(4096)
_owners: Callable[[tuple[Owner, ...]], tuple[Owner, ...]] = pool(4096)
_volcano_owners = lru_cache(maxsize=4096)(volcano.owners)


def links(
    namespace: str, labels: Labels, annotations: Fields, spec: Fields, controller: str, owner: str
) -> Links:
    """`Pod.group` and `Pod.owners`. `controller` and `owner` are its owner's kind and name.

    A group that the pod names itself comes before any that its job defines.
    """
    if "schedulingGroup" in spec.raw and (
        name := spec.child("schedulingGroup").text("podGroupName")
    ):
        return _keys(GroupKey(NATIVE_API, namespace, name)), ()
    if name := labels.get(GROUP_LABEL, ""):
        return _keys(GroupKey(OWN_API, namespace, name)), ()
    if name := labels.get(coscheduling.GROUP_LABEL, ""):
        return _keys(GroupKey(coscheduling.API, namespace, name)), ()
    if name := annotations.text(volcano.GROUP_ANNOTATION)[: _LONGEST + 1]:
        task = annotations.text(volcano.TASK)[: _LONGEST + 1] or labels.get(volcano.TASK, "")
        leaves = _volcano_owners(namespace, name, task, labels.get(volcano.PARTITION_LABEL, ""))
        return _keys(GroupKey(volcano.API, namespace, name)), leaves

    owners: tuple[Owner, ...] = ()
    if name := labels.get(jobset.NAME_LABEL, ""):
        role, index = labels.get(jobset.ROLE_LABEL, ""), labels.get(jobset.INDEX_LABEL, "")
        owners = jobset.owners(namespace, name, role, index)
    elif name := labels.get(leaderworkerset.NAME_LABEL, ""):
        index = labels.get(leaderworkerset.INDEX_LABEL, "")
        owners = (leaderworkerset.owner(namespace, name, index),)
    if controller == "Job":
        owners += (job.owner(namespace, owner),)
    return None, owners and _owners(owners)
