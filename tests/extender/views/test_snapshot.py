"""What a snapshot keeps, and what it must not."""

import copy
import json

import pytest
import yaml

from extender.files import load
from extender.sandbox.builders import GPU, budget, gang, node, pod
from extender.translate.kinds import KINDS, kind_of, read
from extender.views.allowed import RULES, allowed
from extender.views.snapshot import json_lines, snapshot_of
from tests.extender.views.helpers import EXAMPLES, ROOT, gangsat, manifest, plans, sized_job, within

SECRET = "hunter2"
SAMPLES = list(yaml.safe_load_all((ROOT / "tests/extender/translate/samples.yaml").read_text()))
MANIFESTS = sorted(
    path for path in EXAMPLES.rglob("*.yaml") if path.name not in ("cluster.yaml", "workload.yaml")
)


def listed(*paths):
    """As an API server would list them."""
    objects = load(list(map(str, paths)))
    for raw in objects:
        raw["metadata"]["resourceVersion"] = "1"
    return objects


def saved(objects, namespace=None):
    """Fails if an object would read differently."""
    items = snapshot_of(objects, 0, pytest.fail, namespace)
    return b"".join(json_lines(items)).decode()


@pytest.fixture
def store(tmp_path):
    def store(*objects):
        (tmp_path / "objects.json").write_text(manifest(*objects))
        return listed(tmp_path / "objects.json")

    return store


def test_every_kind_that_is_read_has_a_rule():
    assert {(kind.group, kind.name) for kind in KINDS} <= RULES.keys()


@pytest.mark.parametrize("raw", SAMPLES, ids=lambda raw: raw["kind"])
def test_an_object_with_every_field_reads_the_same_once_saved(raw):
    kind = kind_of(raw)

    assert read(kind, allowed(kind, raw)) == read(kind, raw)


@pytest.mark.parametrize("path", MANIFESTS, ids=lambda path: str(path.relative_to(EXAMPLES)))
def test_every_example_reads_the_same_once_saved(path):
    objects = listed(EXAMPLES / "cluster.yaml", path)

    assert [read(kind_of(o), allowed(kind_of(o), o)) for o in objects] == [
        read(kind_of(o), o) for o in objects
    ]


@pytest.mark.parametrize("name", ["preemption.yaml", "jobs/jobset.yaml", "jobs/spark.yaml"])
def test_a_replay_gives_the_same_plans(name):
    files = EXAMPLES / "cluster.yaml", EXAMPLES / name

    replayed = plans("-f", "-", stdin=saved(listed(*files)))

    assert replayed == plans("-f", files[0], "-f", files[1])


def leak_everywhere(value):
    """Adds what people put secrets in to every object, pod template and container."""
    if isinstance(value, list):
        for item in value:
            leak_everywhere(item)
    elif isinstance(value, dict):
        leak_everywhere(list(value.values()))
        if "spec" in value:
            value["futureField"] = value["spec"]["futureField"] = SECRET
            value.setdefault("status", {})["message"] = SECRET
            meta = value.setdefault("metadata", {})
            meta["managedFields"] = [{"manager": SECRET}]
            meta.setdefault("annotations", {}).update(
                {"kubectl.kubernetes.io/last-applied-configuration": SECRET, "token": SECRET}
            )
        if "containers" in value:
            value["imagePullSecrets"] = [{"name": SECRET}]
            value["ephemeralContainers"] = [{"command": [SECRET]}]
            value["volumes"] = [
                {"name": "a", "secret": {"secretName": SECRET}},
                {"name": "b", "rbd": {"keyring": SECRET}},
            ]
            for container in (*value["containers"], *value.get("initContainers", ())):
                container.update(image=SECRET, command=[SECRET], args=[SECRET])
                container["env"] = [{"name": "A", "value": SECRET}]
                container["livenessProbe"] = {"exec": {"command": [SECRET]}}


@pytest.mark.parametrize("raw", [s for s in SAMPLES if "spec" in s], ids=lambda raw: raw["kind"])
def test_secrets_environments_and_commands_stay_behind(raw):
    raw = copy.deepcopy(raw)
    leak_everywhere(raw)

    assert SECRET in json.dumps(raw)
    assert SECRET not in json.dumps(allowed(kind_of(raw), raw))


