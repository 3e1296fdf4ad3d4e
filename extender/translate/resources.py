"""Resource lists, and a pod's effective request as kube-scheduler 1.37 computes it."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from extender.objects.needs import Amounts
from extender.translate.fields import Fields
from extender.translate.quantity import Overflow, millis
from extender.translate.sharing import pool, share
from solver.problem import MAX_AMOUNT

# Thousandths of every resource: the scheduler adds first and rounds last.
Millis: TypeAlias = dict[str, int]

_amounts: Callable[[Amounts], Amounts] = pool(4096)


def resource_list(parent: Fields, key: str) -> Millis:
    """A quantity past 64 bits is an error, but still counts as the most that there can be."""
    found = {}
    fields = parent.child(key)
    for name, value in fields.raw.items():
        try:
            found[share(str(name))] = 0 if value is None else millis(value)
        except ValueError as error:
            fields.fail(str(name), str(error))
            if isinstance(error, Overflow):
                found[str(name)] = 2**63 * 1000
    return found


def whole(name: str, amount: int) -> int:
    """From thousandths to the unit that the resource is counted in."""
    return amount if name == "cpu" else -(-amount // 1000)


def amounts(resources: Millis) -> Amounts:
    """Clamped to what the solver can count."""
    return _amounts(
        tuple(sorted((n, min(whole(n, a), MAX_AMOUNT)) for n, a in resources.items() if a))
    )


def added(lists: Iterable[Millis]) -> Millis:
    total: Millis = {}
    for resources in lists:
        for name, amount in resources.items():
            total[name] = total.get(name, 0) + amount
    return total


def greatest(lists: Iterable[Millis]) -> Millis:
    most: Millis = {}
    for resources in lists:
        for name, amount in resources.items():
            most[name] = max(most.get(name, 0), amount)
    return most


def is_sidecar(container: Fields) -> bool:
    return container.text("restartPolicy") == "Always"


def is_pod_level(name: str) -> bool:
    """Whether `spec.resources` can state this resource."""
    return name in ("cpu", "memory") or name.startswith("hugepages-")


def requested(container: Fields) -> Millis:
    return resource_list(container.child("resources"), "requests")


def limited(container: Fields) -> Millis:
    return resource_list(container.child("resources"), "limits")


def peak(spec: Fields, use: Callable[[Fields], Millis]) -> Millis:
    """The most that the containers use at once: an init container runs beside earlier sidecars."""
    sidecars: Millis = {}
    stages = []
    for container in spec.children("initContainers"):
        running = added([sidecars, use(container)])
        if is_sidecar(container):
            sidecars = running
        else:
            stages.append(running)
    return greatest([added([sidecars, *map(use, spec.children("containers"))]), *stages])


def effective_request(spec: Fields, status: Fields | None, infeasible: bool) -> Amounts:
    """With the pod's slot. `status` is given for a bound pod, which may be mid-resize.

    `infeasible` says that the kubelet has refused the resize, so the spec's amounts do not count.
    """
    total = peak(spec, requested)
    pod_level = requested(spec)
    if status is not None:
        allocated, actuated = _in_use(spec, status, infeasible)
        total = greatest([{} if infeasible else total, allocated, actuated])
        if pod_level and status.has("resources"):
            stated = {} if infeasible else pod_level
            most = greatest([stated, *_pod_status(spec, status)])
            pod_level = {name: most[name] for name in pod_level if name in most}
    total.update({name: amount for name, amount in pod_level.items() if is_pod_level(name)})
    total = added([total, resource_list(spec, "overhead")])
    total["pods"] = 1000
    if status is None:
        for name, amount in total.items():
            if whole(name, amount) > MAX_AMOUNT:
                spec.fail("containers", f"the request for {name[:320]} is above {MAX_AMOUNT}")
    return amounts(total)


def limits_of(spec: Fields) -> Amounts:
    return amounts(peak(spec, limited))


def _pod_status(spec: Fields, status: Fields) -> tuple[Millis, Millis]:
    """What is allocated and applied to the whole pod, less the overhead that the kubelet adds."""
    overhead = resource_list(spec, "overhead")
    allocated, actuated = (
        {name: max(0, amount - overhead.get(name, 0)) for name, amount in reported.items()}
        for reported in (resource_list(status, "allocatedResources"), requested(status))
    )
    return allocated, actuated


def _in_use(spec: Fields, status: Fields, infeasible: bool) -> tuple[Millis, Millis]:
    """What the kubelet has set aside for the containers, and what it has applied to them."""
    if status.has("allocatedResources") and status.child("resources").has("requests"):
        return _pod_status(spec, status)
    reports = {
        report.text("name"): report
        for key in ("containerStatuses", "initContainerStatuses")
        for report in status.children(key)
    }

    def allocated(container: Fields) -> Millis:
        report = reports.get(container.text("name"))
        if report is not None and report.has("allocatedResources"):
            return resource_list(report, "allocatedResources")
        return {} if infeasible else requested(container)

    def actuated(container: Fields) -> Millis:
        report = reports.get(container.text("name"))
        if report is not None and report.child("resources").has("requests"):
            return requested(report)
        return allocated(container)

    return peak(spec, allocated), peak(spec, actuated)
