"""A ProvisioningRequest of Cluster Autoscaler, and the PodTemplates that it names."""

from collections.abc import Mapping, Sequence

from extender.objects.group import Ref
from extender.objects.kind import Json
from extender.objects.names import AUTOSCALING_API, PROVISIONED_LABEL
from extender.objects.needs import Amounts
from extender.objects.provisioning import Provisioning
from extender.translate.fields import named

_ENDINGS = ("Failed", "BookingExpired", "CapacityRevoked")
_OF_THE_POD = ("priorityClassName", "resourceClaims", "runtimeClassName", "tolerations")


def read_provisioning(raw: Json) -> Provisioning:
    top, meta, name = named(raw)
    endings = (
        each.text("message") or each.text("type")
        for each in top.child("status").children("conditions")
        if each.text("type") in _ENDINGS and each.text("status") == "True"
    )
    return Provisioning(meta.text("namespace"), name, next(endings, ""))


def template_json(
    name: str, request: str, owner: Ref, like: Json, requests: Amounts, labels: Mapping[str, str]
) -> Json:
    """A pod that may go where the pod `like` may, on nodes with these labels too."""
    spec = like["spec"]
    amounts = {n: f"{each}m" if n == "cpu" else str(each) for n, each in requests if n != "pods"}
    container = {"name": "room", "image": spec["containers"][0]["image"]}
    nodes = (spec.get("affinity") or {}).get("nodeAffinity")
    pod = {key: spec[key] for key in _OF_THE_POD if key in spec} | {
        "containers": [container | {"resources": {"requests": amounts, "limits": amounts}}],
        "nodeSelector": {**spec.get("nodeSelector", {}), **labels},
        "affinity": {"nodeAffinity": nodes},
    }
    metadata = _metadata(name, request, owner)
    return {
        "apiVersion": "v1",
        "kind": "PodTemplate",
        "metadata": metadata,
        "template": {"spec": pod},
    }


def request_json(name: str, owner: Ref, of_class: str, counts: Sequence[tuple[str, int]]) -> Json:
    """`counts` are by the name of a template."""
    sets = [{"podTemplateRef": {"name": template}, "count": count} for template, count in counts]
    return {
        "apiVersion": f"{AUTOSCALING_API}/v1",
        "kind": "ProvisioningRequest",
        "metadata": _metadata(name, name, owner),
        "spec": {"provisioningClassName": of_class, "podSets": sets},
    }


def _metadata(name: str, request: str, owner: Ref) -> Json:
    """With its job as its owner, it goes with the job even when gangsat does not run."""
    reference = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name}
    owners = [reference | {"uid": owner.uid}] if owner.uid else []
    return {"name": name, "labels": {PROVISIONED_LABEL: request}, "ownerReferences": owners}
