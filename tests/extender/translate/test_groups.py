import pytest

from extender.objects.group import Condition, Expected, GroupKey, PodGroup, Ref
from extender.translate.groups.common import MAX_GROUPS
from extender.translate.pod import read_pod
from tests.extender.translate.builders import GI, container, groups_of, pod, thing

OWN = "scheduling.gangsat.io/v1alpha1"
GANG = {"gangsat.io/gang": "true"}
TEMPLATE = {"spec": {"containers": [container(limits={"x.io/gpu": "2"})]}}
WORKER = (("pods", 1), ("x.io/gpu", 2))


def minimums(groups):
    assert not any(group.error for group in groups)
    return {group.key.name: group.minimum for group in groups}


def joins(raw, groups):
    """The name of the group that a pod belongs to."""
    record, keys = read_pod(raw), {group.key for group in groups}
    key = next((owner.group for owner in record.owners if owner.group in keys), record.group)
    return key.name if key in keys else None


@pytest.mark.parametrize(
    "version", [OWN, "scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1alpha3"]
)
def test_a_group_of_1_37(version):
    condition = {
        "type": "PodGroupInitiallyScheduled",
        "status": "False",
        "reason": "R",
        "message": "m",
    }
    raw = thing(
        version,
        "PodGroup",
        annotations={"gangsat.io/preferred-topology": "rack, zone"},
        status={
            "conditions": [condition],
            "resourceClaimStatuses": [{"name": "a", "resourceClaimName": "made"}],
        },
        schedulingPolicy={"gang": {"minCount": 3}},
        schedulingConstraints={"topology": [{"key": "region"}]},
        disruptionMode={"all": {}},
        parentCompositePodGroupName="root",
        workloadRef={"workloadName": "w"},
        priority=0,
        priorityClassName="c",
        preemptionPolicy="Never",
        resourceClaims=[{"name": name, "resourceClaimTemplateName": "t"} for name in "ab"],
    )
    api = version.partition("/")[0]
    assert groups_of(raw) == (
        PodGroup(
            GroupKey(api, "team", "g"),
            Ref(version, "PodGroup", "team", "g", ""),
            parent=GroupKey(api, "team", "root", composite=True),
            minimum=3,
            disrupt_all=True,
            topology="region",
            preferred_topology=("rack", "zone"),
            priority=0,
            priority_class="c",
            may_preempt=False,
            workload="w",
            claims=(("a", "made"), ("b", "")),
            condition=Condition(False, "R", "m"),
        ),
    )


def test_a_basic_composite_has_the_defaults():
    (group,) = groups_of(thing(OWN, "CompositePodGroup", schedulingPolicy={"basic": {}}))
    key = GroupKey("scheduling.gangsat.io", "team", "g", composite=True)
    assert group == PodGroup(key, group.ref, gang=False)


@pytest.mark.parametrize(("mode", "whole"), [(None, False), ("Pod", False), ("PodGroup", True)])
def test_v1alpha2(mode, whole):
    spec = {"schedulingPolicy": {"gang": {"minCount": 2}}, "disruptionMode": mode}
    spec["podGroupTemplateRef"] = {"workload": {"workloadName": "w"}}
    (group,) = groups_of(thing("scheduling.k8s.io/v1alpha2", "PodGroup", **spec))
    assert (group.minimum, group.disrupt_all, group.workload, group.error) == (2, whole, "w", "")


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"schedulingPolicy": None}, "spec.schedulingPolicy"),
        ({"schedulingPolicy": {"basic": {}, "gang": {"minCount": 1}}}, "spec.schedulingPolicy"),
        ({"schedulingPolicy": {"gang": {}}}, "spec.schedulingPolicy.gang.minCount"),
        ({"schedulingPolicy": {"gang": {"minCount": 0}}}, "spec.schedulingPolicy.gang.minCount"),
        ({"disruptionMode": "all"}, "spec.disruptionMode"),
        (
            {"schedulingConstraints": {"topology": [{"key": "a"}, {"key": "b"}]}},
            "spec.schedulingConstraints.topology",
        ),
    ],
)
def test_a_bad_group_names_the_field(spec, field):
    (group,) = groups_of(thing(OWN, "PodGroup", **{"schedulingPolicy": {"basic": {}}} | spec))
    assert group.error.startswith(f"{field}: ")


def test_a_malformed_preference_is_only_a_note():
    annotations = {"gangsat.io/preferred-topology": "rack;zone"}
    (group,) = groups_of(thing(OWN, "PodGroup", "g", annotations, schedulingPolicy={"basic": {}}))
    assert (group.preferred_topology, group.error) == ((), "")
    assert "'rack;zone'" in group.notes[0]


def coscheduling(**fields):
    return groups_of(thing("scheduling.x-k8s.io/v1alpha1", "PodGroup", **fields))


def volcano(**fields):
    return groups_of(thing("scheduling.volcano.sh/v1beta1", "PodGroup", **fields))


