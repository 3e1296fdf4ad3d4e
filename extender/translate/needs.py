"""What a pod asks of a node.

The few fields that decide it are copied out and used as a cache key, so a job's replicas are read
once and share one record.
"""

from collections.abc import Callable, Sequence
from typing import Any

from extender.objects.kind import Json
from extender.objects.names import SWAP_ANNOTATION
from extender.objects.needs import HostPort, Needs, NodeRules, PodTerm, SpreadTerm, Toleration
from extender.objects.selectors import Labels
from extender.translate.errors import BadInput, show
from extender.translate.fields import Fields
from extender.translate.resources import effective_request, is_sidecar
from extender.translate.selectors import (
    equalities,
    label_selector,
    node_term,
    node_terms,
    selector_of,
)
from extender.translate.sharing import by_content, pool
from extender.translate.swap import MODES, read_swap

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")

_COPIED = frozenset(
    {"resources", "overhead", "nodeSelector", "affinity", "tolerations", "hostNetwork"}
    | {"topologySpreadConstraints", "hostUsers"}
)
_OF_INIT_CONTAINERS = ("name", "resources", "ports", "restartPolicy", "restartPolicyRules")
_REPORTED = ("name", "resources", "allocatedResources")
_needs: Callable[[Needs], Needs] = pool(4096)
_tolerations: Callable[[tuple[Toleration, ...]], tuple[Toleration, ...]] = pool(1024)


def read_needs(
    spec: Fields,
    namespace: str,
    labels: Labels,
    unseen: tuple[str, ...],
    swap: object,
    critical: bool,
    status: Fields | None,
    infeasible: bool,
) -> tuple[Needs, tuple[str, ...]]:
    """The needs and any notes. Errors go to `spec`.

    `swap` is the annotation's value. `status` is a bound pod's, and `infeasible` says that the
    kubelet has refused its resize.
    """
    raw = spec.raw
    brief = {key: raw[key] for key in _COPIED if key in raw}
    brief["containers"] = [
        {
            "name": c.get("name"),
            "resources": c.get("resources"),
            "ports": c.get("ports"),
            "restartPolicyRules": c.get("restartPolicyRules"),
        }
        for c in spec.mappings("containers")
    ]
    if "initContainers" in raw:
        brief["initContainers"] = [
            {key: c.get(key) for key in _OF_INIT_CONTAINERS}
            for c in spec.mappings("initContainers")
        ]
    own = _spread_labels(spec, labels) if "topologySpreadConstraints" in raw else {}
    namespace = namespace if "affinity" in raw else ""
    bound = None if status is None else _brief_status(status)
    needs, notes, error = _read((brief, namespace, own, unseen, swap, critical, bound, infeasible))
    if error:
        spec.errors.append(BadInput(*error))
    return needs, notes


def _spread_labels(spec: Fields, labels: Labels) -> Labels:
    constraints = spec.children("topologySpreadConstraints")
    keys = (key for each in constraints for key in each.texts("matchLabelKeys"))
    return {key: labels[key] for key in keys if key in labels}


def _brief_status(status: Fields) -> Json:
    raw = status.raw
    brief = {"resources": raw.get("resources"), "allocatedResources": raw.get("allocatedResources")}
    for key in ("containerStatuses", "initContainerStatuses"):
        if key in raw:
            brief[key] = [{k: each.get(k) for k in _REPORTED} for each in status.mappings(key)]
    return brief


@by_content(4096)
def _read(key: Sequence[Any]) -> tuple[Needs, tuple[str, ...], tuple[str, str] | None]:
    brief, namespace, labels, unseen, swap, critical, status, infeasible = key
    spec = Fields(brief, "spec.")
    bound = None if status is None else Fields(status, "status.", spec.errors)
    affinity = spec.child("affinity")
    mode = next((mode for mode in MODES if mode == swap), None)
    notes: tuple[str, ...] = ()
    if swap is not None and mode is None:
        notes = (f"{SWAP_ANNOTATION} is ignored: {show(swap)} is not require, prefer or avoid",)
    needs = Needs(
        requests=effective_request(spec, bound, infeasible),
        nodes=_node_rules(spec, affinity.child("nodeAffinity")),
        ports=_ports(spec),
        affinity=_pod_terms(affinity.child("podAffinity"), namespace),
        anti_affinity=_pod_terms(affinity.child("podAntiAffinity"), namespace),
        spread=_spread(spec, labels),
        soft_rules=_has_soft_rules(spec, affinity),
        swap=read_swap(mode, spec, critical) if mode else None,
        features=_features(spec),
        unseen=tuple(unseen),
    )
    error = (spec.errors[0].field, spec.errors[0].problem) if spec.errors else None
    return _needs(needs), notes, error


