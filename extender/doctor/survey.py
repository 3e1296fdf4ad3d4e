"""Reads what the checks need from a cluster. It changes nothing: access reviews are not stored."""

import asyncio
from collections import Counter
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from extender.api.client import ApiError, Client
from extender.api.discovery import discover
from extender.api.listing import pages
from extender.api.paths import path_of
from extender.doctor.rights import Right, needed
from extender.doctor.settings import command_of, minor_of, values
from extender.objects.kind import Json, Kind
from extender.translate.kinds import CLAIM, KINDS, NODE, OWN_COMPOSITE, OWN_GROUP, POD, TEAM

BOOTSTRAP = "gangsat-bootstrap"
_BETA_CLAIM = replace(CLAIM, versions=("v1beta2", "v1beta1"))
_REVIEWS = "/apis/authorization.k8s.io/v1"


@dataclass(slots=True)
class Surveyed:
    """What could not be read is None, with the reason in `unread`."""

    namespace: str
    version: str = ""
    name: str = "gangsat"  # of the Deployment
    served: dict[Kind, tuple[str, ...]] = field(default_factory=dict)
    beta_devices: bool = False  # a beta version of resource.k8s.io is served
    definitions: dict[str, Json] = field(default_factory=dict)
    deployment: Json | None = None  # empty if there is none
    config_map: Json | None = None
    bootstrap_lease: Json | None = None
    own_schedulers: list[Json] = field(default_factory=list)  # the cluster's, where they show
    subject: str = "this kubeconfig's user"
    denied: list[Right] | None = None
    nodes: list[Json] | None = None
    placed: Counter[tuple[str, str]] | None = None  # pods by node and scheduler
    teams: list[Json] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    @property
    def pod_spec(self) -> Json:
        spec: Json = self.deployment["spec"]["template"]["spec"] if self.deployment else {}
        return spec

    @property
    def serve_command(self) -> list[str]:
        commands = map(command_of, self.pod_spec.get("containers", ()))
        return next((words for words in commands if "serve" in words), [])

    @property
    def scheduler_minor(self) -> int | None:
        """The release of the scheduler beside gangsat, or else the cluster's."""
        images = [each.get("image", "") for each in self.pod_spec.get("containers", ())]
        beside = next((image for image in images if "kube-scheduler" in image), "")
        return minor_of(beside) or minor_of(self.version)


async def survey(client: Client, namespace: str, deployment: str) -> Surveyed:
    """Raises `ApiError` only if the server does not answer at all."""
    found = Surveyed(namespace, name=deployment)

    async def get(what: str, path: str, **params: str) -> Json | None:
        reply = await client.request("GET", path, params=params)
        if reply.ok or reply.status == 404:
            return reply.body if reply.ok else {}
        found.unread.append(f"{what}: {reply.message}")
        return None

    found.served = await discover(client, (*KINDS, _BETA_CLAIM))
    found.beta_devices = bool(found.served.pop(_BETA_CLAIM))
    found.version = (await get("the version", "/version") or {}).get("gitVersion", "")
    for kind in (OWN_GROUP, OWN_COMPOSITE, TEAM):
        name = f"{kind.plural}.{kind.group}"
        path = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"
        if definition := await get(f"the CRD {name}", path):
            found.definitions[name] = definition
    if found.served[TEAM]:
        found.teams = (await get("the Teams", TEAM.path(TEAM.versions[0])) or {}).get("items", [])
    path = path_of("apps/v1", "deployments", namespace, deployment)
    found.deployment = await get("the Deployment", path)
    for volume in found.pod_spec.get("volumes", ()):
        if volume["name"] == "scheduler" and "configMap" in volume:
            path = path_of("v1", "configmaps", namespace, volume["configMap"].get("name", ""))
            found.config_map = await get("the scheduler's ConfigMap", path)
    if found.pod_spec.get("schedulerName") == BOOTSTRAP:
        path = path_of("coordination.k8s.io/v1", "leases", "kube-system", BOOTSTRAP)
        found.bootstrap_lease = await get("the bootstrap scheduler's Lease", path)
    path, label = "/api/v1/namespaces/kube-system/pods", "component=kube-scheduler"
    listed = await get("the cluster's scheduler", path, labelSelector=label)
    found.own_schedulers = (listed or {}).get("items") or []
    for what, step in (("RBAC", _review_rights), ("nodes and pods", _count_pods)):
        try:
            await step(client, found)
        except ApiError as error:
            found.unread.append(f"{what}: {error.reply.message}")
    return found


async def _review_rights(client: Client, found: Surveyed) -> None:
    """Those of the Deployment's account; without one, of whoever would run `gangsat serve`."""
    if found.deployment is None:
        return
    path, who, namespace = f"{_REVIEWS}/selfsubjectaccessreviews", {}, client.namespace
    if found.deployment:
        path, namespace = f"{_REVIEWS}/subjectaccessreviews", found.namespace
        account = found.pod_spec.get("serviceAccountName") or "default"
        found.subject = f"the ServiceAccount {namespace}/{account}"
        accounts = "system:serviceaccounts"
        who = {
            "user": f"system:serviceaccount:{namespace}:{account}",
            "groups": [accounts, f"{accounts}:{namespace}", "system:authenticated"],
        }

    async def allowed(right: Right) -> bool:
        spec = {**who, "resourceAttributes": right.attributes()}
        reply = await client.request("POST", path, {"spec": spec})
        if not reply.ok:
            raise ApiError("access review", reply)
        return bool(reply.body["status"]["allowed"])

    words = found.serve_command
    first, *rest = rights = list(
        needed(
            [kind for kind in KINDS if found.served[kind]],
            [namespace, *values(words, "--lease-namespace")][-1],
            ["gangsat", *values(words, "--lease-name")][-1],
        )
    )
    answers = [await allowed(first), *await asyncio.gather(*map(allowed, rest))]
    found.denied = [right for right, granted in zip(rights, answers, strict=True) if not granted]


async def _count_pods(client: Client, found: Surveyed) -> None:
    async with aclosing(pages(client, NODE, "v1")) as listing:
        nodes = [
            {"metadata": each["metadata"], "spec": each.get("spec", {})}
            async for page, _ in listing
            for each in page
        ]
    placed: Counter[tuple[str, str]] = Counter()
    async with aclosing(pages(client, POD, "v1")) as listing:
        async for page, _ in listing:
            specs = (pod["spec"] for pod in page if _competes(pod))
            placed.update((spec["nodeName"], spec["schedulerName"]) for spec in specs)
    found.nodes, found.placed = nodes, placed


def _competes(pod: Json) -> bool:
    """Bound and unfinished, and not one of those that every node has."""
    owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())}
    finished = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return bool(pod["spec"].get("nodeName")) and not finished and not owners & {"DaemonSet", "Node"}
