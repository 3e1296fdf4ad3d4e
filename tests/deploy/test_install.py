"""docs/install.md, followed on a control plane of its own, with the real Deployment controller."""

import pytest
import yaml

from extender.sandbox.builders import gang, node, nodes, pod
from extender.sandbox.components import ControllerManager, KubeScheduler
from extender.sandbox.errors import RequestFailed
from extender.sandbox.history import condition
from extender.sandbox.kubelet import Kubelet
from extender.sandbox.plane import ControlPlane
from extender.sandbox.shipped import read_manifests, shipped
from tests.deploy.installing import Site, blocks
from tests.e2e.harness.rights import NAMESPACE, USER, may
from tests.e2e.harness.waiting import eventually

PAGE = "docs/install.md"


@pytest.fixture
def site(binaries, helm, tmp_path):
    plane = ControlPlane(binaries, tmp_path / "plane").start(crds=False)
    try:
        controllers = ["deployment", "replicaset", "clusterrole-aggregation"]
        ControllerManager(plane, controllers).start(wait=False)
        for each, name in zip(nodes(3, gpus=1), ["a1", "a2", "a3"], strict=True):
            labels = {"kubernetes.io/os": "linux", "kubernetes.io/hostname": name}
            plane.api.create(each | {"metadata": {"name": name, "labels": labels}})
        site = Site(plane, tmp_path, helm)
        with Kubelet(site.api):
            yield site
    finally:
        plane.close()


def placed(api, objects):
    """Creates the objects, and gives the nodes that their pods are bound to."""
    for each in objects:
        api.create(each)
    names = [each["metadata"]["name"] for each in objects if each["kind"] == "Pod"]
    return {eventually(lambda n=n: api.get("Pod", n)["spec"].get("nodeName"), n) for n in names}


def test_beside_a_second_scheduler(site):
    api = site.plane.api
    KubeScheduler(site.plane, None, scheduler_name="default-scheduler").start(wait=False)
    install, remove = blocks(PAGE, "Beside a second scheduler")

    said = site.shell(install)

    assert "Warning:" not in said
    assert "2 replicas are ready" in said
    assert "default-scheduler can take held room" in said
    assert len({each["spec"]["nodeName"] for each in site.api.items("Pod")}) == 2
    with pytest.raises(RequestFailed, match='violates PodSecurity "restricted'):
        site.api.create(pod("unconfined"))
    assert not may(api, USER, "get", "", "secrets", namespace=NAMESPACE)
    edit = api.get("rbac.authorization.k8s.io/v1/ClusterRole", "edit")["rules"]
    verbs = {v for rule in edit if "compositepodgroups" in rule["resources"] for v in rule["verbs"]}
    assert {"list", "create"} <= verbs

    remove += "kubectl delete -f deploy/account.yaml\n"
    site.shell(remove + "".join(blocks("docs/monitoring.md", "Monitoring")))
    site.shell("".join(blocks(PAGE, "With Helm")[:1] + blocks(PAGE, "A tainted pool")))
    gangsat = site.gangsat().start(wait=False)
    config = site.api.get("ConfigMap", "gangsat-scheduler")["data"]["config.yaml"]
    container = site.containers()[1]
    scheduler = site.scheduler(config, site.account(), container["command"][1:], gangsat.port)
    gangsat.wait_ready()

    assert container["image"].endswith(f":v{site.plane.binaries.version}")
    asks = yaml.safe_load(blocks(PAGE, "A tainted pool", "yaml")[0])
    assert placed(api, gang("job", 2, **asks)) == {"a1", "a2"}
    for name in ("volcano", "scheduler-plugins-scheduler"):
        assert placed(api, gang(name, 2, gpus=0, **asks | {"schedulerName": name}))
    assert scheduler.get(container["readinessProbe"]["httpGet"]["path"])[0] == 200
    assert "forbidden" not in scheduler.log.read_text() + gangsat.log.read_text()