def _has_soft_rules(spec: Fields, affinity: Fields) -> bool:
    spread = spec.mappings("topologySpreadConstraints")
    return any(each.get("whenUnsatisfiable") == "ScheduleAnyway" for each in spread) or any(
        affinity.child(kind).mappings(PREFERRED) for kind in ("podAffinity", "podAntiAffinity")
    )


def _features(spec: Fields) -> tuple[str, ...]:
    """Those for which kube-scheduler 1.36 reads a node's `declaredFeatures`."""
    containers = (*spec.children("containers"), *spec.children("initContainers"))
    actions = [rule.get("action") for c in containers for rule in c.mappings("restartPolicyRules")]
    own_users = spec.raw.get("hostUsers") is False
    needed = {
        "RestartAllContainersOnContainerExits": "RestartAllContainers" in actions,
        "UserNamespacesHostNetworkSupport": own_users and spec.flag("hostNetwork"),
    }
    return tuple(name for name in needed if needed[name])


def _node_rules(spec: Fields, affinity: Fields) -> NodeRules:
    preferred = [
        (item.integer("weight", 0, 0, 100), node_term(item.child("preference")))
        for item in affinity.children(PREFERRED)
    ]
    tolerations = tuple(
        Toleration(
            item.text("key"),
            item.choice("operator", ("Equal", "Exists", "Gt", "Lt"), "Equal"),
            item.text("value"),
            item.choice("effect", EFFECTS),
        )
        for item in spec.children("tolerations")
    )
    return NodeRules(
        selector=selector_of(equalities(spec.labels("nodeSelector"))),
        required=node_terms(affinity, REQUIRED),
        preferred=tuple((weight, term) for weight, term in preferred if weight and term),
        tolerations=_tolerations(tolerations),
    )


def _ports(spec: Fields) -> tuple[HostPort, ...]:
    ports = set()
    on_host = spec.flag("hostNetwork")
    sidecars = filter(is_sidecar, spec.children("initContainers"))
    for container in (*spec.children("containers"), *sidecars):
        for item in container.children("ports"):
            port = item.integer("hostPort", 0, 0, 65535)
            if not port and on_host:
                port = item.integer("containerPort", 0, 0, 65535)
            if port:
                protocol = item.choice("protocol", ("TCP", "UDP", "SCTP"), "TCP")
                ports.add((port, protocol, item.text("hostIP", "0.0.0.0")))
    return tuple(HostPort(*port) for port in sorted(ports))


def _pod_terms(affinity: Fields, namespace: str) -> tuple[PodTerm, ...]:
    """The API server has already merged a term's `matchLabelKeys` into its selector."""
    terms = []
    for item in affinity.children(REQUIRED):
        namespaces = item.texts("namespaces")
        if not namespaces and not item.has("namespaceSelector"):
            namespaces = [namespace]
        terms.append(
            PodTerm(
                item.required("topologyKey"),
                label_selector(item, "labelSelector"),
                frozenset(namespaces),
                label_selector(item, "namespaceSelector"),
            )
        )
    return tuple(terms)


def _spread(spec: Fields, labels: Labels) -> tuple[SpreadTerm, ...]:
    terms = []
    for item in spec.children("topologySpreadConstraints"):
        actions = ("DoNotSchedule", "ScheduleAnyway")
        if item.choice("whenUnsatisfiable", actions, "DoNotSchedule") != "DoNotSchedule":
            continue
        selector = label_selector(item, "labelSelector")
        if selector is not None:
            own = {key: labels[key] for key in item.texts("matchLabelKeys") if key in labels}
            selector = selector_of([*selector.requirements, *equalities(own)])
        policies = ("Honor", "Ignore")
        terms.append(
            SpreadTerm(
                key=item.required("topologyKey"),
                selector=selector,
                max_skew=item.integer("maxSkew", 1, 1),
                min_domains=item.integer("minDomains", 1, 1),
                honour_affinity=item.choice("nodeAffinityPolicy", policies, "Honor") == "Honor",
                honour_taints=item.choice("nodeTaintsPolicy", policies, "Ignore") == "Honor",
            )
        )
    return tuple(terms)
