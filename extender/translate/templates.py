"""From a pod template to the pod that the API server stores.

`plan` makes a manifest's pods with this, and `serve` the stand-ins for pods that are still to come.
"""

from collections.abc import Iterator

from extender.objects.kind import Json
from extender.objects.needs import Template
from extender.objects.selectors import Labels
from extender.translate.fields import Fields, copied
from extender.translate.needs import REQUIRED
from extender.translate.pod import read_pod


def made_from(template: Fields, owner: Json, name: str, labels: Labels) -> Json:
    """The object that `owner`'s controller creates from a template, with the labels it adds."""
    meta, own = template.child("metadata"), owner["metadata"]
    reference = {"kind": owner.get("kind"), "name": own["name"], "controller": True}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": own.get("namespace"),
            "labels": {**meta.labels("labels"), **labels},
            "annotations": dict(meta.mapping("annotations")),
            "ownerReferences": [reference],
        },
        "spec": copied(template.mapping("spec")),
    }


def read_template(template: Fields, owner: Json, labels: Labels) -> Template:
    """Errors go to `template`."""
    raw = made_from(template, owner, "stand-in", labels)
    add_defaults(raw)
    pod = read_pod(raw)
    if pod.error:
        template.fail(*pod.error.split(": ", 1))
    return Template(pod.needs, pod.labels, template.child("spec").text("priorityClassName"))


def add_defaults(pod: Json) -> None:
    """What the API server adds to a pod, in place. It adds none of this to a template."""
    spec, labels = Fields(pod).child("spec"), Fields(pod).child("metadata").labels("labels")
    requested: set[str] = set()
    for container in (*spec.children("containers"), *spec.children("initContainers")):
        resources = container.child("resources")
        if limits := resources.mapping("limits"):
            resources.raw["requests"] = limits | resources.mapping("requests")
        requested.update(resources.mapping("requests"))
    # For the pod as a whole, what its containers request comes before its own limit.
    resources = spec.child("resources")
    for name, limit in resources.mapping("limits").items():
        if name not in requested or name.startswith("hugepages-"):
            resources.raw["requests"] = {name: limit} | resources.mapping("requests")
    for term in pod_terms(spec):
        selector = term.child("labelSelector")
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
            for key in term.texts(field):
                if key in labels and selector.raw is term.raw.get("labelSelector"):
                    added = {"key": key, "operator": operator, "values": [labels[key]]}
                    selector.raw["matchExpressions"] = [
                        *selector.mappings("matchExpressions"),
                        added,
                    ]


def pod_terms(spec: Fields) -> Iterator[Fields]:
    """The required affinity and anti-affinity terms."""
    for kind in ("podAffinity", "podAntiAffinity"):
        yield from spec.child("affinity").child(kind).children(REQUIRED)
