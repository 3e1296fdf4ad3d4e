"""From a pod template to the pod that the API server stores.

`plan` makes a manifest's pods with this, and `serve` the stand-ins for pods that are still to come.
"""

from collections.abc import Callable, Iterator, Mapping

from extender.objects.job import Template
from extender.objects.kind import Json
from extender.objects.names import JOBSET_PRIORITY, KUEUE_API
from extender.objects.others import RuntimeClass
from extender.objects.selectors import Labels
from extender.translate.fields import Fields, copied, part
from extender.translate.needs import REQUIRED
from extender.translate.pod import read_pod


def made_from(template: Fields, owner: Json, name: str, labels: Labels) -> Json:
    """The object that `owner`'s controller creates from a template, with the labels it adds."""
    meta, own = template.child("metadata"), owner["metadata"]
    reference = {key: owner.get(key) for key in ("apiVersion", "kind")} | {
        "name": own["name"],
        "controller": True,
    }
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


def keep_together(pod: Json, label: str, topology: str, repel: Json | None = None) -> None:
    """One domain for the pods that share `label`; with `repel`, none that other such pods have.

    That is what the webhooks of JobSet and LeaderWorkerSet achieve. `repel` adds to the term.
    """
    own = {"key": label, "operator": "In", "values": [pod["metadata"]["labels"][label]]}
    others = [{"key": label, "operator": "Exists"}, own | {"operator": "NotIn"}]
    terms: dict[str, Json] = {"podAffinity": {"labelSelector": {"matchExpressions": [own]}}}
    if repel is not None:
        terms["podAntiAffinity"] = {"labelSelector": {"matchExpressions": others}} | repel
    for kind, term in terms.items():
        rules = part(pod, "spec", "affinity", kind)
        rules[REQUIRED] = [*Fields(rules).mappings(REQUIRED), term | {"topologyKey": topology}]


def read_template(template: Fields, make: Callable[[int], Json]) -> Template:
    """`make` gives the pods of `template` by number. Errors go to `template`."""
    raw = make(0)
    add_defaults(raw, {})
    pod = read_pod(raw)
    if pod.error:
        template.fail(*pod.error.split(": ", 1))
    named = pod.group and pod.group.api != KUEUE_API and pod.group
    groups = (*(owner.group.name for owner in pod.owners), named.name) if named else ()
    priority_class = Fields(raw["spec"]).text("priorityClassName")
    return Template(pod.needs, pod.labels, priority_class, pod.scheduler, groups, make)


def add_defaults(pod: Json, runtimes: Mapping[str, RuntimeClass]) -> None:
    """What the API server adds to a pod, in place. It adds none of this to a template."""
    spec, labels = Fields(pod).child("spec"), Fields(pod).child("metadata").labels("labels")
    if JOBSET_PRIORITY in labels and spec.has("priority"):
        labels = pod["metadata"]["labels"] = {**labels, JOBSET_PRIORITY: str(spec.raw["priority"])}
    if runtime := runtimes.get(spec.text("runtimeClassName")):
        spec.raw["overhead"] = runtime.overhead
        spec.raw["nodeSelector"] = {**runtime.node_selector, **spec.mapping("nodeSelector")}
        spec.raw["tolerations"] = [*spec.mappings("tolerations"), *runtime.tolerations]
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
