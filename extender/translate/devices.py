"""The kinds of resource.k8s.io/v1. A bad slice or class raises `BadInput`."""

from collections.abc import Callable
from fractions import Fraction

from extender.objects.devices import (
    Alternative,
    Claim,
    ClaimSpec,
    ClaimTemplate,
    Consumer,
    Counters,
    Device,
    DeviceClass,
    Match,
    Reach,
    Slice,
    TaintRule,
    Value,
)
from extender.objects.kind import Json
from extender.objects.needs import Toleration
from extender.objects.node import Taint
from extender.translate.errors import show
from extender.translate.fields import Fields, named
from extender.translate.quantity import parse_quantity
from extender.translate.selectors import node_terms
from extender.translate.sharing import pool, share

EXTENDED_CLAIM = "resource.kubernetes.io/extended-resource-claim"
_INT64 = 2**63 - 1
_REACHES = ("nodeName", "nodeSelector", "allNodes")
_REQUEST_FIELDS = frozenset(
    {"name", "deviceClassName", "selectors", "allocationMode", "count", "adminAccess"}
    | {"tolerations"}
)
_UNSEEN_ON_DEVICES = (
    "allowMultipleAllocations",
    "bindingConditions",
    "bindsToNode",
)
_specs: Callable[[ClaimSpec], ClaimSpec] = pool(1024)
_shared_counters: Callable[[Counters], Counters] = pool(4096)
_values: Callable[[Value], Value] = pool(4096)


def read_slice(raw: Json) -> Slice:
    top, _, name = named(raw)
    spec = top.child("spec")
    driver, in_pool = share(spec.required("driver")), spec.child("pool")
    per_device = spec.flag("perDeviceNodeSelection")
    reach = None if per_device else _reach(spec)
    record = Slice(
        name=name,
        driver=driver,
        pool=share(in_pool.required("name")),
        generation=in_pool.integer("generation", 0, 0, _INT64),
        slices=in_pool.integer("resourceSliceCount", 0, 1, _INT64),
        devices=tuple(
            _device(item, driver, _reach(item) if per_device else reach)
            for item in spec.children("devices")
        ),
        counters=_counters(spec.children("sharedCounters"), "name"),
    )
    top.check()
    return record


def read_class(raw: Json) -> DeviceClass:
    top, _, name = named(raw)
    spec = top.child("spec")
    record = DeviceClass(name, _selectors(spec), spec.text("extendedResourceName"))
    top.check()
    return record


def read_taint_rule(raw: Json) -> tuple[TaintRule, ...]:
    """Without a selector it taints nothing, and with an empty one every device."""
    top, _, name = named(raw)
    spec = top.child("spec")
    chosen, taint = spec.child("deviceSelector"), _taint(spec.child("taint"))
    if taint is None or spec.raw.get("deviceSelector") is None:
        return ()
    names = (chosen.text(key) for key in ("driver", "pool", "device", "deviceClassName"))
    driver, in_pool, device, device_class = names
    rule = TaintRule(name, taint, driver, in_pool, device, device_class, _selectors(chosen))
    top.check()
    return (rule,)


def read_claim(raw: Json) -> Claim:
    top, meta, name = named(raw)
    status = top.child("status")
    allocation = status.child("allocation")
    consumers = status.children("reservedFor")
    pods = tuple(
        Consumer(item.required("name"), item.text("uid"))
        for item in consumers
        if item.text("resource", "pods") == "pods" and not item.text("apiGroup")
    )
    return Claim(
        namespace=share(meta.text("namespace", "default")),
        name=name,
        spec=_claim_spec(top.child("spec")),
        allocated=status.has("allocation"),
        devices=tuple(
            (share(item.required("driver")), share(item.required("pool")), item.required("device"))
            for item in allocation.child("devices").children("results")
            if not item.flag("adminAccess")
        ),
        reach=node_terms(allocation, "nodeSelector"),
        pods=pods,
        others=len(consumers) - len(pods),
        of_group=any(owner.get("kind") == "PodGroup" for owner in meta.mappings("ownerReferences")),
        extended=meta.child("annotations").has(EXTENDED_CLAIM),
        deleting=meta.has("deletionTimestamp"),
        error=top.error,
    )


def read_template(raw: Json) -> ClaimTemplate:
    top, meta, name = named(raw)
    spec = top.child("spec")
    if spec.has("devices"):
        spec.fail("devices", "belongs under spec.spec in a template")
    claim = _claim_spec(spec.child("spec"))
    return ClaimTemplate(meta.text("namespace", "default"), name, claim, top.error)


def _reach(fields: Fields) -> Reach:
    node, terms = fields.text("nodeName"), node_terms(fields, "nodeSelector")
    if bool(node) + (terms is not None) + fields.flag("allNodes") != 1:
        fields.fail("", f"takes exactly one of {', '.join(_REACHES)}")
    return share(node) or terms


