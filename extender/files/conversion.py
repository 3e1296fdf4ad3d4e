"""Rewrites manifests from one group API to another, and expands Workloads into runtime groups."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

from extender.files.checks import check
from extender.files.documents import read_documents
from extender.objects.kind import Json
from extender.objects.names import GROUP_LABEL, NATIVE_API, OWN_API
from extender.translate.errors import BadInput, show
from extender.translate.fields import Fields, copied, named, part
from extender.translate.groups import native

Target: TypeAlias = Literal["native", "gangsat"]

_GROUPS = ("PodGroup", "CompositePodGroup")
_TEMPLATES = {"compositePodGroupTemplates": "CompositePodGroup", "podGroupTemplates": "PodGroup"}
_MODES = {"Pod": "single", "PodGroup": "all"}
_MAX_DEPTH = 4
_LONGEST_LABEL = 63


def convert_files(paths: Sequence[str], target: Target) -> list[Json]:
    """Every object of the input, in order; those that need no change are kept as they are."""
    documents = list(read_documents(paths, keep_bare=True))
    served = set()  # (namespace, Workload, template) that a group of the input was made from
    for document in documents:
        with document.blamed():
            if _kind(document.raw) and check(document.raw):
                _modernise(document.raw)
                link = Fields(document.raw).child("spec").child("workloadRef")
                names = link.text("workloadName"), link.text("templateName")
                served.add((_namespace(document.raw), *names))
    converted: list[Json] = []
    for document in documents:
        with document.blamed():
            converted += _convert(document.raw, target, served)
    return converted


def _kind(raw: Json) -> str:
    """Its kind, if it is one of those that change."""
    ours = str(raw.get("apiVersion")).partition("/")[0] in (NATIVE_API, OWN_API)
    return str(raw["kind"]) if ours and raw.get("kind") in (*_GROUPS, "Workload") else ""


def _namespace(raw: Json) -> str:
    return named(raw)[1].text("namespace", "default")


def _modernise(raw: Json) -> None:
    """From the spelling of 1.36 to that of 1.37, in place."""
    if raw["apiVersion"] != native.V1ALPHA2:
        return
    spec = part(raw, "spec")
    for holder in (spec, *(spec.get("podGroupTemplates") or ())):
        if isinstance(holder.get("disruptionMode"), str):
            holder["disruptionMode"] = {_MODES[holder["disruptionMode"]]: {}}
    link = Fields({"ref": spec.pop("podGroupTemplateRef", None)}).child("ref").mapping("workload")
    if link:
        spec["workloadRef"] = {
            "workloadName": str(link.get("workloadName") or ""),
            "templateName": str(link.get("podGroupTemplateName") or ""),
        }


def _convert(raw: Json, target: Target, served: set[tuple[str, str, str]]) -> Iterator[Json]:
    kind = _kind(raw)
    if not kind:
        _relink(raw, target)
        yield raw
    elif kind != "Workload":
        group = _manifest(kind, raw["metadata"], part(raw, "spec"), target)
        _validate(group, "spec.")
        if target == "native" and "workloadRef" not in group["spec"]:
            nested = kind == "CompositePodGroup" or group["spec"].get("parentCompositePodGroupName")
            if nested:
                raise BadInput("spec.workloadRef", "is required of every group in a native tree")
        yield group
    else:
        spec = Fields(part(raw, "spec"), "spec.")
        if not any(map(spec.mappings, _TEMPLATES)):
            raise BadInput("spec", f"needs {' or '.join(_TEMPLATES)}")
        if target == "native":
            yield _manifest(kind, raw["metadata"], spec.raw, target)
        for group in _groups(raw, spec, "", 1, set(), target):
            link = group["spec"]["workloadRef"]
            if (_namespace(raw), link["workloadName"], link["templateName"]) not in served:
                yield group


def _groups(
    workload: Json, holder: Fields, parent: str, depth: int, seen: set[str], target: Target
) -> Iterator[Json]:
    """One group for each template beneath `holder`, named WORKLOAD-TEMPLATE, parents first."""
    owner = workload["metadata"]["name"]
    for key, kind in _TEMPLATES.items():
        for template in holder.children(key):
            name = template.required("name")
            if name in seen:
                template.wrong("name", "unique in the Workload")
            if depth > _MAX_DEPTH:
                template.fail("", f"is nested deeper than {_MAX_DEPTH} levels")
            template.check()
            seen.add(name)
            spec = {k: copied(v) for k, v in template.raw.items() if k not in ("name", *_TEMPLATES)}
            spec["workloadRef"] = {"workloadName": owner, "templateName": name}
            if parent:
                spec["parentCompositePodGroupName"] = parent
            meta = {**workload["metadata"], "name": f"{owner}-{name}"}
            group = _manifest(kind, meta, spec, target)
            _validate(group, template.path)
            yield group
            yield from _groups(workload, template, meta["name"], depth + 1, seen, target)


def _manifest(kind: str, meta: Json, spec: Json, target: Target) -> Json:
    """Without what a server wrote, so that it can be applied."""
    if target == "gangsat":
        version = f"{OWN_API}/v1alpha1"
    else:
        composite = kind == "CompositePodGroup" or spec.get("compositePodGroupTemplates")
        version = f"{NATIVE_API}/{'v1alpha3' if composite else 'v1beta1'}"
    kept = {key: copied(meta.get(key)) for key in ("name", "namespace", "labels", "annotations")}
    (kept["annotations"] or {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    kept = {key: value for key, value in kept.items() if value}
    return {"apiVersion": version, "kind": kind, "metadata": kept, "spec": spec}


def _validate(group: Json, path: str) -> None:
    if error := native.read_group(group).error:
        field, _, problem = error.partition(": ")
        raise BadInput(path + field[5:] if field.startswith("spec.") else field, problem)
    name = group["metadata"]["name"]
    linked_by_label = group["apiVersion"].startswith(OWN_API) and group["kind"] == "PodGroup"
    if linked_by_label and len(name) > _LONGEST_LABEL:
        raise BadInput(
            "metadata.name",
            f"{show(name)} is over {_LONGEST_LABEL} characters, too long for the pods' label",
        )


def _relink(value: Any, target: Target) -> None:
    """Points every pod and pod template beneath `value` at the target API, in place."""
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, list):
            stack += value
        elif isinstance(value, dict):
            spec = value.get("spec")
            if isinstance(spec, dict) and "containers" in spec:
                _relink_pod(value, target)
            else:
                stack += value.values()


def _relink_pod(pod: Json, target: Target) -> None:
    top = Fields(pod)
    labels = top.child("metadata").mapping("labels")
    name = top.child("spec").mapping("schedulingGroup").get("podGroupName")
    top.check()
    if target == "gangsat" and name:
        del pod["spec"]["schedulingGroup"]
        part(part(pod, "metadata"), "labels")[GROUP_LABEL] = str(name)
    elif target == "native" and labels.get(GROUP_LABEL) and not name:
        # The label stays, since a selector may use it; the field comes first.
        pod["spec"]["schedulingGroup"] = {"podGroupName": str(labels[GROUP_LABEL])}
