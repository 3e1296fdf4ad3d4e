import gc
import sys

import pytest

from extender.objects.group import GroupKey
from extender.objects.job import JobKey
from extender.objects.needs import HostPort, PodTerm, SpreadTerm, Swap
from extender.objects.pod import ClaimUse, Pod
from extender.objects.selectors import Selector
from extender.translate.errors import BadInput
from extender.translate.needs import REQUIRED
from extender.translate.pod import read_pod
from extender.translate.selectors import parse_selector
from solver.problem import MAX_AMOUNT
from tests.extender.translate.builders import GI, container, pod, sidecar


def report(name="main", allocated=None, actuated=None):
    resources = actuated and {"requests": {"cpu": actuated}}
    return {
        "name": name,
        "allocatedResources": allocated and {"cpu": allocated},
        "resources": resources,
    }


def bound(*reports, infeasible=False, **status):
    conditions = [{"type": "PodResizePending", "reason": "Infeasible"}] * infeasible
    status |= {"containerStatuses": list(reports), "conditions": conditions}
    return {"nodeName": "n", "status": status}


TWO = {"containers": [container(cpu="2")]}
POD_LEVEL = TWO | {"resources": {"requests": {"cpu": "3"}}}


@pytest.mark.parametrize(
    ("fields", "millicores"),
    [
        pytest.param({"containers": [container(cpu="1"), container(cpu=0.5)]}, 1500, id="sum"),
        pytest.param(TWO | {"initContainers": [container(cpu="3")]}, 3000, id="a larger init"),
        pytest.param(TWO | {"initContainers": [sidecar(cpu="3")]}, 5000, id="a sidecar adds"),
        pytest.param(
            TWO | {"initContainers": [sidecar(cpu="1"), container(cpu="4")]},
            5000,
            id="an init runs beside earlier sidecars",
        ),
        pytest.param(
            TWO | {"initContainers": [container(cpu="4"), sidecar(cpu="1")]},
            4000,
            id="but not beside later ones",
        ),
        pytest.param(
            POD_LEVEL | {"overhead": {"cpu": "250m"}}, 3250, id="pod level, then overhead"
        ),
        pytest.param(TWO | bound(report(allocated="3", actuated="4")), 4000, id="shrinking"),
        pytest.param(TWO | bound(report(allocated="1", actuated="1")), 2000, id="growing"),
        pytest.param(
            TWO | bound(report(allocated="1"), infeasible=True), 1000, id="refused growth"
        ),
        pytest.param(
            {"containers": [container("a", cpu="1"), container("b", cpu="3")]}
            | bound(report("a", "3", "3"), report("b", "1", "1")),
            4000,
            id="the maximum is of totals, not of containers",
        ),
        pytest.param(
            POD_LEVEL
            | bound(resources={"requests": {"cpu": "5"}}, allocatedResources={"cpu": "4"}),
            5000,
            id="a pod-level resize",
        ),
        pytest.param(
            TWO | {"status": {"containerStatuses": [report(allocated="9")]}},
            2000,
            id="a pending pod's status does not count",
        ),
    ],
)
def test_effective_request(fields, millicores):
    record = read_pod(pod(**fields))
    assert (record.needs.requests, record.error) == ((("cpu", millicores), ("pods", 1)), "")


def test_amounts_are_added_before_rounding_and_pod_level_keeps_other_resources():
    half = container(memory="500m", cpu="0", **{"x.io/gpu": "1"})
    raw = pod(containers=[half, half], resources={"requests": {"x.io/gpu": "9"}})
    assert read_pod(raw).needs.requests == (("memory", 1), ("pods", 1), ("x.io/gpu", 2))


@pytest.mark.parametrize(
    ("memory", "node", "error"),
    [
        ("1Ei", "n", ""),
        ("1Ei", "", f"spec.containers: the request for memory is above {MAX_AMOUNT}"),
        ("9Ei", "n", "spec.containers[0].resources.requests.memory: '9Ei' does not fit 64 bits"),
    ],
)
def test_a_huge_request_still_fills_its_node(memory, node, error):
    record = read_pod(pod(containers=[container(memory=memory, cpu="1")], nodeName=node))
    assert dict(record.needs.requests) == {"cpu": 1000, "memory": MAX_AMOUNT, "pods": 1}
    assert record.error == error


