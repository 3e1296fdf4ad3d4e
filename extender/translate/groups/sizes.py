"""The annotations by which a suspended Job asks to be fitted, and whether it may be touched now."""

import re
from functools import partial
from typing import Any

import orjson

from extender.objects import names
from extender.objects.kind import Json
from extender.objects.sizing import Size, Sizing
from extender.translate.errors import BadInput, show
from extender.translate.fields import Fields
from extender.translate.groups.common import Definition
from extender.translate.groups.job_pods import make_pod
from extender.translate.groups.jobs import job_size, owner_of, true_conditions
from extender.translate.groups.kueue import QUEUE_LABEL
from extender.translate.quantity import parse_quantity
from extender.translate.templates import read_template

MAX_SIZES = 16
MAX_PODS = 8192
_RANGE = re.compile(r"\s*([0-9]{1,6})\s*(?:-\s*([0-9]{1,6})\s*)?")
_RESOURCE = re.compile(r"cpu|memory|ephemeral-storage|hugepages-\w+|[a-z0-9.-]+/[\w.-]+", re.ASCII)
_FORM = '[{"nvidia.com/gpu": 4, "cpu": "16"}, {"nvidia.com/gpu": 2, "cpu": "8"}]'


def asks_to_be_fitted(source: Definition) -> bool:
    return source.annotations.has(names.SIZES_ANNOTATION)


def read_sizing(source: Definition) -> Sizing | None:
    """None if the Job is to be left alone; `source.notes` then says why, if that is not plain."""
    if source.meta.child("labels").has(QUEUE_LABEL):
        source.notes.append(f"{names.SIZES_ANNOTATION} is ignored: Kueue manages this Job")
        return None
    resumed, suspended = _resumed(source), source.spec.flag("suspend")
    if resumed and suspended:  # by a person, whose word stands
        return None
    if suspended and source.meta.child("labels").text(names.SUSPENDED_LABEL, "-") == source.ref.uid:
        return None  # it is being requeued, at the size that it has
    try:
        sizing = _sizing(source, resumed)
    except BadInput as error:
        source.notes.append(f"the Job is left as it is: {error}")
        return None
    if source.spec.text("podReplacementPolicy") != "Failed":
        source.notes.append(
            "set spec.podReplacementPolicy: Failed, or a replacement pod may be created while the "
            "pod that it replaces still takes its room"
        )
    return sizing if resumed or (suspended and _at_rest(source)) else None


def _resumed(source: Definition) -> float:
    """When gangsat resumed this very Job; 0 if it has not. A copied annotation does not count."""
    try:
        fitted = orjson.loads(source.annotations.text(names.FITTED_ANNOTATION) or "{}")
        return float(fitted["at"]) if fitted["uid"] == source.ref.uid else 0.0
    except (KeyError, TypeError, ValueError):
        return 0.0


def _at_rest(source: Definition) -> bool:
    status = source.top.child("status")
    true = true_conditions(source)
    return (
        not (status.integer("active") or status.integer("terminating"))
        and not source.meta.has("deletionTimestamp")
        and not true & {"Complete", "Failed"}
        and (not status.has("startTime") or "Suspended" in true)
    )


def _sizing(source: Definition, resumed: float) -> Sizing:
    template = source.spec.child("template")
    pod = template.child("spec")
    container = _container(source, pod)
    now = job_size(source.spec)
    indexed = source.spec.text("completionMode") == "Indexed" and (
        source.spec.integer("completions") == source.spec.integer("parallelism", 1)
    )
    fewest, most = (now, now) if resumed else _parallelism(source, now, indexed)
    wanted: list[dict[str, str]] = [{}] if resumed else _sizes(source)
    preempt = source.annotations.raw.get(names.PREEMPT_ANNOTATION, "false")
    if str(preempt).lower() not in ("true", "false"):
        raise _bad(names.PREEMPT_ANNOTATION, preempt, '"true" or "false"')
    return Sizing(
        sizes=tuple(_size(source, template, container, resources) for resources in wanted),
        fewest=fewest,
        most=most,
        container=container.text("name"),
        scheduler=pod.text("schedulerName", "default-scheduler"),
        priority=pod.integer("priority") if pod.has("priority") else None,
        may_preempt=str(preempt).lower() == "true"
        and pod.text("preemptionPolicy") != "Never"
        and not resumed,
        indexed=indexed,
        version="" if resumed else source.meta.text("resourceVersion"),
        resumed=resumed,
    )