def volcano_pod(task=None, partition=None):
    annotations = {"scheduling.k8s.io/group-name": "g", "volcano.sh/task-spec": task}
    return pod(annotations=annotations, labels={"volcano.sh/partition-id": partition})


def test_coscheduling():
    (group,) = groups = coscheduling(minMember=4, scheduleTimeoutSeconds=9, minResources={"cpu": 4})
    assert (group.minimum, group.foreign, group.expected.total) == (4, True, (("cpu", 4000),))
    assert (group.disrupt_all, group.whole_up_to) == (True, 4)
    assert [note.split()[0] for note in group.notes] == ["spec.scheduleTimeoutSeconds"]
    assert joins(pod(labels={"scheduling.x-k8s.io/pod-group": "g"}), groups) == "g"


@pytest.mark.parametrize("adapter", [coscheduling, volcano])
def test_a_group_of_one_expects_its_min_resources(adapter):
    resources = {"cpu": "9", "requests.memory": "1Gi", "limits.cpu": 99, "count/pods": 1, "pods": 1}
    (group,) = adapter(minMember=1, minResources=resources)
    assert group.expected == Expected(total=(("cpu", 9000), ("memory", GI)), firm=False)


@pytest.mark.parametrize(
    ("fields", "mode"),
    [
        ({"annotations": {"gangsat.io/disruption-mode": "all"}}, (True, 0)),
        ({"annotations": {"gangsat.io/disruption-mode": "single"}}, (False, 0)),
        ({"labels": {"leaderworkerset.sigs.k8s.io/name": "l"}}, (True, 0)),
    ],
)
def test_what_overrides_the_mode_of_a_foreign_group(fields, mode):
    (group,) = volcano(minMember=2, **fields)
    assert (group.disrupt_all, group.whole_up_to) == mode


def test_volcano_tasks_are_leaves():
    groups = volcano(minMember=3, minTaskMember={"head": 1, "worker": 2, "spare": 0})
    assert minimums(groups) == {"g": 3, "g/head": 1, "g/worker": 2, "g/(other pods)": 0}
    assert [group.parent for group in groups] == [None, *[groups[0].key] * 3]
    assert [joins(volcano_pod(task), groups) for task in ("head", "spare", None)] == [
        "g/head",
        "g/(other pods)",
        "g/(other pods)",
    ]


@pytest.mark.parametrize(
    ("tasks", "note"), [({"a": 2, "b": 2}, "more than"), ({"a": 1, "b": 1}, "less than")]
)
def test_volcano_tasks_that_do_not_add_up_are_reported(tasks, note):
    groups = volcano(minMember=3, minTaskMember=tasks)
    assert minimums(groups) == {"g": 3}
    assert note in groups[0].notes[0]
    assert joins(volcano_pod("a"), groups) == "g"


def test_volcano_partitions_and_tiers():
    policy = {
        "subGroupSize": 2,
        "labelSelector": {"matchLabels": {"volcano.sh/task-spec": "w"}},
        "matchLabelKeys": ["volcano.sh/partition-id"],
        "networkTopology": {"highestTierName": "x.io/rack"},
    }
    soft = {"mode": "soft", "highestTierName": "x.io/zone"}
    groups = volcano(
        minMember=4, minTaskMember={"w": 4}, subGroupPolicy=[policy], networkTopology=soft
    )
    assert minimums(groups) == {"g": 3, "g/w/0": 2, "g/w/1": 2, "g/(other pods)": 0}
    assert [group.topology for group in groups] == ["", "x.io/rack", "x.io/rack", ""]
    assert (groups[0].preferred_topology, groups[0].notes) == (("x.io/zone",), ())
    assert joins(volcano_pod("w", "1"), groups) == "g/w/1"


def test_volcano_reports_each_field_that_it_does_not_honour():
    fields = {"queue": "q", "priorityClassName": "c", "subGroupPolicy": [{"subGroupSize": 2}]}
    (group,) = volcano(**fields, networkTopology={"highestTierAllowed": 1})
    assert [note.split()[0] for note in group.notes] == [
        "spec.queue",
        "spec.priorityClassName",
        "spec.subGroupPolicy[0]",
        "spec.networkTopology",
    ]


def job(annotations=GANG, **spec):
    return groups_of(thing("batch/v1", "Job", "g", annotations, **spec))


@pytest.mark.parametrize(
    ("annotations", "spec", "minimum", "whole"),
    [
        ({}, {}, 1, True),
        ({}, {"parallelism": 8, "completions": 3}, 3, True),
        ({"gangsat.io/min-count": "2"}, {"parallelism": 4}, 2, False),
        ({"gangsat.io/disruption-mode": "single"}, {"parallelism": 4}, 4, False),
    ],
)
def test_job(annotations, spec, minimum, whole):
    (group,) = job(GANG | annotations, **spec, suspend=True)
    assert (group.minimum, group.disrupt_all, group.suspended) == (minimum, whole, True)