def test_what_containers_said_stays_behind_and_gangsats_annotations_do_not():
    raw = pod("a", annotations={"gangsat.io/waiting": "why"})
    raw["status"] = {
        "conditions": [{"type": "Ready", "message": SECRET}],
        "containerStatuses": [{"name": "main", "state": {"terminated": {"message": SECRET}}}],
    }

    kept = allowed(kind_of(raw), raw)

    assert SECRET not in json.dumps(kept)
    assert kept["metadata"]["annotations"] == {"gangsat.io/waiting": "why"}


def test_a_job_without_pods_is_not_started_by_a_replay():
    objects = listed(EXAMPLES / "cluster.yaml", EXAMPLES / "jobs/job.yaml")
    without_pods = [raw for raw in objects if not raw["metadata"].get("ownerReferences")]

    assert list(plans("-f", "-", stdin=saved(objects))) == ["default/train"]
    assert plans("-f", "-", stdin=saved(without_pods)) == {}


def test_a_suspended_job_is_fitted_in_a_replay_as_it_was_before(store):
    found = plans("-f", "-", stdin=saved(store(node("a", 4), sized_job())))

    assert found["default/fit"]["size"] == {"resources": {GPU: "2"}, "parallelism": 2}


def test_devices_are_kept_and_their_drivers_configuration_is_not():
    config = [{"opaque": {"driver": "gpu.example.com", "parameters": {"key": SECRET}}}]
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu", "count": 2}}
    claim = {"devices": {"requests": [request], "config": config}}
    result = {"request": "gpu", "driver": "gpu.example.com", "pool": "a", "device": "gpu-0"}
    status = {
        "allocation": {"devices": {"results": [result], "config": config}},
        "reservedFor": [{"resource": "pods", "name": "a", "uid": "1"}],
        "devices": [{"data": SECRET}],
    }
    offer = {
        "driver": "gpu.example.com",
        "nodeName": "a",
        "pool": {"name": "a", "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": "gpu-0", "attributes": {"numa": {"int": 1}}}],
    }
    parts = {
        "ResourceClaim": {"spec": claim, "status": status},
        "ResourceClaimTemplate": {"spec": {"spec": claim}},
        "DeviceClass": {"spec": {"selectors": [{"cel": {"expression": "true"}}], "config": config}},
        "ResourceSlice": {"spec": offer},
    }
    meta = {"apiVersion": "resource.k8s.io/v1", "metadata": {"name": "gpu"}}

    text = saved([meta | {"kind": kind} | part for kind, part in parts.items()])

    assert len(json.loads(text)["items"]) == 1 + len(parts)
    assert SECRET not in text


def test_a_budget_that_no_controller_has_counted_still_allows_nothing(store):
    guarded = pod("batch", 8, node="a", labels={"app": "x"})
    objects = store(
        node("a"), guarded, gang("job", 1, priority="high"), budget("b", {"app": "x"}, 1)
    )
    [uncounted] = [raw for raw in objects if raw["kind"] == "PodDisruptionBudget"]
    uncounted["status"] = {"disruptionsAllowed": 0}

    assert plans("-f", "-", stdin=saved(objects))["default/job"]["cost"]["budgetViolations"] == 1


def test_a_namespace_leaves_out_only_what_is_pending_elsewhere(store):
    running = gang("running", 2, 4, disrupt_all=True, node="a")
    others = within("other", running, gang("queued", 1, priority="urgent"))
    objects = store(node("a"), others, within("mine", gang("job", 1, priority="high")))

    found = plans("-f", "-", stdin=saved(objects, "mine"))

    assert list(found) == ["mine/job"]
    assert found["mine/job"]["victims"] == ["other/running-0", "other/running-1"]


def test_an_object_that_would_read_differently_is_reported(store):
    objects = store(pod("odd"))
    objects[-1]["spec"]["containers"] = "not a list"
    warnings = []

    snapshot_of(objects, 0, warnings.append)

    assert warnings == ["Pod default/odd reads differently once saved; a replay may differ"]


def test_a_format_from_the_future_is_refused(store):
    text = saved(store(node("a"))).replace("gangsat.io/v1", "gangsat.io/v2")

    result = gangsat("plan", "-f", "-", stdin=text, exits=2)

    assert "standard input: Snapshot: apiVersion: 'gangsat.io/v2'" in result.stderr


def test_a_snapshot_that_was_cut_short_is_refused(store):
    text = saved(store(node("a"), gang("job", 1))).removesuffix("]}\n")

    assert "not valid JSON" in gangsat("plan", "-f", "-", stdin=text, exits=2).stderr
