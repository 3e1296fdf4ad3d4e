"""The checks of a cluster: against the real API server, and by hand for releases after 1.34."""

import json
from collections import Counter
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from extender.cli import app
from extender.doctor.cluster import check_cluster
from extender.doctor.settings import serving
from extender.doctor.survey import Surveyed
from extender.sandbox.builders import node, pod, team
from extender.sandbox.shipped import read_manifests, shipped
from extender.translate.kinds import KINDS, NATIVE_GROUP, OWN_GROUP, TEAM

NOW = datetime(2026, 1, 1, 12, tzinfo=UTC)
TAINT = {"key": "pool", "effect": "NoSchedule"}
OBJECTS = shipped("deploy/manifests.yaml")


def manifest(kind):
    [found] = (each for each in read_manifests(OBJECTS) if each["kind"] == kind)
    return found


def healthy(minor=34, *flags):
    deployment = manifest("Deployment") | {"status": {"readyReplicas": 2}}
    found = Surveyed("gangsat-system", f"v1.{minor}.1-gke.2", deployment=deployment, denied=[])
    found.served = {kind: kind.versions for kind in KINDS}
    found.nodes, found.placed = [node("a", taints=[TAINT])], Counter()
    scheduler = found.pod_spec["containers"][1]
    scheduler["image"] = f"registry.example.com:5000/kube-scheduler:v1.{minor}.0"
    scheduler["command"] += flags
    return found


def fixes(found):
    findings = check_cluster(found, serving(found.serve_command), None, NOW)
    return [f"{each.level} {each.check}: {each.fix}" for each in findings if each.level != "ok"]


@pytest.mark.parametrize(
    ("minor", "gates", "off"),
    [
        (37, "GenericWorkload=false,AllBeta=true", ""),
        (36, "AllBeta=true", ""),
        (37, "AllBeta=true", "GenericWorkload=false"),
        (
            36,
            "GenericWorkload=true,GangScheduling=true",
            "GenericWorkload=false,GangScheduling=false",
        ),
    ],
)
def test_group_gates_must_be_off_in_the_scheduler(minor, gates, off):
    expected = [f"error gates: give it --feature-gates={off}"] if off else []

    assert fixes(healthy(minor, "--feature-gates", gates)) == expected


@pytest.mark.parametrize(
    ("minor", "served", "gate", "fix"),
    [
        (33, True, "", "true"),
        (32, False, "true", "false"),
        (33, True, "true", ""),
        (34, True, "", ""),
    ],
)
def test_the_schedulers_gate_for_devices_must_match_the_cluster(minor, served, gate, fix):
    found = healthy(minor, *[f"--feature-gates=DynamicResourceAllocation={gate}"] * bool(gate))
    found.beta_devices = served
    setting = f"--feature-gates=DynamicResourceAllocation={fix}"

    assert fixes(found) == [f"error gates: give it {setting}, as the chart does"] * bool(fix)


def test_a_release_that_could_serve_native_groups_is_told_how():
    found = healthy(36)
    found.served[NATIVE_GROUP] = ()
    [fix] = fixes(found)
    assert "--runtime-config=scheduling.k8s.io/v1alpha2=true" in fix


def test_missing_and_outdated_crds():
    found = healthy()
    found.served |= {OWN_GROUP: (), NATIVE_GROUP: ()}
    [old] = read_manifests(shipped("deploy/crds/compositepodgroups.yaml"))
    del old["spec"]["versions"][0]["subresources"]
    found.definitions[old["metadata"]["name"]] = old

    assert fixes(found) == ["error crds: kubectl apply -f deploy/crds"] * 2


def test_teams_that_are_not_valid_and_their_missing_crd():
    found = healthy()
    found.teams = [team("a", 4, parent="p"), team("p", 2), team("b")]
    assert fixes(found) == ["warning teams: kubectl edit team a"]

    found.teams, found.served[TEAM] = [], ()
    assert fixes(found) == ["warning crds: kubectl apply -f deploy/crds"]


def test_a_scheduler_newer_than_the_server():
    found = healthy()
    found.version = "v1.33.0"

    assert fixes(found) == ["error install: set the tag of its image to a v1.33 release"]


def test_pods_that_wait_for_themselves_or_for_a_stopped_bootstrap_scheduler():
    found = healthy()
    found.pod_spec["schedulerName"] = "gangsat"
    found.bootstrap_lease = {"spec": {"renewTime": "2026-01-01T11:00:00.000000Z"}}

    own, bootstrap = fixes(found)

    assert own.startswith("error install: set their schedulerName")
    assert "static-pod.yaml" in bootstrap


def test_the_clusters_own_scheduler_is_judged_when_gangsat_plans_for_it():
    found = healthy(37)
    found.pod_spec["containers"][0]["args"].append("--scheduler-name=default-scheduler")
    found.pod_spec["schedulerName"] = "gangsat-bootstrap"
    assert fixes(found) == ["warning gates: see that GenericWorkload is off in kube-scheduler"]

    command = ["sh", "-c", "exec kube-scheduler --feature-gates=GenericWorkload=true"]
    found.own_schedulers = [
        {"spec": {"containers": [{"name": "kube-scheduler", "command": command}]}}
    ]
    gates, config, retry = fixes(found)

    assert gates.endswith("GenericWorkload=false")
    assert config.endswith("default-scheduler.yaml")
    assert retry.endswith("--pod-max-in-unschedulable-pods-duration=30s")


def doctor(api, kubeconfig, exits):
    arguments = ["doctor", "-n", api.namespace, "--kubeconfig", str(kubeconfig), "-o", "json"]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == exits, result.output
    findings = json.loads(result.stdout)["findings"]
    return "\n".join(f"{each['level']} {each['check']}: {each['message']}" for each in findings)


def test_a_broken_install_on_a_real_cluster(api, control_plane):
    deployment, config = manifest("Deployment"), manifest("ConfigMap")
    deployment["spec"]["replicas"] = 0
    text = config["data"]["config.yaml"]
    config["data"]["config.yaml"] = text.replace("httpTimeout: 5m", "httpTimeout: 1m")
    daemon = pod("daemon", node="a", scheduler="default-scheduler")
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "daemon", "uid": "1"}
    daemon["metadata"]["ownerReferences"] = [owner]
    intruder = pod("intruder", node="a", scheduler="other")
    for each in (deployment, config, node("a", taints=[TAINT]), daemon, intruder):
        each["metadata"].pop("namespace", None)
        api.create(each)

    said = doctor(api, control_plane.kubeconfig, exits=1)

    assert "ok crds" in said
    assert f"error rbac: the ServiceAccount {api.namespace}/gangsat may not list, watch, " in said
    assert "watch, get, patch nodes" in said
    assert "error install: no replica is ready" in said
    assert "error timeouts: the scheduler gives up a bind after 60 s" in said
    assert "warning nodes: other can take held room: it placed 1" in said
    assert "default-scheduler" not in said


def test_without_a_deployment_the_users_own_rights_are_checked(api, control_plane):
    said = doctor(api, control_plane.kubeconfig, exits=0)

    assert "warning install: there is no Deployment" in said
    assert "ok rbac: this kubeconfig's user" in said


def test_what_a_tenant_may_not_read_is_called_unchecked(api, control_plane):
    said = doctor(api, control_plane.write_kubeconfig("tenant"), exits=0)

    assert "warning access: not checked, the Deployment" in said
    assert "warning access: not checked, nodes and pods" in said
    assert "ok rbac" not in said
    assert "ok nodes" not in said