@pytest.mark.parametrize("annotations", [None, {"gangsat.io/gang": "false"}])
def test_a_job_is_no_gang_unless_it_asks(annotations):
    assert job(annotations, parallelism=4) == ()


@pytest.mark.parametrize("name", ["gang", "min-count", "disruption-mode", "topology"])
def test_a_malformed_annotation_keeps_the_job_waiting_and_whole(name):
    (group,) = job(GANG | {f"gangsat.io/{name}": "a, b"}, parallelism=4)
    assert group.error.startswith(f"metadata.annotations.gangsat.io/{name}: ")
    assert group.error.endswith("not 'a, b'")
    assert group.disrupt_all


def test_a_pods_own_link_comes_before_its_job():
    owned = {"ownerReferences": [{"kind": "Job", "name": "g", "controller": True}]}
    assert joins(pod(meta=owned), job()) == "g"
    assert joins(pod(meta=owned, schedulingGroup={"podGroupName": "other"}), job()) is None


def role(name, replicas=1, size=1, annotations=None, **after):
    spec = {"parallelism": size, "template": TEMPLATE}
    return {
        "name": name,
        "replicas": replicas,
        "dependsOn": [{"name": other, "status": status} for other, status in after.items()],
        "template": {"metadata": {"annotations": annotations}, "spec": spec},
    }


def jobset(*roles, **spec):
    return groups_of(
        thing("jobset.x-k8s.io/v1alpha2", "JobSet", "g", GANG, replicatedJobs=list(roles), **spec)
    )


def test_jobset():
    racked = role("c", 2, 3, {"gangsat.io/topology": "rack"})
    groups = jobset(role("a", 2, 4), role("none", 0), racked, suspend=True)
    assert minimums(groups) == {"g": 3, "g/a": 8, "g/c/0": 3, "g/c/1": 3}
    assert (groups[0].disrupt_all, groups[0].suspended, groups[2].topology) == (True, True, "rack")
    for name, leaf in (("a", "g/a"), ("c", "g/c/1")):
        labels = {"jobset-name": "g", "replicatedjob-name": name, "job-index": "1"}
        member = pod(labels={f"jobset.sigs.k8s.io/{key}": value for key, value in labels.items()})
        assert joins(member, groups) == leaf


def test_a_jobset_holds_room_for_jobs_that_wait_for_readiness_but_not_for_completion():
    groups = jobset(role("fetch"), role("lead", fetch="Complete"), role("work", 2, 2, lead="Ready"))
    assert minimums(groups) == {
        "g/stage.1": 1,
        "g/fetch": 1,
        "g/stage.2": 2,
        "g/lead": 1,
        "g/work": 0,
    }
    assert [group.key.name for group in groups if group.expected] == ["g/work"]
    assert (groups[-1].expected.size, groups[-1].expected.pod_sets[0].template.needs.requests) == (
        4,
        WORKER,
    )


def test_other_jobsets_that_start_with_a_leader():
    in_order = jobset(role("a"), role("b"), startupPolicy={"startupPolicyOrder": "InOrder"})
    assert minimums(in_order) == {"g": 2, "g/a": 1, "g/b": 0}
    _, leaf = jobset(role("a", 1, 4, {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}))
    assert (leaf.minimum, leaf.expected.size, leaf.topology) == (1, 4, "rack")


def lws(annotations=GANG, **spec):
    spec["leaderWorkerTemplate"] = {"size": 3, "workerTemplate": TEMPLATE}
    return groups_of(
        thing("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "g", annotations, **spec)
    )


def test_each_replica_of_a_leader_worker_set_is_a_gang():
    groups = lws(replicas=2, rolloutStrategy={"rollingUpdateConfiguration": {"maxSurge": "10%"}})
    assert minimums(groups) == {"g-0": 3, "g-1": 3, "g-2": 3}
    assert {(g.parent, g.disrupt_all, g.expected) for g in groups} == {(None, True, None)}
    labels = {
        "leaderworkerset.sigs.k8s.io/name": "g",
        "leaderworkerset.sigs.k8s.io/group-index": "1",
    }
    assert joins(pod(labels=labels), groups) == "g-1"


@pytest.mark.parametrize(
    "fields",
    [
        {"startupPolicy": "LeaderReady"},
        {"annotations": GANG | {"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"}},
    ],
)
def test_a_leader_that_comes_first_expects_its_workers(fields):
    (group,) = lws(**fields)
    assert (
        group.minimum,
        group.expected.size,
        group.expected.pod_sets[0].template.needs.requests,
    ) == (
        1,
        3,
        WORKER,
    )


def test_one_object_defines_a_bounded_number_of_groups():
    many = lws(replicas=10**9)
    assert len(many) == MAX_GROUPS
    assert "spec.replicas" in many[0].notes[0]
    root, _ = jobset(role("a", 10**9, 1, {"gangsat.io/topology": "rack"}))
    assert root.error.startswith("spec.replicatedJobs[0].replicas: ")
