"""The PodGroup of the coscheduling plugin. Volcano's has the same two minimums."""

from dataclasses import replace

from extender.objects.group import Expected, PodGroup
from extender.objects.kind import Json
from extender.objects.names import LWS_NAME
from extender.translate.groups.common import Definition
from extender.translate.resources import amounts, resource_list


def read_groups(raw: Json) -> tuple[PodGroup, ...]:
    source = Definition(raw)
    # Kubeflow Trainer writes 60 where the user wrote nothing.
    if source.spec.integer("scheduleTimeoutSeconds") not in (0, 60):
        source.notes.append(
            "spec.scheduleTimeoutSeconds is not honoured: a gang holds nothing until it fits"
        )
    return source.finish([shaped(source, flat_gang(source))])


def min_member(source: Definition) -> int:
    return max(1, source.spec.integer("minMember", 1, 0))


def flat_gang(source: Definition) -> PodGroup:
    """What `minResources` asks beyond the members that exist is held for those still to come."""
    group = source.foreign(source.key(), min_member(source), called="minMember")
    # Volcano also writes quota names here, such as requests.cpu, limits.cpu and count/pods.
    total = amounts(
        {
            name.removeprefix("requests."): amount
            for name, amount in resource_list(source.spec, "minResources").items()
            if name != "pods" and not name.startswith(("limits.", "count/"))
        }
    )
    return replace(group, expected=Expected(total=total, firm=False)) if total else group


def shaped(source: Definition, root: PodGroup, minimum: int = 0) -> PodGroup:
    """The group does not say how many pods it has, so it is whole while it has no more than its
    minimum. A LeaderWorkerSet's replica is always whole.
    """
    replica = LWS_NAME in source.meta.labels("labels")
    return source.root(root, True, 0 if replica else minimum or root.minimum)
