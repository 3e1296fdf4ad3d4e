"""Why kubectl or the API server would refuse a manifest that gangsat could still read.

Fields and types are those of the Kubernetes client's models. Of the server's other rules, these are
the ones that people commonly break.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from extender.cluster.state import Cluster
from extender.files.admission import SYSTEM_CLASSES
from extender.files.documents import Document
from extender.files.identity import is_stored
from extender.files.yaml_reader import Bare
from extender.objects.kind import Json
from extender.objects.others import Namespace, PriorityClass
from extender.objects.resources import is_extended
from extender.translate import kinds
from extender.translate.errors import BadInput, closest, show
from extender.translate.fields import Fields
from extender.translate.quantity import millis
from extender.translate.selectors import is_label_key

_Fault = tuple[str, str]  # a field, and what is wrong with it

_MODELLED = (kinds.POD, kinds.JOB, *kinds.APPS)
_QUANTITIES = ("requests", "limits", "overhead", "sizeLimit", "divisor")
_PLAIN = {"str": (str, "a string in quotes"), "int": (int, "a number without quotes")}
_PLAIN["bool"] = bool, "true or false, without quotes"
_FLAGS = {
    spelt: truth
    for words, truth in (("y yes true on", True), ("n no false off", False))
    for word in words.split()
    for spelt in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"[-+]?([0-9]{1,19}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_PART = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME, _SHORT_NAME = re.compile(rf"{_PART}(\.{_PART})*"), re.compile(_PART)
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")


def refusals(cluster: Cluster, documents: Sequence[Document]) -> Iterator[BadInput]:
    """The first fault of each object. They have been read with `keep_bare`, and not loaded."""

    def named(kind: str) -> set[str]:
        found = (each.raw for each in documents if each.raw.get("kind") == kind)
        return {Fields(raw).child("metadata").text("name") for raw in found}

    classes = {each.name for each in (*SYSTEM_CLASSES, *cluster.table(PriorityClass).values())}
    classes |= named("PriorityClass")
    # Files that stand for a cluster seldom list its namespaces.
    spaces = {each.name for each in cluster.table(Namespace).values()}
    spaces = spaces | named("Namespace") if "default" in spaces else set()
    for document in documents:
        if kinds.kind_of(document.raw) and not is_stored(document.raw):
            for field, problem in _faults(document.raw, classes, spaces):
                yield BadInput(field, problem, document.where)
                break


def _faults(raw: Json, classes: set[str], spaces: set[str]) -> Iterator[_Fault]:
    kind, top = kinds.kind_of(raw), Fields(raw)
    templates = dict(_templates(top))
    if kind in _MODELLED:
        yield from _typed(raw | {"status": None}, f"V1{raw['kind']}", "")
    else:
        yield from _typed(raw.get("metadata"), "V1ObjectMeta", "metadata")
        for path, template in templates.items():
            yield from _typed(template.raw, "V1PodTemplateSpec", path.rstrip("."))
    meta, spec = top.child("metadata"), top.child("spec")
    name, namespace = meta.text("name"), meta.text("namespace")
    longest = 63 if kind is kinds.JOB else 253  # a Job's name becomes a label's value
    if name and not (_NAME.fullmatch(name) and len(name) <= longest):
        yield "metadata.name", f"takes up to {longest} lowercase letters, digits, '-' and '.'"
    if kind and kind.namespaced and spaces and namespace not in spaces:
        yield "metadata.namespace", _absent("namespace", namespace, spaces)
    yield from _labels(meta, "metadata")
    if kind is kinds.JOB:
        yield from _job(spec)
    elif kind in kinds.APPS and not spec.has("selector"):
        yield "spec.selector", "is required"
    for path, template in templates.items():
        yield from _labels(template.child("metadata"), f"{path}metadata")
        for field, problem in _pod(template.child("spec"), classes):
            yield f"{path}spec.{field}", problem


def _templates(top: Fields) -> Iterator[tuple[str, Fields]]:
    """Each with its path. Operators complete their templates, so theirs are left alone."""
    kind, spec = kinds.kind_of(top.raw), top.child("spec")
    if kind is kinds.POD:
        yield "", top
    elif kind in _MODELLED:
        yield "spec.template.", spec.child("template")
    elif kind is kinds.JOBSET:
        for index, job in enumerate(spec.children("replicatedJobs")):
            template = job.child("template").child("spec").child("template")
            yield f"spec.replicatedJobs[{index}].template.spec.template.", template
    elif kind is kinds.LEADER_WORKER_SET:
        both = spec.child("leaderWorkerTemplate")
        for key in filter(both.has, ("leaderTemplate", "workerTemplate")):
            yield f"spec.leaderWorkerTemplate.{key}.", both.child(key)


def _typed(value: Any, wanted: str, path: str) -> Iterator[_Fault]:
    """`wanted` is a type as the client's models write it, such as `list[V1Container]`."""
    from kubernetes_asyncio.client import models

    if value is None or path.rpartition(".")[2] in _QUANTITIES:
        return
    if wanted in _PLAIN:
        plain, form = _PLAIN[wanted]
        if type(read := _as_kubectl_reads(value)) is not plain:
            yield path, f"must be {form}, not {show(read)}"
    elif wanted.startswith("list["):
        if not isinstance(value, list):
            yield path, f"must be a list, not {show(value)}"
        for index, item in enumerate(value if isinstance(value, list) else ()):
            yield from _typed(item, wanted[5:-1], f"{path}[{index}]")
    elif (model := getattr(models, wanted, None)) or wanted.startswith("dict("):
        if not isinstance(value, dict):
            yield path, f"must be a mapping, not {show(value)}"
            return
        types = {k: model.openapi_types[a] for a, k in model.attribute_map.items()} if model else {}
        for key, item in value.items():
            field = f"{path}.{key}".lstrip(".")
            if not model or key in types:
                yield from _typed(item, types.get(key) or wanted[10:-1], field)
            elif near := closest(key, types):
                yield field, f"unknown field; did you mean {near}?"
            else:
                yield field, "unknown field"


