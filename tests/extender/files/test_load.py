import io
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from extender.files import load
from extender.objects.group import PodGroup
from extender.objects.job import Job
from extender.objects.pod import Pod
from extender.translate.errors import BadInput
from tests.extender.translate.builders import GI, container, node, pod, records, thing
from tests.extender.translate.mutation import mutated

EXAMPLES = Path(__file__).parents[3] / "examples"
SAMPLES = Path(__file__).parents[1] / "translate" / "samples.yaml"
OWN = "scheduling.gangsat.io/v1alpha1"
HIGH = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}}
HIGH |= {"value": 1000}
OBJECTS = [
    node(labels={"rack": "r1"}, status={"allocatable": {"cpu": "8"}}),
    thing(OWN, "PodGroup", schedulingPolicy={"gang": {"minCount": 1}}),
    pod(labels={"gangsat.io/pod-group": "g"}, containers=[container(cpu="1")]),
]
CLEAN = yaml.safe_dump_all(OBJECTS)
UNRELATED = [thing("v1", "Service"), thing("example.com/v1", "Workload")]


@pytest.fixture
def loaded(tmp_path):
    """Loads one file for each argument (bytes, text or a list of objects), and reads the result."""

    def run(*contents, existing=()):
        paths = [tmp_path / f"{index}.yaml" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            content = json.dumps(content) if isinstance(content, list) else content
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = [record for raw in load(list(map(str, paths)), existing) for record in records(raw)]
        return [record for record in found if not isinstance(record, Job)]

    return run


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("\ufeff" + CLEAN.replace("\n", "\r\n"), id="a BOM and CRLF"),
        pytest.param(CLEAN.encode("utf-16"), id="UTF-16 from PowerShell"),
        pytest.param(CLEAN.encode("utf-16-be"), id="UTF-16 without a mark"),
        pytest.param(f"# caf\xe9\n{CLEAN}".encode("cp1252"), id="a legacy code page"),
        pytest.param(f"---\n# nothing\n---\n{CLEAN}---\n", id="empty documents"),
        pytest.param(yaml.safe_dump({"kind": "List", "items": OBJECTS}), id="a List"),
        pytest.param(yaml.safe_dump(OBJECTS, default_flow_style=True), id="flow style"),
        pytest.param("".join(json.dumps(o, indent=1) for o in OBJECTS), id="a JSON stream"),
        pytest.param("\n---\n".join(map(json.dumps, OBJECTS)), id="JSON documents in YAML"),
        pytest.param(json.dumps(OBJECTS).encode("utf-16"), id="JSON in UTF-16"),
        pytest.param(UNRELATED + OBJECTS, id="unrelated kinds"),
        pytest.param(OBJECTS + OBJECTS, id="exact duplicates"),
        pytest.param(CLEAN.replace("minCount: 1", "minCount: '1'"), id="a quoted number"),
        pytest.param(
            CLEAN.replace("cpu: '1'", "cpu: 1e0").replace("'8'", "8.0"), id="bare quantities"
        ),
        pytest.param(CLEAN.replace("spec:\n", "spec:\n  fromTheFuture: 1\n"), id="unknown fields"),
    ],
)
def test_forms_give_the_clean_result(loaded, content):
    assert len(loaded(CLEAN)) == 3
    assert loaded(content) == loaded(CLEAN)


def test_folders_and_standard_input(tmp_path, monkeypatch):
    for name, content in {
        "a.json": {"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": {"name": "a"}}]},
        "sub/b.YML": node("b"),
        "values.yaml": {"replicas": 2},
        ".git/c.yaml": node("hidden"),
        "notes.txt": node("text"),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(node("c")).encode())))
    assert [raw["metadata"]["name"] for raw in load([str(tmp_path), "-"])] == ["a", "b", "c"]
    with pytest.raises(BadInput, match=r"absent\.yaml: No such file"):
        load([str(tmp_path / "absent.yaml")])


