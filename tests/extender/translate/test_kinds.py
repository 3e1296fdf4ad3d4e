import copy
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from extender.objects.node import Node, Taint
from extender.objects.others import Budget, Namespace, PriorityClass, VolumeClaim
from extender.translate.errors import BadInput
from extender.translate.kinds import NODE, POD, kind_of, read
from solver.problem import MAX_AMOUNT
from tests.extender.translate.builders import GI, expression, node, pod, records, thing
from tests.extender.translate.mutation import mutated

SAMPLES = list(yaml.safe_load_all(Path(__file__).with_name("samples.yaml").read_text()))


def test_kind_of():
    assert (kind_of(pod()), kind_of(node())) == (POD, NODE)
    for raw in ({}, thing("scheduling.run.ai/v2", "PodGroup"), {"apiVersion": [], "kind": "Pod"}):
        assert kind_of(raw) is None


def test_node():
    status = {
        "capacity": {"memory": "8Gi"},
        "allocatable": {"cpu": "3920m", "ephemeral-storage": "1Ei", "hugepages-2Mi": "0"},
        "nodeInfo": {"swap": {"capacity": GI}},
    }
    taints = [{"key": "ToBeDeletedByClusterAutoscaler", "value": "1", "effect": "NoSchedule"}]
    assert records(node(status=status, taints=taints)) == (
        Node(
            "n",
            allocatable=(("cpu", 3920), ("ephemeral-storage", MAX_AMOUNT)),
            taints=(Taint("ToBeDeletedByClusterAutoscaler", "1"),),
            leaving=True,
            memory=8 * GI,
            swap=GI,
        ),
    )
    assert records(node(labels={"gangsat.io/swap-behavior": "NoSwap"}, status=status))[0].swap == 0


def test_a_bad_node_names_the_field():
    (record,) = records(node(status={"allocatable": {"cpu": "1e30", "pods": "9"}}))
    assert record.error == "status.allocatable.cpu: '1e30' does not fit 64 bits"
    assert dict(record.allocatable)["pods"] == 9


@pytest.mark.parametrize(
    ("raw", "record"),
    [
        (
            thing(
                "policy/v1",
                "PodDisruptionBudget",
                status={"disruptionsAllowed": 2, "disruptedPods": {"p": "2026-01-01T00:00:00Z"}},
            ),
            Budget("team", "g", None, 2, frozenset({"p"})),
        ),
        (thing("v1", "Namespace"), Namespace("g", {"kubernetes.io/metadata.name": "g"})),
        (
            thing("scheduling.k8s.io/v1", "PriorityClass")
            | {"value": 7, "preemptionPolicy": "Never", "globalDefault": True},
            PriorityClass("g", 7, may_preempt=False, default=True),
        ),
        (
            thing("v1", "PersistentVolumeClaim", volumeName="v", accessModes=["ReadWriteOncePod"]),
            VolumeClaim("team", "g", "v", single_pod=True),
        ),
    ],
)
def test_smaller_kinds(raw, record):
    assert records(raw) == (record,)


def test_a_bad_smaller_kind_raises():
    selector = {"matchExpressions": [expression("a", "In")]}
    with pytest.raises(BadInput) as caught:
        records(thing("policy/v1", "PodDisruptionBudget", selector=selector))
    assert caught.value.field == "spec.selector.matchExpressions[0].values"


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda raw: raw["metadata"]["name"])
@settings(max_examples=40, deadline=None)
@given(data=st.data())
def test_a_damaged_object_is_read_or_refused_and_never_changed(sample, data):
    kind = kind_of(sample)
    carries_errors = all(hasattr(record, "error") for record in read(kind, sample))
    raw = data.draw(mutated(sample))
    before = repr(copy.deepcopy(raw))
    try:
        read(kind, raw)
    except BadInput as error:
        refusal = error.field
    else:
        refusal = None
    if carries_errors and refusal is not None:
        assert not isinstance(raw.get("metadata"), dict) or not _is_name(
            raw["metadata"].get("name")
        )
    assert repr(raw) == before


def _is_name(value):
    return isinstance(value, str) and value != ""


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda raw: raw["metadata"]["name"])
def test_the_samples_are_sound(sample):
    assert {getattr(record, "error", "") for record in records(sample)} == {""}
