"""The few changes that commands make to a cluster, with the user's own rights."""

from collections.abc import Iterable, Mapping

from extender.api.client import ApiError, Client
from extender.api.paths import path_of
from extender.objects.group import Ref
from extender.objects.kind import Json


async def patch(client: Client, target: Ref, change: Json, doing: str) -> None:
    """Raises `ApiError`, which says what it was `doing`."""
    path = path_of(target.api_version, f"{target.kind.lower()}s", target.namespace, target.name)
    reply = await client.request("PATCH", path, change, content_type="application/merge-patch+json")
    if not reply.ok:
        raise ApiError(f"{doing} {target.kind} {target.name}", reply)


async def annotate(
    client: Client, targets: Iterable[Ref], annotations: Mapping[str, str | None], version: str = ""
) -> None:
    """None removes one. With `version`, it fails if the object has changed."""
    for target in targets:
        metadata: Json = {"annotations": annotations}
        metadata |= {"resourceVersion": version} if version else {}
        await patch(client, target, {"metadata": metadata}, "annotate")
