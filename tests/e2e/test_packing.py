"""Replicas of a Deployment leave whole nodes free, behind the real scheduler and controllers."""

from collections import Counter

import pytest

from extender.sandbox.builders import gang, node, nodes, pod
from extender.sandbox.components import ControllerManager
from tests.e2e.harness.waiting import eventually

HOST = "kubernetes.io/hostname"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
OWN = {
    "file": "default-scheduler.yaml",
    "extender_settings": {"enableHTTPS": False, "tlsConfig": None},
}


@pytest.fixture
def deploy(cluster):
    """Makes a Deployment, and counts its pods by node once all are bound."""
    controllers = ControllerManager(cluster.plane, ["deployment", "replicaset"]).start()

    def deploy(name, replicas, gpus=1, **options):
        labels = {"app": name}
        template = {"metadata": {"labels": labels}, "spec": pod("", gpus, **options)["spec"]}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        top = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}}
        cluster.api.create(top | {"spec": spec})

        def bound():
            query = {"labelSelector": f"app={name}", "fieldSelector": "spec.nodeName!="}
            pods = cluster.api.items("Pod", **query)
            return len(pods) == replicas and Counter(each["spec"]["nodeName"] for each in pods)

        return eventually(bound, f"the pods of {name}")

    yield deploy
    controllers.kill()
    for kind in ("Deployment", "ReplicaSet"):
        cluster.api.delete(f"apps/v1/{kind}")


def test_48_replicas_leave_room_for_a_gang_of_whole_nodes(cluster, deploy):
    cluster.api.create_all(nodes(64, per_rack=8))

    assert len(deploy("serving", 48, cpu=7, memory="60Gi")) <= 8

    cluster.create(job := gang("job", 56, gpus=8))
    cluster.wait_bound(job)


def test_what_a_pod_asks_for_comes_before_packing(cluster, deploy):
    shunned = {"taints": [{"key": "old", "effect": "PreferNoSchedule"}]}
    cluster.create(node("a-old", **shunned), nodes(6), pod("busy", 4, node="a-old"))
    fast = {"matchExpressions": [{"key": "fast", "operator": "Exists"}]}

    [packed] = deploy("plain", 3)
    assert packed != "a-old"
    cluster.create(node("z-fast", labels={"fast": "yes"}))
    liking = {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": fast}]}}
    assert deploy("liking", 3, affinity=liking) == {"z-fast": 3}

    def term(name):
        return {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": name}}}

    rules = {
        "hard-anti": {"affinity": {"podAntiAffinity": {REQUIRED: [term("hard-anti")]}}},
        "soft-anti": {
            "affinity": {
                "podAntiAffinity": {
                    PREFERRED: [{"weight": 1, "podAffinityTerm": term("soft-anti")}]
                }
            }
        },
    }
    for name, action in (("hard-spread", "DoNotSchedule"), ("soft-spread", "ScheduleAnyway")):
        constraint = term(name) | {"maxSkew": 1, "whenUnsatisfiable": action}
        rules[name] = {"topologySpreadConstraints": [constraint]}
    for name, rule in rules.items():
        assert len(deploy(name, 6, **rule)) == 6, name


@pytest.mark.extender("--scheduler-name", "default-scheduler")
@pytest.mark.scheduler(**OWN)
def test_the_clusters_own_scheduler_packs_only_pods_with_accelerators(cluster, deploy):
    cluster.api.create_all(nodes(64))

    assert len(deploy("serving", 48, cpu=1, scheduler="default-scheduler")) <= 8
    assert len(deploy("web", 48, gpus=0, cpu=1, scheduler="default-scheduler")) == 48
