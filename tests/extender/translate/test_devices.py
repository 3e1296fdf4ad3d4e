from fractions import Fraction

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from extender.files.loader import load
from extender.objects.devices import Alternative, Consumer, Match, Value
from extender.translate.devices import read_claim, read_slice
from extender.translate.errors import BadInput
from extender.translate.kinds import kind_of, read
from tests.extender.devices.builders import (
    BIG,
    GPU,
    SAME_NUMA,
    allocated,
    ask,
    claim,
    device_class,
    pool,
    template,
    thing,
)  # fmt: skip
from tests.extender.devices.expressions import DEVICE
from tests.extender.translate.mutation import mutated

CHOICE = claim("c", [ask(2, BIG), ask("all")], constraints=[SAME_NUMA | {"requests": ["r0/s1"]}])


def test_names_without_a_domain_are_in_the_drivers():
    [device] = read_slice(pool("a", [DEVICE])).devices
    assert device.attributes[f"{GPU}/index"] == Value("int", 3)
    assert device.attributes["example.com/numa"] != Value("bool", True)
    assert device.capacity == {f"{GPU}/memory": Value("quantity", Fraction(80 * 2**30))}


def test_alternatives_and_constraints():
    spec = read_claim(CHOICE).spec
    first, second = Alternative("r0/s0", GPU, (BIG,), 2), Alternative("r0/s1", GPU, (), None)
    assert spec.requests == ((first, second),)
    assert spec.matches == (Match("example.com/numa", frozenset({"r0/s1"})),)
    assert [spec.matches[0].covers(each) for each in (first, second)] == [False, True]


def test_admin_access_holds_no_device():
    raw = allocated("c", "a", [0, 1], ["p"])
    raw["status"]["allocation"]["devices"]["results"][0]["adminAccess"] = True
    record = read_claim(raw)
    assert (record.devices, record.pods) == (((GPU, "a", "d1"),), (Consumer("p", "p"),))


def test_a_claim_that_cannot_be_read_keeps_its_devices():
    raw = allocated("c", "a", [0]) | {"spec": claim("c", ask(allocationMode="Newer"))["spec"]}
    record = read_claim(raw)
    assert record.devices == ((GPU, "a", "d0"),)
    assert record.spec.unseen
    assert "allocationMode" in record.error


@pytest.mark.parametrize(
    ("raw", "field"),
    [
        (claim("x", ask(0)), "spec.devices.requests[0].exactly.count"),
        (template("x", {}), "spec.spec.devices.requests[0].exactly.deviceClassName"),
        (thing("ResourceClaimTemplate", "x", spec=CHOICE["spec"]), "spec.devices"),
        (
            thing("ResourceClaim", "x", spec={"devices": {"requests": [{"name": "r"} | ask()]}}),
            "spec.devices.requests[0]",
        ),
        (
            claim("x", ask(), constraints=[SAME_NUMA | {"requests": ["r9"]}]),
            "spec.devices.constraints[0].requests",
        ),
        (pool("x", [], allNodes=True, nodeName="a"), "spec"),
        (
            pool("x", [{"capacity": {"memory": {"value": "8GB"}}}]),
            "spec.devices[0].capacity.memory.value",
        ),
        (pool("x", [{"attributes": {"model": "big"}}]), "spec.devices[0].attributes.model"),
        (device_class("x", selectors=[{"cel": {}}]), "spec.selectors[0].cel.expression"),
    ],
)
def test_a_bad_manifest_names_its_file_and_field(tmp_path, raw, field):
    path = tmp_path / "bad.yaml"
    path.write_text(yaml.safe_dump(raw))
    with pytest.raises(BadInput) as caught:
        load([str(path)])
    assert caught.value.field == field
    assert "bad.yaml" in caught.value.where


@pytest.mark.parametrize(
    "sample",
    [pool("a", [DEVICE]), device_class(GPU), CHOICE, allocated("c", "a", [0], ["p"])],
    ids=["slice", "class", "claim", "allocated"],
)
@settings(max_examples=25, deadline=None)
@given(data=st.data())
def test_a_damaged_object_is_read_or_refused(sample, data):
    try:
        outcome = read(kind_of(sample), data.draw(mutated(sample)))
    except BadInput as error:
        outcome = error.problem
    assert outcome
