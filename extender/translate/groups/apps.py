"""ReplicaSet, Deployment and StatefulSet. Only `plan` reads them, for their pods."""

from extender.translate.groups.common import Definition
from extender.translate.groups.jobs import Workings, replicas


def workings(source: Definition) -> Workings:
    spec, template = source.spec, source.spec.child("template")
    count = spec.integer("replicas", 1, 0)
    ordered = spec.text("podManagementPolicy", "OrderedReady") == "OrderedReady"
    if source.ref.kind == "StatefulSet" and ordered and count > 1:
        source.notes.append(
            "it creates each pod only once the one before is ready, so no gang of them can start; "
            "set spec.podManagementPolicy: Parallel"
        )
        count = 1
    if spec.has("volumeClaimTemplates"):
        source.notes.append("spec.volumeClaimTemplates is not read")
    return Workings(
        [replicas(source, template, "", count, template.child("metadata").labels("labels"))]
    )
