"""The claim behind each entry of a pod's `spec.resourceClaims`, whether or not it exists yet."""

from collections.abc import Hashable
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.devices import Claim, ClaimSpec, ClaimTemplate
from extender.objects.names import NATIVE_API
from extender.objects.pod import ClaimUse, Pod


class Use(NamedTuple):
    key: Hashable  # equal for all the users of one claim
    name: str  # how a message calls it
    spec: ClaimSpec | None  # None if neither the claim nor its template exists
    claim: Claim | None = None
    by_group: bool = False  # a native PodGroup reserves it once for all its members
    template: str = ""

    @property
    def allocated(self) -> bool:
        return self.claim is not None and self.claim.allocated


def uses_of(cluster: Cluster, pod: Pod) -> list[Use]:
    if not pod.claims:
        return []
    key = cluster.forest.group_of(pod)
    # Kubernetes knows no other kind of group, so it makes a template's claim for each pod there.
    group = cluster.forest.groups.get(key) if key and key.api == NATIVE_API else None
    of_group = dict(group.claims) if group else {}
    uses: dict[Hashable, Use] = {}
    for entry in pod.claims:
        name = of_group.get(entry.name)
        shared = name is not None and entry.claim in ("", name)
        if shared and name:
            entry = entry._replace(claim=name)
        use = _use(cluster, pod.namespace, entry, key if shared else pod.uid or pod.name)
        uses[use.key] = use._replace(by_group=shared, template=entry.template)
    return list(uses.values())


def _use(cluster: Cluster, namespace: str, entry: ClaimUse, owner: Hashable) -> Use:
    key = (namespace, entry.claim) if entry.claim else (namespace, owner, entry.name)
    if claim := cluster.table(Claim).get((namespace, entry.claim)):
        return Use(key, f"ResourceClaim {entry.claim}", claim.spec, claim)
    if not entry.template:
        return Use(key, f"ResourceClaim {entry.claim}", None)
    template = cluster.table(ClaimTemplate).get((namespace, entry.template))
    return Use(key, f"ResourceClaimTemplate {entry.template}", template.spec if template else None)