def _container(source: Definition, pod: Fields) -> Fields:
    containers = {container.text("name"): container for container in pod.children("containers")}
    name = source.annotations.text(names.CONTAINER_ANNOTATION) or next(iter(containers), "")
    if name not in containers:
        raise _bad(names.CONTAINER_ANNOTATION, name, f"one of {', '.join(containers)}")
    return containers[name]


def _parallelism(source: Definition, now: int, indexed: bool) -> tuple[int, int]:
    text = source.annotations.raw.get(names.PARALLELISM_ANNOTATION, max(1, now))
    match = _RANGE.fullmatch(str(text))
    fewest, most = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    limit = MAX_PODS if indexed else min(MAX_PODS, source.spec.integer("completions", MAX_PODS))
    if not 1 <= fewest <= most <= limit:
        raise _bad(names.PARALLELISM_ANNOTATION, text, f'a range such as "2-8", from 1 to {limit}')
    return fewest, most


def _sizes(source: Definition) -> list[dict[str, str]]:
    text = sizes = source.annotations.raw[names.SIZES_ANNOTATION]
    try:
        sizes = orjson.loads(text)
    except orjson.JSONDecodeError:
        sizes = None
    if not isinstance(sizes, list) or not 1 <= len(sizes) <= MAX_SIZES:
        raise _bad(names.SIZES_ANNOTATION, text, f"a JSON list of 1 to {MAX_SIZES} sizes: {_FORM}")
    for size in sizes:
        if not isinstance(size, dict) or not size:
            raise _bad(names.SIZES_ANNOTATION, size, f"a size, as in {_FORM}")
        for name, amount in size.items():
            _check_amount(name, amount)
    return [{name: str(amount) for name, amount in size.items()} for size in sizes]


def _check_amount(name: str, amount: Any) -> None:
    if not _RESOURCE.fullmatch(name):
        raise _bad(names.SIZES_ANNOTATION, name, "a resource such as cpu or nvidia.com/gpu")
    try:
        quantity = parse_quantity(amount)
    except ValueError:
        quantity = None
    if quantity is None or quantity < 0 or ("/" in name and quantity.denominator != 1):
        raise _bad(names.SIZES_ANNOTATION, amount, f"an amount of {name}")


def _size(source: Definition, template: Fields, container: Fields, wanted: dict[str, str]) -> Size:
    resources = container.child("resources")
    limits = resources.mapping("limits")
    requests = limits | resources.mapping("requests")
    sized: Json = container.raw | {
        "resources": resources.raw | {"requests": requests | wanted, "limits": limits | wanted}
    }
    pod = template.child("spec")
    containers = [sized if raw is container.raw else raw for raw in pod.mappings("containers")]
    resized = template.raw | {"spec": pod.raw | {"containers": containers}}
    spec = Fields(source.spec.raw | {"template": resized}, "spec.")
    made = read_template(spec.child("template"), partial(make_pod, owner_of(source), spec))
    spec.check()
    same = all(
        name in requests and parse_quantity(requests[name]) == parse_quantity(amount)
        for name, amount in wanted.items()
    )
    return Size(tuple(wanted.items()), made, changes=not same)


def _bad(annotation: str, value: object, wanted: str) -> BadInput:
    return BadInput(f"metadata.annotations.{annotation}", f"{show(value)} is not {wanted}")
