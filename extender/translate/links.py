"""Which group a pod belongs to, as far as the pod alone can say."""

from collections.abc import Callable

from extender.objects.group import GroupKey
from extender.objects.names import GROUP_LABEL, NATIVE_API, OWN_API
from extender.objects.pod import Owner
from extender.objects.selectors import Labels
from extender.translate.fields import Fields
from extender.translate.sharing import pool

_keys: Callable[[GroupKey], GroupKey] = pool(4096)


def links(
    namespace: str, labels: Labels, annotations: Fields, spec: Fields, controller: str, owner: str
) -> tuple[GroupKey | None, tuple[Owner, ...]]:
    """`Pod.group` and `Pod.owners`. `controller` and `owner` are its owner's kind and name."""
    if "schedulingGroup" in spec.raw and (
        name := spec.child("schedulingGroup").text("podGroupName")
    ):
        return _keys(GroupKey(NATIVE_API, namespace, name)), ()
    if name := labels.get(GROUP_LABEL, ""):
        return _keys(GroupKey(OWN_API, namespace, name)), ()
    return None, ()
