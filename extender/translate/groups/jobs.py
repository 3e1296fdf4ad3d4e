"""What the adapters of Job, JobSet and LeaderWorkerSet have in common."""

from extender.objects.group import Expected
from extender.objects.kind import Json
from extender.objects.names import GANG_ANNOTATION, SWAP_ANNOTATION
from extender.translate.fields import Fields
from extender.translate.groups.common import Source
from extender.translate.needs import Context, read_needs
from extender.translate.volumes import read_volumes


def opted_in(source: Source) -> bool:
    """A value that cannot be read is an error, so the pods wait rather than start apart."""
    value = source.annotations.raw.get(GANG_ANNOTATION)
    word = str(value).strip().lower()
    if value is None or word == "false":
        return False
    if word != "true":
        source.annotations.wrong(GANG_ANNOTATION, '"true" or "false"')
    return True


def job_size(spec: Fields) -> int:
    """How many pods a Job runs at once."""
    parallelism = spec.integer("parallelism", 1, 0)
    return min(parallelism, spec.integer("completions", parallelism, 0))


def expected(source: Source, template: Fields, size: int) -> Expected:
    """`size` members in all, of which the missing ones will be made from a pod template."""
    meta, spec = template.child("metadata"), template.child("spec")
    admitted = dict(spec.raw)
    for key in ("containers", "initContainers"):
        admitted[key] = [_with_requests(container) for container in spec.children(key)]
    context = Context(
        source.namespace,
        meta.labels("labels"),
        read_volumes(spec, source.name)[1],
        meta.mapping("annotations").get(SWAP_ANNOTATION),
    )
    needs, _ = read_needs(Fields(admitted, spec.path, spec.errors), context)
    return Expected(size, needs, labels=context.labels)


def _with_requests(container: Fields) -> Json:
    """The API server copies limits to missing requests in a pod, but not in a template."""
    resources = container.child("resources")
    requests = {**resources.mapping("limits"), **resources.mapping("requests")}
    return {**container.raw, "resources": {**resources.raw, "requests": requests}}