def test_every_field():
    raw = pod(
        labels={"gangsat.io/pod-group": "g"},
        annotations={"gangsat.io/plan": "{}", "gangsat.io/waiting": "why"},
        meta={
            "uid": "u",
            "creationTimestamp": "1970-01-01T00:01:00Z",
            "deletionTimestamp": "1970-01-01T01:03:00+01:00",
            "ownerReferences": [{"kind": "A", "name": "a"}, {"kind": "B", "controller": True}],
        },
        status={
            "phase": "Failed",
            "startTime": "1970-01-01T00:02:00Z",
            "nominatedNodeName": "m",
            "conditions": [
                {"type": "PodScheduled", "status": "False"},
                {"type": "DisruptionTarget", "status": "True", "message": "for x"},
            ],
            "resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "p-gpu-1"}],
        },
        nodeName="n",
        schedulerName="gangsat",
        priority=-5,
        preemptionPolicy="Never",
        restartPolicy="OnFailure",
        schedulingGates=[{"name": "x"}],
        volumes=[
            {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "b", "ephemeral": {}},
            {"name": "c", "iscsi": {}},
            {"name": "d", "emptyDir": {}},
        ],
        resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "t"}],
        fromTheFuture={"a": 1},
    )
    record = read_pod(raw)
    assert record.needs.unseen[0] == "spec.volumes.iscsi"
    assert record == Pod(
        "team",
        "p",
        "u",
        record.needs,
        {"gangsat.io/pod-group": "g"},
        created=60,
        started=120,
        node="n",
        nominated="m",
        scheduler="gangsat",
        priority=-5,
        may_preempt=False,
        gated=True,
        unschedulable=True,
        failed=True,
        deadline=180,
        disruption="for x",
        group=GroupKey("scheduling.gangsat.io", "team", "g"),
        jobs=(JobKey("B", "team", ""),),
        controller="B",
        ends=True,
        volumes=("data", "p-b"),
        claims=(ClaimUse("gpu", "p-gpu-1", "t"),),
        record="{}",
        waiting="why",
    )


def test_host_ports():
    main = {"ports": [{"containerPort": 80}, {"hostPort": 53, "protocol": "UDP", "hostIP": "::1"}]}
    early = [{"ports": [{"hostPort": 1}]}, sidecar() | {"ports": [{"hostPort": 2}]}]
    ports = (HostPort(2), HostPort(53, "UDP", "::1"))
    assert read_pod(pod(containers=[main], initContainers=early)).needs.ports == ports
    on_host = pod(containers=[main], initContainers=early, hostNetwork=True)
    assert read_pod(on_host).needs.ports == (*ports, HostPort(80))


def test_pod_terms_default_to_the_pods_own_namespace():
    terms = [
        {"topologyKey": "k", "labelSelector": {"matchLabels": {"a": "b"}}},
        {"topologyKey": "k", "namespaceSelector": {}},
    ]
    for namespace in ("one", "two"):
        raw = pod(meta={"namespace": namespace}, affinity={"podAntiAffinity": {REQUIRED: terms}})
        assert read_pod(raw).needs.anti_affinity == (
            PodTerm("k", parse_selector("a=b"), frozenset({namespace})),
            PodTerm("k", None, frozenset(), Selector()),
        )


def test_spread_takes_match_label_keys_from_each_pod():
    hard = {"topologyKey": "k", "maxSkew": 2, "minDomains": 3, "nodeTaintsPolicy": "Honor"}
    hard |= {"labelSelector": {"matchLabels": {"a": "b"}}, "matchLabelKeys": ["rev", "absent"]}
    constraints = [hard, hard | {"whenUnsatisfiable": "ScheduleAnyway"}]
    for revision in "12":
        raw = pod(labels={"rev": revision}, topologySpreadConstraints=constraints)
        selector = parse_selector(f"a=b,rev={revision}")
        assert read_pod(raw).needs.spread == (SpreadTerm("k", selector, 2, 3, True, True),)