def _as_kubectl_reads(value: Any) -> Any:
    """In YAML 1.1, `yes` and `1.10` are no text."""
    if not isinstance(value, Bare):
        return value
    if value in _FLAGS:
        return _FLAGS[value]
    if _NUMBER.fullmatch(value):
        return float(value) if set(value) & set(".eE") else int(value)
    return str(value)


def _labels(meta: Fields, path: str) -> Iterator[_Fault]:
    for key, value in meta.mapping("labels").items():
        if not is_label_key(key):
            yield f"{path}.labels", f"{show(key)} is not a label key"
        elif not _LABEL_VALUE.fullmatch(str(value or "")):
            yield f"{path}.labels.{key}", "takes up to 63 letters, digits, '-', '_' and '.'"


def _job(spec: Fields) -> Iterator[_Fault]:
    restart = spec.child("template").child("spec").text("restartPolicy")
    if restart not in ("Never", "OnFailure"):
        yield "spec.template.spec.restartPolicy", "must be Never or OnFailure in a Job"
    elif restart != "Never" and spec.has("podFailurePolicy"):
        yield "spec.template.spec.restartPolicy", "must be Never with a podFailurePolicy"
    indexed = spec.text("completionMode") == "Indexed"
    if spec.text("completionMode") not in ("", "Indexed", "NonIndexed"):
        yield "spec.completionMode", "must be Indexed or NonIndexed"
    if indexed and spec.has("parallelism") and not spec.has("completions"):
        yield "spec.completions", "is required in an Indexed Job"
    if spec.has("backoffLimitPerIndex") and not indexed:
        yield "spec.backoffLimitPerIndex", "needs completionMode: Indexed"


def _pod(spec: Fields, classes: set[str]) -> Iterator[_Fault]:
    if (name := spec.text("priorityClassName")) and name not in classes:
        yield "priorityClassName", _absent("PriorityClass", name, classes)
    elif not name and spec.raw.get("priority"):
        yield "priority", "is set by the API server; name a priorityClassName instead"
    volumes, seen = {volume.text("name") for volume in spec.children("volumes")}, set()
    for key in ("containers", "initContainers"):
        for index, container in enumerate(spec.children(key)):
            path, name = f"{key}[{index}]", container.text("name")
            if not _SHORT_NAME.fullmatch(name) or len(name) > 63 or name in seen:
                yield (
                    f"{path}.name",
                    "must be unique, of up to 63 lowercase letters, digits and '-'",
                )
            seen.add(name)
            if not container.text("image"):
                yield f"{path}.image", "is required"
            for mount in container.children("volumeMounts"):
                if mount.text("name") not in volumes:
                    yield f"{path}.volumeMounts", _absent("volume", mount.text("name"), volumes)
            for field, problem in _resources(container.child("resources")):
                yield f"{path}.resources.{field}", problem


def _resources(resources: Fields) -> Iterator[_Fault]:
    try:
        requests, limits = (
            {name: millis(str(size)) for name, size in resources.mapping(key).items()}
            for key in ("requests", "limits")
        )
    except ValueError:
        return  # the loader says more
    for name, size in (limits | requests).items():
        if is_extended(name) and size != limits.get(name):
            yield f"limits.{name}", "is required, and must equal the request"
        elif is_extended(name) and size % 1000:
            yield f"limits.{name}", "must be a whole number"
        elif size > limits.get(name, size):
            yield f"requests.{name}", "must not be above the limit"


def _absent(what: str, name: str, known: set[str]) -> str:
    problem = f"there is no {what} {show(name)}"
    if near := closest(name, known, 0.7):
        return f"{problem}; did you mean {near}?"
    return f"{problem}; there are {', '.join(sorted(known))}" if 1 < len(known) <= 12 else problem
