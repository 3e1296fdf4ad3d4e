"""The rights that `gangsat serve` uses."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from extender.objects.kind import Json, Kind
from extender.objects.names import NATIVE_API, OWN_API, VOLCANO_API
from extender.translate.kinds import CLAIM, OWNERS, POD_TEMPLATE, PROVISIONING, SUSPENDED_KINDS


class Right(NamedTuple):
    verb: str
    group: str
    resource: str  # may end in a subresource
    namespace: str = ""
    name: str = ""

    def attributes(self) -> Json:
        resource, _, subresource = self.resource.partition("/")
        return self._asdict() | {"resource": resource, "subresource": subresource}

    @property
    def target(self) -> str:
        resource = f"{self.resource} ({self.group})" if self.group else self.resource
        return f"{resource} in {self.namespace}" if self.namespace else resource


def needed(kinds: Iterable[Kind], lease_namespace: str, lease_name: str) -> Iterator[Right]:
    for kind in (*kinds, *OWNERS):
        yield Right("list", kind.group, kind.plural)
        yield Right("watch", kind.group, kind.plural)
        if kind.group in (NATIVE_API, OWN_API) and kind.plural.endswith(("podgroups", "teams")):
            yield Right("patch", kind.group, f"{kind.plural}/status")
        if kind is PROVISIONING:
            for made in kind, POD_TEMPLATE:
                yield Right("create", made.group, made.plural)
                yield Right("deletecollection", made.group, made.plural)
        if kind is CLAIM:
            yield Right("get", kind.group, kind.plural)
        if kind in SUSPENDED_KINDS or kind.group == VOLCANO_API:
            yield Right("patch", kind.group, kind.plural)
    yield from (Right(verb, OWN_API, "leaderstates") for verb in ("create", "patch"))
    for verb in ("list", "create", "patch", "deletecollection"):
        yield Right(verb, OWN_API, "usagerecords")
    yield from (Right(verb, "", "nodes") for verb in ("get", "patch"))
    yield Right("create", "", "pods/eviction")
    yield Right("get", "", "pods")
    yield Right("delete", "", "pods")
    yield Right("patch", "", "pods/status")
    yield Right("create", "", "pods/binding")
    yield Right("create", "", "events")
    yield Right("patch", "batch", "jobs/status")
    for verb, name in (("create", ""), ("get", lease_name), ("update", lease_name)):
        yield Right(verb, "coordination.k8s.io", "leases", lease_namespace, name)
