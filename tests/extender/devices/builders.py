"""Objects of resource.k8s.io/v1, and a way to plan with them."""

import copy
import itertools

from extender.cluster.intake import cluster_of
from extender.objects.policy import Policy
from extender.sandbox import builders
from extender.sandbox.builders import PRIORITIES, RACK
from extender.simulation.planner import plan_all

GPU, LINK, NIC = "gpu.example.com", "link.example.com", "nic.example.com"
BIG = f'device.attributes["{GPU}"].model == "big"'
SMALL = f'device.attributes["{GPU}"].model == "small"'
SAME_NUMA = {"matchAttribute": "example.com/numa"}


def thing(kind, name, **rest):
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, **rest}


def selectors(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def device_class(driver, **spec):
    spec = {"selectors": selectors(f'device.driver == "{driver}"')} | spec
    return thing("DeviceClass", driver, spec=spec)


def device(model="big", numa=0, **fields):
    attributes = {"model": {"string": model}, "example.com/numa": {"int": numa}}
    return {"attributes": attributes} | fields


def devices(count, model="big", numa=0, **fields):
    return [device(model, numa, **fields) for _ in range(count)]


def pool(name, items, driver=GPU, *, generation=1, slices=1, suffix="", **reach):
    """One slice, on the node `name` unless `reach` says otherwise. Devices are d0, d1 and so on."""
    spec = {
        "driver": driver,
        "pool": {"name": name, "generation": generation, "resourceSliceCount": slices},
        "devices": [{"name": f"d{i}{suffix}"} | item for i, item in enumerate(items)],
    }
    return thing(
        "ResourceSlice", f"{name}-{driver}{suffix}", spec=spec | (reach or {"nodeName": name})
    )


def in_rack(rack):
    expression = {"key": RACK, "operator": "In", "values": [rack]}
    return {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}


def on_node(name):
    field = {"key": "metadata.name", "operator": "In", "values": [name]}
    return {"nodeSelectorTerms": [{"matchFields": [field]}]}


def rack_pool(rack, count=1):
    return pool(rack, devices(count), LINK, nodeSelector=in_rack(rack))


def machine(name, items, **options):
    return [builders.node(name, 0, **options), pool(name, items)]


def ask(count=1, *expressions, of=GPU, **fields):
    amount = {"allocationMode": "All"} if count == "all" else {"count": count}
    chosen = {"selectors": selectors(*expressions)} if expressions else {}
    return {"deviceClassName": of} | amount | chosen | fields


def claim_spec(*asks, constraints=()):
    """A list among `asks` is a `firstAvailable`."""
    requests = [
        {"name": f"r{i}", "firstAvailable": [{"name": f"s{j}"} | a for j, a in enumerate(each)]}
        if isinstance(each, list)
        else {"name": f"r{i}", "exactly": each}
        for i, each in enumerate(asks)
    ]
    return {"devices": {"requests": requests, "constraints": list(constraints)}}


def template(name, *asks, **options):
    return thing("ResourceClaimTemplate", name, spec={"spec": claim_spec(*asks, **options)})


def claim(name, *asks, **options):
    return thing("ResourceClaim", name, spec=claim_spec(*asks, **options))


def allocated(name, where, numbers, pods=(), driver=GPU, reach=None):
    """A claim that has these devices of the pool `where`. A pod's UID is its name."""
    results = [
        {"request": "r0", "driver": driver, "pool": where, "device": f"d{n}"} for n in numbers
    ]
    status = {
        "allocation": {"devices": {"results": results}, "nodeSelector": reach or on_node(where)},
        "reservedFor": [{"resource": "pods", "name": pod, "uid": pod} for pod in pods],
    }
    return claim(name, ask(len(results), of=driver)) | {"status": status}


def each(name):
    return {"name": name, "resourceClaimTemplateName": name}


def named(name):
    return {"name": name, "resourceClaimName": name}


def gang(name, size, *entries, **options):
    return builders.gang(name, size, 0, resourceClaims=list(entries), **options)


def pod(name, *entries, **options):
    return builders.pod(name, 0, resourceClaims=list(entries), **options)


def holder(name, node, numbers, priority="low", **options):
    """A running pod with a claim of its own."""
    running = pod(name, named(name), node=node, priority=priority, **options)
    return [running, allocated(name, node, numbers, [name])]


def stored(*objects):
    """The objects, which lists may nest, as an API server would keep them."""
    clock = itertools.count()

    def store(item):
        if isinstance(item, list | tuple):
            return [kept for inner in item for kept in store(inner)]
        item, tick = copy.deepcopy(item), next(clock)
        created = f"2026-01-01T00:00:00.{tick:06}Z"
        item["metadata"] |= {"uid": item["metadata"]["name"], "creationTimestamp": created}
        if item["kind"] == "Pod":
            named = PRIORITIES.get(item["spec"].get("priorityClassName"), 0)
            item["spec"].setdefault("priority", named)
        return [item]

    return store(objects)


def cluster(*objects):
    return cluster_of(stored(*map(device_class, (GPU, LINK, NIC)), *objects))


def plans(*objects, **policy):
    """Each tree's decision, in queue order."""
    policy = Policy(**{"schedulers": None} | policy)
    return [result.decision for result in plan_all(cluster(*objects), policy)]


def plan(*objects, **policy):
    [decision] = plans(*objects, **policy)
    return decision


def nodes_of(decision):
    return sorted(assignment.node for assignment in decision.assignments)


def victims_of(decision):
    return sorted(pod.name for pod in decision.victim_pods)


def mig(name, gpus=1):
    """A node whose GPUs are cut on demand: whole, in halves, or in quarters."""
    cuts = {"whole": [(0, 4)], "half": [(0, 2), (2, 4)], "quarter": [(n, n + 1) for n in range(4)]}

    def counters(start, end):
        slices = {f"slice-{n}": {"value": "1"} for n in range(start, end)}
        return slices | {"memory": {"value": f"{10 * (end - start)}Gi"}}

    items = [
        device(cut, consumesCounters=[{"counterSet": f"gpu-{gpu}", "counters": counters(*span)}])
        for gpu in range(gpus)
        for cut, spans in cuts.items()
        for span in spans
    ]
    made = pool(name, items)
    made["spec"]["sharedCounters"] = [
        {"name": f"gpu-{gpu}", "counters": counters(0, 4)} for gpu in range(gpus)
    ]
    return [builders.node(name, 0), made]


def cut(name):
    return template(name, ask(1, f'device.attributes["{GPU}"].model == "{name}"'))


def taint_rule(selector, effect="NoSchedule"):
    spec = {"deviceSelector": selector, "taint": {"key": "example.com/broken", "effect": effect}}
    rule = thing("DeviceTaintRule", "broken", spec=spec)
    return rule | {"apiVersion": "resource.k8s.io/v1alpha3"}