def test_two_pools_run_side_by_side(site):
    api, names = site.plane.api, ("gangsat", "gangsat-b")
    KubeScheduler(site.plane, None, scheduler_name="default-scheduler").start(wait=False)
    api.create(node("system", 0, labels={"kubernetes.io/os": "linux"}))
    steps = ("With Helm", "A tainted pool", "Several pools")

    said = site.shell("".join(blocks(PAGE, step)[0] for step in steps))

    assert "gangsat-b, in ConfigMap gangsat-system/gangsat-b-scheduler" in said
    assert "has every right" in said
    processes = []
    for name in names:
        gangsat = site.gangsat(name).start(wait=False)
        config = site.api.get("ConfigMap", f"{name}-scheduler")["data"]["config.yaml"]
        flags = site.containers(name)[1]["command"][1:]
        processes += [gangsat, site.scheduler(config, site.account(), flags, gangsat.port)]
    for process in processes:
        process.wait_ready()

    # Only their scheduler's name keeps these pods to a pool.
    a, b = ({"scheduler": name, "tolerations": [{"operator": "Exists"}]} for name in names)
    assert placed(api, [pod("low", priority="low", **b), pod("idle", 0, **b)]) == {"a3"}
    assert placed(api, gang("first", 2, priority="low", **a)) == {"a1", "a2"}
    with Kubelet(api):
        assert placed(api, gang("urgent", 1, priority="high", **b)) == {"a3"}
    left = {"first-0", "first-1", "idle", "urgent-0"}
    assert {each["metadata"]["name"] for each in api.items("Pod")} == left
    for name, process in zip(names, processes[::2], strict=True):
        assert str(process.port) in site.api.get("Lease", name)["spec"]["holderIdentity"]
    assert "forbidden" not in "".join(each.log.read_text() for each in processes)

    processes[0].kill()
    assert placed(api, gang("later", 2, gpus=0, **b)) == {"a3"}


def test_with_the_clusters_own_scheduler_an_outage_does_not_lock_the_cluster(site):
    api, own = site.plane.api, {"scheduler": "default-scheduler"}
    *prepare, wait, check = blocks(PAGE, "With the cluster's own scheduler")
    flags = blocks(PAGE, "With the cluster's own scheduler", "text")[0].split()
    assert "Warning:" not in site.shell("".join(prepare))
    files, user = site.folder / "gangsat", site.scheduler_user()

    # gangsat is down, and the cluster's scheduler already depends on it.
    site.mount_secret("gangsat-tls")
    leader, follower = site.gangsat(), site.gangsat()
    config = (files / "default-scheduler.yaml").read_text()
    scheduler = site.scheduler(config, user, flags, follower.port)
    api.create(pod("stuck", gpus=0, **own))
    refusal = eventually(lambda: condition(api.get("Pod", "stuck"), "PodScheduled"), "a refusal")
    assert refusal["status"] == "False"

    [static] = read_manifests(shipped("deploy/default-scheduler/static-pod.yaml"))
    api.request(
        "POST", "/api/v1/namespaces/kube-system/pods?dryRun=All&fieldValidation=Strict", static
    )
    command = static["spec"]["containers"][0]["command"]
    site.scheduler((files / "bootstrap-scheduler.yaml").read_text(), user, command[1:])
    leader.start(wait=False)
    assert "2 replicas are ready" in site.shell(wait + check)
    leader.wait_ready()
    follower.start()
    assert len(placed(api, gang("job", 3, **own))) == 3
    assert str(leader.port) in site.api.get("Lease", "gangsat")["spec"]["holderIdentity"]

    # The way out.
    leader.kill()
    follower.kill()
    assert placed(api, [pod("rescue", gpus=0, scheduler="gangsat-bootstrap")])
    scheduler.stop()
    site.scheduler(yaml.safe_dump(yaml.safe_load(config) | {"extenders": []}), user)
    assert placed(api, [pod("after", gpus=0, **own)])
