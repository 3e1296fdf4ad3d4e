"""What the API server makes of deploy/crds/."""

import pytest

from extender.sandbox.builders import RACK, composite, pod_group
from extender.sandbox.errors import RequestFailed
from extender.sandbox.shipped import shipped
from tests.e2e.harness.commands import kubectl

EVERY_FIELD = {
    "parentCompositePodGroupName": "root",
    "workloadRef": {"workloadName": "job", "templateName": "workers"},
    "disruptionMode": {"all": {}},
    "schedulingConstraints": {"topology": [{"key": RACK}]},
    "priorityClassName": "high",
    "priority": 1000,
    "preemptionPolicy": "Never",
}
CLAIM = {"name": "link", "resourceClaimName": "fabric"}
both_kinds = pytest.mark.parametrize("build", [pod_group, composite])


@both_kinds
def test_every_field_is_kept(api, build):
    group = build("g", 2, **EVERY_FIELD)
    assert api.create(group)["spec"] == group["spec"]


@both_kinds
def test_disruption_mode_defaults_to_single(api, build):
    assert api.create(build("g", None))["spec"]["disruptionMode"] == {"single": {}}


@pytest.mark.parametrize(
    ("group", "said"),
    [
        (pod_group("g", 0), "minCount"),
        (composite("g", 0), "minGroupCount"),
        (pod_group("g", 1, schedulingPolicy={}), "exactly one of basic and gang"),
        (pod_group("g", 1, schedulingPolicy={"basic": {}, "gang": {"minCount": 1}}), "exactly one"),
        (composite("g", 1, schedulingPolicy={"gang": {"minCount": 1}}), "minCount"),
        (pod_group("g", 1, minCount=2), "spec.minCount"),
        (pod_group("g", 1, disruptionMode="all"), "disruptionMode"),
        (pod_group("g", 1, disruptionMode={"all": {}, "single": {}}), "exactly one of single"),
        (pod_group("g", 1, preemptionPolicy="Sometimes"), "preemptionPolicy"),
        (pod_group("g", 1, priority=2_000_000_000), "spec.priority"),
        (pod_group("g", 1, parent="Not A Name"), "parentCompositePodGroupName"),
        (pod_group("g", 1, topology="not a label"), "topology[0].key"),
        (pod_group("g", 1, schedulingConstraints={"topology": [{"key": "a"}] * 2}), "at most 1"),
        (pod_group("g", 1, resourceClaims=[{"name": "x"}]), "exactly one of resourceClaimName"),
        (composite("g", 1, resourceClaims=[CLAIM]), "resourceClaims"),
        (pod_group("g" * 64, 1), "at most 63 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_group_is_refused_with_the_field_named(api, group, said):
    with pytest.raises(RequestFailed) as refusal:
        api.create(group)
    assert said in str(refusal.value)


def test_min_count_may_change(api):
    api.create(pod_group("g", 2, resourceClaims=[CLAIM], **EVERY_FIELD))
    policy = {"gang": {"minCount": 5}}
    changed = api.patch("PodGroup", "g", {"spec": {"schedulingPolicy": policy}})
    assert changed["spec"]["schedulingPolicy"] == policy


@both_kinds
def test_no_other_field_may_be_added_removed_or_changed(api, build):
    kind = api.create(build("bare", 2))["kind"]
    api.create(build("full", 2, **EVERY_FIELD))
    changes = [("bare", field, value) for field, value in EVERY_FIELD.items()]
    changes += [("full", field, None) for field in EVERY_FIELD]
    changes += [
        ("full", "parentCompositePodGroupName", "other"),
        ("full", "schedulingConstraints", {"topology": [{"key": "zone"}]}),
        ("full", "workloadRef", {"templateName": "other"}),
        ("full", "priority", 1),
        ("full", "schedulingPolicy", {"gang": None, "basic": {}}),
    ]
    if kind == "PodGroup":
        changes.append(("bare", "resourceClaims", [CLAIM]))
    else:
        changes.append(("full", "schedulingPolicy", {"gang": {"minGroupCount": 1}}))
    for name, field, value in changes:
        with pytest.raises(RequestFailed, match=rf"{field} is immutable|only gang\.minCount"):
            api.patch(kind, name, {"spec": {field: value}})


def test_kubectl_applies_the_folder_and_prints_the_columns(api, control_plane):
    kubectl(control_plane, "apply", "-f", shipped("deploy/crds"))
    waiting = {"type": "PodGroupInitiallyScheduled", "status": "False", "reason": "Waiting"}
    api.create(pod_group("workers", 4, parent="train") | {"status": {"conditions": [waiting]}})

    header, row = kubectl(control_plane, "get", "podgroups", "-n", api.namespace).splitlines()

    assert header.split() == ["NAME", "MIN", "PARENT", "STATUS", "AGE"]
    assert row.split()[:4] == ["workers", "4", "train", "Waiting"]
