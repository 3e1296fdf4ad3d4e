"""What the adapters of Job, JobSet and LeaderWorkerSet have in common."""

from extender.objects.names import GANG_ANNOTATION
from extender.translate.fields import Fields
from extender.translate.groups.common import Definition


def opted_in(source: Definition) -> bool:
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
