"""The PodGroup of Kubernetes 1.36, which spells two fields differently."""

from extender.objects.group import PodGroup
from extender.objects.kind import Json
from extender.translate.groups.common import Source
from extender.translate.groups.native import build

API_VERSION = "scheduling.k8s.io/v1alpha2"


def read_group(raw: Json) -> PodGroup:
    source = Source(raw)
    spec = source.spec
    # A mode that cannot be read counts as the whole group, which never splits one.
    single = spec.raw.get("disruptionMode") in (None, "Pod")
    spec.choice("disruptionMode", ("Pod", "PodGroup"))
    workload = spec.child("podGroupTemplateRef").child("workload").text("workloadName")
    return build(source, not single, workload)
