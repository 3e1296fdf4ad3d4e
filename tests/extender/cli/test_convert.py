from pathlib import Path

import pytest
import typer
import yaml
from typer.testing import CliRunner

from extender.cli.convert import convert
from tests.extender.translate.builders import records, thing

WORKLOAD = (Path(__file__).parents[3] / "examples" / "jobs" / "workload.yaml").read_text()
OLD = """
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: old, namespace: team, uid: u, resourceVersion: "7"}
spec:
  schedulingPolicy: {gang: {minCount: 2}}
  disruptionMode: PodGroup
  podGroupTemplateRef: {workload: {workloadName: w, podGroupTemplateName: t}}
status: {conditions: []}
"""


def run(text, *flags):
    app = typer.Typer()
    app.command()(convert)
    return CliRunner().invoke(app, ["-f", "-", *flags], input=text)


def converted(text, *flags):
    result = run(text, *flags)
    assert result.exit_code == 0, result.output
    return list(yaml.safe_load_all(result.stdout))


def test_a_workload_becomes_a_tree_that_its_pods_name():
    *groups, driver, _ = converted(WORKLOAD, "--to", "gangsat")
    tree = [record for raw in groups for record in records(raw)]
    assert [(g.key.name, g.parent and g.parent.name, g.minimum, g.topology) for g in tree] == [
        ("tune-all", None, 2, ""),
        ("tune-driver", "tune-all", 1, ""),
        ("tune-workers", "tune-all", 2, "example.com/rack"),
    ]
    assert {group.key.api for group in tree} == {"scheduling.gangsat.io"}
    template = driver["spec"]["template"]
    assert template["metadata"]["labels"] == {"gangsat.io/pod-group": "tune-driver"}
    assert "schedulingGroup" not in template["spec"]


def test_native_output_keeps_the_workload_and_converts_to_itself():
    once = converted(WORKLOAD)
    assert [(raw["apiVersion"].partition("/")[2], raw["kind"]) for raw in once[:3]] == [
        ("v1alpha3", "Workload"),
        ("v1alpha3", "CompositePodGroup"),
        ("v1beta1", "PodGroup"),
    ]
    assert converted(yaml.safe_dump_all(once)) == once


@pytest.mark.parametrize(
    ("target", "version"),
    [("native", "scheduling.k8s.io/v1beta1"), ("gangsat", "scheduling.gangsat.io/v1alpha1")],
)
def test_v1alpha2(target, version):
    spec = {"schedulingPolicy": {"gang": {"minCount": 2}}, "disruptionMode": {"all": {}}}
    spec["workloadRef"] = {"workloadName": "w", "templateName": "t"}
    metadata = {"name": "old", "namespace": "team"}
    assert converted(OLD, "--to", target) == [
        {"apiVersion": version, "kind": "PodGroup", "metadata": metadata, "spec": spec}
    ]


def test_other_objects_keep_their_spelling():
    text = "kind: Thing\nmode: 0644\nflag: yes\nword: 'yes'\nletter: 'y'\nsize: '1e3'\nv: 1.10\n"
    assert run(text).stdout == text


def nested(depth):
    template = {"name": f"t{depth}", "schedulingPolicy": {"basic": {}}}
    return {"compositePodGroupTemplates": [template | nested(depth - 1)]} if depth else {}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"podGroupTemplates": [{"name": "a", "minCount": 2}]}, "{gang: {minCount: N}}"),
        (
            {"podGroupTemplates": [{"name": "a"}]},
            "spec.podGroupTemplates[0].schedulingPolicy: must",
        ),
        ({"podGroupTemplates": [{"name": "a", "schedulingPolicy": {"basic": {}}}] * 2}, "unique"),
        (nested(5), "deeper than 4"),
        ({}, "spec: needs"),
    ],
)
def test_bad_input_prints_nothing_but_the_error(spec, message):
    result = run(
        OLD + "---\n" + yaml.safe_dump(thing("scheduling.k8s.io/v1alpha3", "Workload", **spec))
    )
    assert (result.exit_code, result.stdout) == (2, "")
    assert "standard input:11: Workload team/g: " in result.stderr
    assert message in result.stderr
