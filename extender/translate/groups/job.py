"""A plain Job as a gang, by annotation alone.

A Job with `spec.scheduling` needs no adapter: its controller creates a native PodGroup.
"""

from dataclasses import replace

from extender.objects.group import PodGroup
from extender.objects.kind import Json
from extender.objects.names import MIN_COUNT_ANNOTATION
from extender.objects.selectors import int64
from extender.translate.groups.common import Definition
from extender.translate.groups.jobs import job_size, opted_in
from extender.translate.groups.sizes import asks_to_be_fitted, read_sizing


def read_groups(raw: Json) -> tuple[PodGroup, ...]:
    source = Definition(raw)
    if asks_to_be_fitted(source):
        return source.finish([replace(_gang(source), sizing=read_sizing(source))])
    return source.finish([_gang(source)]) if opted_in(source) else ()


def _gang(source: Definition) -> PodGroup:
    size = max(1, job_size(source.spec))
    minimum = _minimum(source, size)
    group = replace(source.foreign(source.key(), minimum), suspended=source.spec.flag("suspend"))
    return source.root(group, whole=minimum == size)


def _minimum(source: Definition, size: int) -> int:
    text = source.annotations.text(MIN_COUNT_ANNOTATION).strip()
    if not text:
        return size
    minimum = int64(text)
    if minimum is None or not 1 <= minimum <= size:
        wanted = f"a whole number from 1 to the {size} pods that the Job runs at once"
        source.annotations.wrong(MIN_COUNT_ANNOTATION, wanted)
        return size
    return minimum
