"""For tests of faults: gangsat behind a fault proxy, and what it says of itself.

A module that imports `proxy` and `cluster` gets a `cluster` whose gangsat reaches the API server
through that proxy, also after `cluster.extender.restart()`.
"""

import contextlib
import http.client

import orjson
import pytest

from extender.objects.names import PLAN_ANNOTATION
from extender.sandbox import builders
from tests.e2e.harness.cluster import Cluster, annotation, flatten
from tests.e2e.harness.releases import needs
from tests.e2e.harness.waiting import TIMEOUT, eventually
from tests.e2e.proxies.faults import FaultProxy

# The steps of a plan, as the proxy chooses requests.
RECORDS = {"method": "PATCH", "path": "/pods/", "body": f'"{PLAN_ANNOTATION}": "'}
MARKS = {"method": "PATCH", "path": "/pods/", "body": "PreemptionByScheduler"}
DELETIONS = {"method": "DELETE", "path": "/pods/", "when": lambda c: not c.json().get("dryRun")}
BINDINGS = {"method": "POST", "path": "/binding$"}


@pytest.fixture(scope="module")
def proxy(control_plane):
    with FaultProxy(control_plane) as proxy:
        proxy.flags = ("--kubeconfig", str(proxy.kubeconfig()))
        yield proxy


@pytest.fixture
def cluster(request, api, stack, proxy):
    flags = [flag for mark in request.node.iter_markers("extender") for flag in mark.args]
    stack.ensure((*flags, *proxy.flags))
    proxy.calls[:] = proxy.requests(watch=True)
    with Cluster(api, stack) as cluster:
        yield cluster
    proxy.clear()


def gauge(extender, name):
    lines = extender.get("/metrics")[1].splitlines()
    [value] = [line.split()[1] for line in lines if line.startswith(f"gangsat_{name} ")]
    return float(value)


def wait_gauge(extender, name, value):
    __tracebackhide__ = True
    eventually(lambda: gauge(extender, name) == value, f"gangsat_{name} to be {value}")


def logged(extender, event, **fields):
    """The log lines of that event which have these fields, over all runs of the process."""
    lines = []
    for text in extender.log.read_bytes().splitlines():
        with contextlib.suppress(orjson.JSONDecodeError):
            lines.append(orjson.loads(text))
    return [line for line in lines if (fields | {"event": event}).items() <= line.items()]


def record_of(pod):
    return orjson.loads(annotation(pod, PLAN_ANNOTATION) or "{}")


def owned(items):
    """The same objects, with a controller that would recreate each pod."""
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "owner", "uid": "0-0"}
    items = list(flatten([items]))
    for item in items:
        if item["kind"] == "Pod":
            item["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return items


def gather_all_but(cluster, proxy, job, absent, extender=None):
    """Creates a gang that fits, and brings all its members to the barrier but one.

    That one sleeps on because its wakes are swallowed. Returns the fault that does so.
    """
    needs(cluster.plane, 30, "a way to keep a pod asleep that only an extender turned away")
    group, *pods = job
    name = group["metadata"]["name"]
    cluster.create(pods)
    for each in pods:
        cluster.wait_reason(each["metadata"]["name"], f"PodGroup {name} of")
    # Those reasons wake the members. Once the scheduler has tried a later pod, it has seen them.
    later = cluster.create(builders.pod("later", 0, nodeSelector={"no": "node"}))
    cluster.assert_pending(pods, later)
    cluster.delete(later)
    asleep = proxy.fail(200, method="PATCH", path=f"/pods/{absent}/", times=None)
    cluster.create(group)
    wait_gauge(extender or cluster.extender, "barrier_pods", len(pods) - 1)
    return asleep


def call_bind(extender, pod, node, **changes):
    """Calls `bind` as the scheduler would. Returns a function that waits for the error text."""
    meta = pod["metadata"]
    body = {"PodName": meta["name"], "PodNamespace": meta["namespace"], "PodUID": meta["uid"]}
    connection = http.client.HTTPConnection("127.0.0.1", extender.port, timeout=TIMEOUT)
    connection.request("POST", "/bind", orjson.dumps(body | {"Node": node} | changes))

    def error():
        with contextlib.closing(connection):
            return orjson.loads(connection.getresponse().read())["Error"]

    return error