BURSTABLE = container(memory="1Gi", limits={"memory": "3Gi"})


@pytest.mark.parametrize(
    ("fields", "swap"),
    [
        (
            {"containers": [BURSTABLE, container(memory="2Gi")]},
            Swap("require", 5 * GI, ((GI, 3 * GI), (2 * GI, 0))),
        ),
        ({}, Swap("require", denied="its QoS class is BestEffort, not Burstable")),
        (
            {"containers": [container(cpu=1, memory=GI, limits={"cpu": 1, "memory": "1Gi"})]},
            Swap("require", GI, denied="its QoS class is Guaranteed, not Burstable"),
        ),
        (
            {"containers": [container(memory="1Gi", limits={"memory": "1Gi"})]},
            Swap(
                "require", GI, (), "each container's memory request is zero or equal to its limit"
            ),
        ),
        (
            {"containers": [BURSTABLE], "priority": 2_000_000_000},
            Swap("require", 3 * GI, denied="it is a static or system-critical pod"),
        ),
    ],
)
def test_swap(fields, swap):
    assert read_pod(pod(annotations={"gangsat.io/swap": "require"}, **fields)).needs.swap == swap


def test_a_malformed_swap_annotation_is_only_a_note():
    record = read_pod(pod(annotations={"gangsat.io/swap": "yes\nplease"}))
    assert (record.needs.swap, record.error) == (None, "")
    assert "'yes\\nplease'" in record.notes[0]


@pytest.mark.parametrize(
    ("fields", "admitted"),
    [
        ({"labels": {"kueue.x-k8s.io/queue-name": "q"}}, False),
        ({"labels": {"kueue.x-k8s.io/podset": "main"}}, True),
        ({"annotations": {"kueue.x-k8s.io/workload": "w"}}, True),
        (
            {
                "labels": {"kueue.x-k8s.io/managed": "true"},
                "schedulingGates": [{"name": "kueue.x-k8s.io/admission"}],
            },
            False,
        ),
    ],
)
def test_kueue(fields, admitted):
    assert (read_pod(pod(**fields)).kueue_workload is not None) is admitted


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"priority": "high"}, "spec.priority"),
        ({"priority": 2**31}, "spec.priority"),
        ({"labels": {"a": 1}}, "metadata.labels.a"),
        ({"tolerations": {"key": "a"}}, "spec.tolerations"),
        ({"overhead": {"memory": "-1"}}, "spec.overhead.memory"),
        ({"meta": {"creationTimestamp": "today"}}, "metadata.creationTimestamp"),
    ],
)
def test_a_bad_field_is_named_and_the_rest_is_kept(fields, field):
    for _ in ("first", "cached"):
        record = read_pod(pod(nodeName="n", **TWO, **fields))
        assert record.error.startswith(f"{field}: ")
        assert (record.node, record.needs.requests) == ("n", (("cpu", 2000), ("pods", 1)))


def test_a_pod_without_a_name_raises():
    with pytest.raises(BadInput) as caught:
        read_pod(pod(name=""))
    assert caught.value.field == "metadata.name"


def test_replicas_share_their_records():
    first, second = (read_pod(pod(name, {"app": "x"}, nodeName=name, **TWO)) for name in "ab")
    assert first.needs is second.needs
    assert first.labels is second.labels


def test_memory_stays_flat_when_no_two_pods_are_alike():
    def churn(numbers):
        for i in numbers:
            labels = {f"{key}-{i:06}": f"{key}+{i:06}" for key in "abcd"}
            read_pod(pod(labels=labels, nodeSelector={"id": f"{i:06}"}))
        gc.collect()
        return sys.getallocatedblocks()

    full = churn(range(5000))
    assert churn(range(5000, 8000)) - full < 1000