def test_yaml_keeps_what_was_written(loaded):
    (record,) = loaded("""
        apiVersion: v1
        kind: Pod
        metadata:
          name: 007
          creationTimestamp: 1970-01-01T00:01:00Z
          labels: &labels {version: 1.10, country: no, gpu: true, n: 8, day: 2026-01-31}
        spec:
          hostNetwork: yes
          nodeSelector: {<<: *labels, n: 9}
          containers: [{ports: [{containerPort: 80}]}]
    """)
    labels = {"version": "1.10", "country": "no", "gpu": "true", "n": "8", "day": "2026-01-31"}
    assert (record.name, record.created, record.labels) == ("007", 60, labels)
    assert record.needs.nodes.selector.matches(labels | {"n": "9"})
    assert not record.needs.nodes.selector.matches({"n": "9"})
    assert record.needs.ports[0].port == 80


CHAIN = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(200))
BOMB = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 50}]\n" for i in range(9))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(BOMB, "aliases expand to more than", id="an alias bomb"),
        pytest.param(CHAIN, "nested deeper than", id="depth by aliases"),
        pytest.param("a: &a [*a]", "no finished anchor", id="a cycle"),
        pytest.param("a: " + "[" * 50_000, "nest(ed deeper|ing depth)", id="deep YAML"),
        pytest.param('{"a":' * 50_000, "nested too deeply", id="deep JSON"),
        (CLEAN.replace("---\n", ""), "'apiVersion' appears twice; separate objects"),
        ("a:\n\tb: 1", "line 2: not valid YAML.*spaces, not tabs"),
        ('{"kind": "Pod",\n "spec": [', "line 2, column 11: not valid JSON"),
        ("NAME READY\nweb 1/1", "expected objects with apiVersion and kind"),
        (b"\x1f\x8b\x08", "compressed"),
        ("apiVersion: v1\nmetadata: {name: a}", "kind: is required"),
        ([thing(OWN, "Podgroup")], "did you mean PodGroup"),
        ([thing("gangsat.io/v1", "PodGroup")], f"a PodGroup takes {OWN}"),
        ([node(), pod(name="")], r"Pod \(number 2 in the file\): metadata.name: is required"),
        ([pod(name="p\u200b")], "metadata.name: takes lowercase letters"),
        ([pod() | {"kind": "\uff30od"}], "kind: must be one word"),
        ([thing(OWN, "Gang")], "must be PodGroup or CompositePodGroup"),
        ("\n", "is empty"),
        (f"```yaml\n{CLEAN}```", "remove the Markdown fence"),
        ("kind:\xa0Pod\nspec:\n", "no-break spaces"),
        ([pod(), pod(priority=1)], "Pod team/p: metadata.name: the file has two different"),
    ],
)
def test_unreadable_files(loaded, content, message):
    with pytest.raises(BadInput, match=rf"0\.yaml.*{message}"):
        loaded(content)


def group(kind="PodGroup", **spec):
    return thing(OWN, kind, **{"schedulingPolicy": {"basic": {}}} | spec)


def job(annotations=None, template=None, **spec):
    template = template or {"spec": {"containers": [container(limits={"cpu": "1"})]}}
    return thing("batch/v1", "Job", "j", annotations, template=template, **spec)


GANG = {"gangsat.io/gang": "true"}