def _device(item: Fields, driver: str, reach: Reach) -> Device:
    if item.has("basic"):
        item.fail("basic", "is not in resource.k8s.io/v1; put its fields on the device itself")
    return Device(
        driver=driver,
        name=share(item.required("name")),
        reach=reach,
        attributes=_qualified(item.child("attributes"), driver, _attribute),
        capacity=_qualified(item.child("capacity"), driver, _capacity),
        taints=tuple(filter(None, map(_taint, item.children("taints")))),
        consumes=_shared_counters(_counters(item.children("consumesCounters"), "counterSet")),
        shareable=item.flag("allowMultipleAllocations"),
        unseen=tuple(name for name in _UNSEEN_ON_DEVICES if item.raw.get(name)),
    )


def _taint(fields: Fields) -> Taint | None:
    """None if it keeps no claim away."""
    taint = Taint(fields.text("key"), fields.text("value"), fields.text("effect"))
    return taint if taint.effect in ("NoSchedule", "NoExecute") else None


def _counters(sets: list[Fields], key: str) -> Counters:
    return tuple(
        (each.required(key), name, Fraction(_capacity(counters.child(name)).value or 0))
        for each in sets
        for counters in [each.child("counters")]
        for name in map(str, counters.raw)
    )


def _qualified(fields: Fields, driver: str, read: Callable[[Fields], Value]) -> dict[str, Value]:
    """A name without a domain is in the driver's."""
    return {
        share(name if "/" in name else f"{driver}/{name}"): _values(read(fields.child(name)))
        for name in map(str, fields.raw)
    }


def _attribute(fields: Fields) -> Value:
    if fields.has("int"):
        return Value("int", fields.integer("int", 0, -_INT64 - 1, _INT64))
    if fields.has("bool"):
        return Value("bool", fields.flag("bool"))
    if fields.has("string"):
        return Value("string", fields.text("string"))
    if fields.has("version"):
        return Value("version", fields.text("version"))
    if not fields.raw:
        fields.fail("", "takes one of int, bool, string and version")
    return Value("other", "")


def _capacity(fields: Fields) -> Value:
    try:
        return Value("quantity", parse_quantity(fields.raw.get("value")))
    except ValueError as error:
        fields.fail("value", str(error))
        return Value("other", "")


def _selectors(fields: Fields) -> tuple[str, ...]:
    return tuple(item.child("cel").required("expression") for item in fields.children("selectors"))


def _claim_spec(spec: Fields) -> ClaimSpec:
    devices = spec.child("devices")
    unseen: list[str] = []
    requests = tuple(_request(item, unseen) for item in devices.children("requests"))
    names = {part for request in requests for a in request for part in (a.name, _parent(a))}
    matches = []
    for item in devices.children("constraints"):
        covered = frozenset(item.texts("requests"))
        if unknown := covered - names:
            item.fail("requests", f"{show(min(unknown))} is not a request of this claim")
        if attribute := item.text("matchAttribute"):
            if "/" not in attribute:
                item.wrong("matchAttribute", "a name with its domain, as in example.com/numa")
            matches.append(Match(attribute, covered))
        unseen += _unknown(item, frozenset({"requests", "matchAttribute"}), "constraint")
    if spec.errors:
        return ClaimSpec(unseen=("a claim that cannot be read",))
    return _specs(ClaimSpec(requests, tuple(matches), tuple(dict.fromkeys(unseen))))


def _parent(alternative: Alternative) -> str:
    return alternative.name.partition("/")[0]


def _request(item: Fields, unseen: list[str]) -> tuple[Alternative, ...]:
    name, options = item.required("name"), item.children("firstAvailable")
    if bool(options) == item.has("exactly"):
        item.fail("", "takes either exactly or firstAvailable")
    if not options:
        return (_alternative(item.child("exactly"), name, unseen),)
    return tuple(_alternative(o, f"{name}/{o.required('name')}", unseen) for o in options)


def _alternative(fields: Fields, name: str, unseen: list[str]) -> Alternative:
    unseen += _unknown(fields, _REQUEST_FIELDS, "request")
    everything = fields.choice("allocationMode", ("ExactCount", "All")) == "All"
    return Alternative(
        name=name,
        device_class=fields.required("deviceClassName"),
        selectors=_selectors(fields),
        number=None if everything else fields.integer("count", 1, 1, _INT64),
        admin=fields.flag("adminAccess"),
        tolerations=tuple(
            Toleration(
                t.text("key"), t.text("operator", "Equal"), t.text("value"), t.text("effect")
            )
            for t in fields.children("tolerations")
        ),
    )


def _unknown(fields: Fields, known: frozenset[str], holder: str) -> list[str]:
    return [
        f"the device {holder} field {show(key)}"
        for key, value in fields.raw.items()
        if value and key not in known
    ]
