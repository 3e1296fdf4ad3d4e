"""What a tree's pending members claim, in a form that is equal for interchangeable ones."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.devices.uses import Use, uses_of
from extender.objects.devices import CHANNEL_CLASS, MAX_SHARERS, ClaimSpec, Reach
from extender.objects.pod import Pod


class Want(NamedTuple):
    """One claim of one member. The first user of a shared claim is charged for it."""

    spec: ClaimSpec | None = None  # if it is still to be allocated
    reach: Reach = None  # of its allocation
    key: Hashable = None  # only where it matters which claim it is
    name: str = ""  # likewise
    charged: bool = True
    places: int | None = None  # left in `reservedFor`, where more pods than that want one
    fault: str = ""
    made: bool = True  # False while only its template exists
    domain: str = ""  # for a channel of a ComputeDomain, the template that its members share


def wants_of(
    cluster: Cluster, members: Sequence[Pod], placed: Iterable[Pod]
) -> dict[str, tuple[Want, ...]]:
    """By UID. `placed` are the pods with a node that their claims may not show yet."""
    uses = {pod.uid: uses_of(cluster, pod) for pod in members}
    users: dict[Hashable, list[str]] = {}
    for uid, own in uses.items():
        for use in own:
            users.setdefault(use.key, []).append(uid)
    others: dict[Hashable, set[str]] = {}
    for pod in placed:
        for use in uses_of(cluster, pod):
            if use.key in users:
                others.setdefault(use.key, set()).add(pod.uid)
    known: dict[Hashable, tuple[Want, set[str]]] = {}
    wants: dict[str, tuple[Want, ...]] = {}
    for uid, own in uses.items():
        found = []
        for use in own:
            if use.key not in known:
                known[use.key] = _want(use, users[use.key], others.get(use.key, set()))
            want, reserved = known[use.key]
            if want.spec is not None and users[use.key][0] != uid:
                want = want._replace(charged=False)
            if use.template and use.spec and use.spec.names_class(CHANNEL_CLASS):
                want = want._replace(domain=use.template)
            found.append(want._replace(places=None) if uid in reserved else want)
        wants[uid] = tuple(found)
    return wants


def _want(use: Use, users: list[str], others: set[str]) -> tuple[Want, set[str]]:
    """The want of the claim's first user, and the pods that it is reserved for."""
    claim = use.claim
    if use.spec is None:
        return Want(fault=f"{use.name} does not exist"), set()
    if claim is not None and claim.deleting:
        return Want(fault=f"{use.name} is being deleted"), set()
    reserved = {pod.uid for pod in claim.pods} if claim else set()
    places = max(0, MAX_SHARERS - len(reserved | others) - (claim.others if claim else 0))
    crowded = not use.by_group and sum(uid not in reserved for uid in users) > places
    want = Want(reach=claim.reach) if claim and claim.allocated else Want(use.spec)
    want = want._replace(made=claim is not None)
    if crowded or (want.spec is not None and (others or len(users) > 1)):
        want = want._replace(key=use.key, name=use.name, places=places if crowded else None)
    return want, reserved
