"""A plain Job as a gang, by annotation alone.

A Job with `spec.scheduling` needs no adapter: its controller creates a native PodGroup.
"""

import re
from dataclasses import replace
from functools import partial

from extender.objects import names
from extender.objects.group import Expected, PodGroup
from extender.objects.job import Job, PodSet
from extender.objects.kind import Json
from extender.objects.selectors import int64
from extender.translate.groups.common import Definition, label_key
from extender.translate.groups.job_pods import EXCLUSIVE, is_exclusive, make_pod
from extender.translate.groups.jobs import (
    Workings,
    job_record,
    job_size,
    opted_in,
    owner_of,
    pod_set,
    queued,
)
from extender.translate.groups.sizes import asks_to_be_fitted, read_sizing
from extender.translate.resources import limits_of

_INDEXES = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10}))?")


def read_groups(raw: Json) -> tuple[PodGroup | Job, ...]:
    source = Definition(raw)
    if not (asks_to_be_fitted(source) or opted_in(source)):
        return job_record(source, **_progress(source))
    pods = _pod_set(source)
    size = max(1, len(pods.numbers))
    minimum = _minimum(source, size)
    gang = source.foreign(source.key(), minimum, called=names.MIN_COUNT_ANNOTATION)
    gang = replace(gang, job=source.job, topology=label_key(source.annotations, EXCLUSIVE))
    limits = limits_of(source.spec.child("template").child("spec"))
    gang = replace(gang, template=(pods.template.needs.requests, limits))
    if pods.late:
        gang = replace(gang, minimum=1, expected=Expected(minimum, (pods,)))
    gang = queued(source, source.root(gang, whole=minimum == size), [pods])
    if asks_to_be_fitted(source):
        gang = replace(gang, sizing=read_sizing(source))
    # Kubernetes may put its pods into a native group that nobody wrote.
    own = {} if pods.template.groups else {"minimum": minimum, "disrupt_all": gang.disrupt_all}
    return *source.finish([gang]), *job_record(source, **_progress(source), **own)


def workings(source: Definition) -> Workings:
    return Workings([_pod_set(source)])


def _pod_set(source: Definition) -> PodSet:
    size, spec = job_size(source.spec), source.spec
    make = partial(make_pod, owner_of(source), spec)
    pods = pod_set(spec.child("template"), make, size, {})
    first = min(1, size) if is_exclusive(spec.child("template").child("metadata")) else size
    return replace(pods, first=first, done=_unreplaced(source))


def _progress(source: Definition) -> dict[str, int]:
    done = _done(source)
    return {"done": done, "replaced": max(0, done - _unreplaced(source)) if done else 0}


def _unreplaced(source: Definition) -> int:
    """How many fewer pods it runs at once than it did at first."""
    size = job_size(source.spec)
    left = source.spec.integer("completions", size) - _done(source)
    return size - max(0, min(size, left))


def _done(source: Definition) -> int:
    """Its pods that have ended and will not be replaced."""
    status = source.top.child("status")
    done = status.integer("succeeded")
    if done and not source.spec.has("completions"):  # one success ends all replacement
        return max(done, job_size(source.spec))
    failed = _INDEXES.findall(status.text("failedIndexes"))
    return done + sum(max(0, int(last or first) - int(first) + 1) for first, last in failed)


def _minimum(source: Definition, size: int) -> int:
    text = source.annotations.text(names.MIN_COUNT_ANNOTATION).strip()
    if not text:
        return size
    minimum = int64(text)
    if minimum is None or not 1 <= minimum <= size:
        wanted = f"a whole number from 1 to the {size} pods that the Job runs at once"
        source.annotations.wrong(names.MIN_COUNT_ANNOTATION, wanted)
        return size
    return minimum
