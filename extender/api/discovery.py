"""Which versions of the known kinds an API server offers, by one round of discovery."""

from collections.abc import Sequence

from extender.api.client import NO_REPLY, ApiError, Client, Reply
from extender.objects.kind import Json, Kind

# Without `profile=nopeer`, a server with the Mixed Version Proxy merges in what its peers serve.
ACCEPT = (
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,"
    "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,"
    "application/json"
)
TIMEOUT = 10.0


async def discover(client: Client, kinds: Sequence[Kind]) -> dict[Kind, tuple[str, ...]]:
    """Each kind's offered versions, best first; none if it is not served. Raises ApiError."""
    reply = await client.read("/apis", accept=ACCEPT, timeout=TIMEOUT)
    if not reply.ok:
        raise ApiError("discovery", reply)
    try:
        if reply.body["kind"] == "APIGroupDiscoveryList":
            offered = _aggregated(reply.body)
        else:
            offered = await _one_by_one(client, reply.body, kinds)
    except (KeyError, TypeError, AttributeError) as error:
        malformed = Reply(NO_REPLY, {"message": f"the document is malformed: {error!r}"})
        raise ApiError("discovery", malformed) from error

    def serves(kind: Kind, version: str) -> bool:
        plurals = offered.get((kind.group, version), set())
        return not kind.group or plurals is None or kind.plural in plurals

    return {kind: tuple(v for v in kind.versions if serves(kind, v)) for kind in kinds}


# (group, version) to its plurals. None: the version exists but its resources are unknown, and
# then it may hold objects, so it counts as offering everything.
_Offered = dict[tuple[str, str], set[str] | None]


def _aggregated(document: Json) -> _Offered:
    offered: _Offered = {}
    for group in document.get("items") or ():
        for version in group.get("versions") or ():
            plurals = {each["resource"] for each in version.get("resources") or ()}
            unknown = not plurals and version.get("freshness") == "Stale"
            offered[group["metadata"]["name"], version["version"]] = None if unknown else plurals
    return offered


async def _one_by_one(client: Client, document: Json, kinds: Sequence[Kind]) -> _Offered:
    """For a server, or a gateway before it, that gives only the plain list of groups."""
    wanted = {(kind.group, version) for kind in kinds for version in kind.versions}
    offered: _Offered = {}
    for group in document["groups"]:
        for version in group["versions"]:
            key = (group["name"], version["version"])
            if key in wanted:
                reply = await client.read("/apis/" + "/".join(key), timeout=TIMEOUT)
                resources = reply.body.get("resources") or ()
                offered[key] = {each["name"] for each in resources} if reply.ok else None
    return offered