@pytest.mark.parametrize(
    ("raw", "field", "form"),
    [
        (group(minCount=2), "spec.minCount", "spec.schedulingPolicy: {gang: {minCount: N}}"),
        (group(minMember=2), "spec.minMember", "{gang: {minCount: N}}"),
        (group(disruptionMode="all"), "spec.disruptionMode", "{all: {}} or {single: {}}"),
        (group(disruptonMode={"all": {}}), "spec.disruptonMode", "did you mean disruptionMode?"),
        (group(topologyKey="rack"), "spec.topologyKey", "{topology: [{key: LABEL}]}"),
        (
            group(schedulingConstraints={"topology": ["rack"]}),
            "spec.schedulingConstraints.topology[0]",
            "{key: LABEL}",
        ),
        (
            group("CompositePodGroup", schedulingPolicy={"gang": {"minCount": 2}}),
            "spec.schedulingPolicy.gang.minCount",
            "minGroupCount",
        ),
        (group() | {"disruptionMode": {}}, "disruptionMode", "spec.disruptionMode"),
        (
            thing("scheduling.k8s.io/v1beta1", "Workload", podGroupTemplates=[{"minCount": 2}]),
            "spec.podGroupTemplates[0].minCount",
            "{gang: {minCount: N}}",
        ),
        (pod(nodeselector={"a": "b"}), "spec.nodeselector", "did you mean nodeSelector?"),
        (pod(nodeAffinity={}), "spec.nodeAffinity", "spec.affinity.nodeAffinity"),
        (pod(podGroupName="g"), "spec.podGroupName", "spec.schedulingGroup.podGroupName"),
        (
            pod(containers=[{"tolerations": []}]),
            "spec.containers[0].tolerations",
            "spec.tolerations",
        ),
        (
            pod(containers=[{"resources": {"cpu": 1}}]),
            "spec.containers[0].resources.cpu",
            "requests",
        ),
        (
            pod(containers=[container(memory="4GB")]),
            "spec.containers[0].resources.requests.memory",
            "1.5Gi",
        ),
        (
            pod(containers=[container(gpu=1)]),
            "spec.containers[0].resources.requests.gpu",
            "nvidia.com/gpu",
        ),
        (pod(tolerations=[{"operator": "exists"}]), "spec.tolerations[0].operator", "Exists"),
        (pod(priorityClassName="absent"), "spec.priorityClassName", "add it to the input"),
        (
            pod(annotations={"gangsat.io/pod-group": "g"}),
            "metadata.annotations.gangsat.io/pod-group",
            "a pod's labels",
        ),
        (
            pod(labels={"gangsat.io/podgroup": "g"}),
            "metadata.labels.gangsat.io/podgroup",
            "did you mean gangsat.io/pod-group?",
        ),
        (node(allocatable={"cpu": 1}), "spec.allocatable", "status.allocatable"),
        (
            thing("policy/v1", "PodDisruptionBudget", selector={"app": "a"}),
            "spec.selector.app",
            "{matchLabels: {KEY: VALUE}}",
        ),
        (
            job({"gangsat.io/topology": "a"}),
            "metadata.annotations.gangsat.io/topology",
            "gangsat.io/gang",
        ),
        (
            job(template={"metadata": {"annotations": GANG}}),
            "spec.template.metadata.annotations.gangsat.io/gang",
            "a Job, JobSet or LeaderWorkerSet itself",
        ),
        (job(GANG, scheduling={}), "spec.scheduling", "not both"),
        (
            job(scheduling={"schedulingPolicy": {"gang": {"minCount": 2}}}),
            "spec.scheduling.schedulingPolicy.gang.minCount",
            "from 1 to the 1 pods",
        ),
        (job(parallelism=10**9), "spec", "more than 50000"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_a_misplaced_field_is_named_with_the_right_form(loaded, raw, field, form):
    with pytest.raises(BadInput) as caught:
        loaded([raw])
    assert caught.value.field == field
    assert form in caught.value.problem
    assert f"0.yaml: {raw['kind']} " in str(caught.value)


def test_a_bare_choice_counts(loaded):
    (record,) = loaded([group(schedulingPolicy={"basic": None}, disruptionMode={"all": None})])
    assert (record.gang, record.disrupt_all) == (False, True)


def test_admission(loaded):
    limited = container(limits={"cpu": "2", "memory": "1Gi"}, cpu="1")
    polite = HIGH | {"preemptionPolicy": "Never"}
    first, second, host = loaded(
        [
            pod("z", meta={"namespace": None}, containers=[limited], priorityClassName="high"),
            pod("a"),
            node(status={"capacity": {"cpu": 4}}),
        ],
        existing=[polite, pod("old", meta={"creationTimestamp": "2031-01-01T00:00:00Z"})],
    )
    assert (first.namespace, first.priority, first.may_preempt) == ("default", 1000, False)
    assert first.needs.requests == (("cpu", 1000), ("memory", GI), ("pods", 1))
    assert 1_924_992_000 < first.created < second.created
    assert "" != first.uid != second.uid
    assert host.allocatable == (("cpu", 4000), ("pods", 110))
    assert host.labels == {"kubernetes.io/hostname": "n"}


def test_the_default_class_is_not_applied_to_a_stored_pod(loaded):
    stored = pod("stored", meta={"resourceVersion": "1"}, containers=[container(cpu="9Ei")])
    _, written, kept = loaded([HIGH | {"globalDefault": True}, pod(), stored])
    assert (written.priority, kept.priority) == (1000, 0)
    assert "64 bits" in kept.error


def test_a_tenants_misplaced_annotation_does_not_spoil_a_snapshot(loaded):
    stored = pod(annotations=GANG, meta={"resourceVersion": "1"})
    volume = thing("v1", "PersistentVolume", claimRef={"namespace": "a", "name": "b", "uid": "c"})
    assert len(loaded([stored, volume])) == 2
    stored["spec"]["nodeselector"] = {}
    with pytest.raises(BadInput, match="did you mean nodeSelector"):
        loaded([stored])


def test_a_later_file_replaces_an_object(loaded):
    assert [record.priority for record in loaded([pod()], [pod(priority=5)])] == [5]


@pytest.mark.parametrize(
    ("spec", "allowed"),
    [({"minAvailable": 1}, 2), ({"minAvailable": "30%"}, 1), ({"maxUnavailable": 2}, 1), ({}, 0)],
)
def test_a_budget_without_a_status_is_counted(loaded, spec, allowed):
    pods = [pod(f"p{i}", {"app": "a"}, nodeName="n" if i else None) for i in range(4)]
    pods.append(pod("other", nodeName="n"))
    budget = thing(
        "policy/v1", "PodDisruptionBudget", selector={"matchLabels": {"app": "a"}}, **spec
    )
    assert loaded([budget], existing=pods)[0].allowed == allowed


def test_a_suspended_job_is_expanded_and_resumed(loaded):
    gang, *pods = loaded([job(GANG, parallelism=3, suspend=True)])
    assert (gang.minimum, gang.suspended) == (3, False)
    assert [(p.name, p.owners[0].group, p.needs.requests[0]) for p in pods] == [
        (f"j-{i}", gang.key, ("cpu", 1000)) for i in range(3)
    ]


def test_jobs_that_need_no_pods(loaded):
    assert len(loaded([job(GANG)], existing=[pod(labels={"job-name": "j"})])) == 1
    done = job(GANG) | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    done["metadata"]["resourceVersion"] = "1"
    assert len(loaded([done])) == 1


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("job-scheduling", {"train": 3}),
        ("jobset", {"pretrain/driver": 1, "pretrain/workers/0": 2, "pretrain/workers/1": 2}),
        ("leaderworkerset", {"inference-0": 3, "inference-1": 3}),
    ],
)
def test_expanded_pods_join_their_groups(loaded, name, members):
    found = loaded((EXAMPLES / "jobs" / f"{name}.yaml").read_text())
    keys = {record.key for record in found if isinstance(record, PodGroup)}
    joined = [
        next(
            key for key in (*(owner.group for owner in record.owners), record.group) if key in keys
        )
        for record in found
        if isinstance(record, Pod)
    ]
    assert {key.name: joined.count(key) for key in joined} == members


SOUND = list(yaml.safe_load_all(SAMPLES.read_text()))


@settings(max_examples=200, deadline=None)
@given(st.sampled_from(SOUND).flatmap(mutated))
def test_a_damaged_manifest_is_refused_or_read_without_errors(tmp_path_factory, raw):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(raw))
    try:
        objects = load([str(path)])
    except BadInput as error:
        message = str(error)
    else:
        assert not any(getattr(record, "error", "") for each in objects for record in records(each))
        return
    assert message.startswith(str(path))
