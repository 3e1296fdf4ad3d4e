"""From the last release's chart to this one, and out again, with jobs in every state.

The release's code and chart come from git. Containers run as processes, the hook's too.
"""

import os
import subprocess
import threading

import pytest

from extender.sandbox.builders import gang, nodes, pod
from extender.sandbox.components import ControllerManager
from extender.sandbox.errors import RequestFailed
from extender.sandbox.history import condition
from extender.sandbox.plane import ControlPlane
from extender.sandbox.shipped import shipped
from tests.deploy.installing import Site, blocks
from tests.deploy.test_admission import acting_as, refusal, tried
from tests.e2e.harness.cluster import annotation
from tests.e2e.harness.commands import GANGSAT, run
from tests.e2e.harness.jobs import job
from tests.e2e.harness.kubelet import HoldingKubelet
from tests.e2e.harness.rights import NAMESPACE, service_account_token
from tests.e2e.harness.waiting import eventually

RELEASED = "2333657"
PAGE = "docs/install.md"


@pytest.fixture
def site(binaries, helm, tmp_path):
    plane = ControlPlane(binaries, tmp_path / "plane").start(crds=False)
    try:
        ControllerManager(plane, ["job"]).start(wait=False)
        yield Site(plane, tmp_path, helm)
    finally:
        plane.close()


@pytest.fixture
def released(tmp_path):
    (folder := tmp_path / "released").mkdir()
    archive = subprocess.run(["git", "archive", RELEASED], cwd=shipped("."), capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"git does not have {RELEASED}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def start(site, source=None):
    """The Deployment's two containers. With `source`, gangsat is the one in that folder."""
    gangsat = site.gangsat()
    if source:
        gangsat.command[:0] = ["env", f"PYTHONPATH={source}", "PYTHONSAFEPATH=1"]
    gangsat.start(wait=False)
    config = site.api.get("ConfigMap", "gangsat-scheduler")["data"]["config.yaml"]
    flags = site.containers()[1]["command"][1:]
    scheduler = site.scheduler(config, site.account(), flags, gangsat.port)
    gangsat.wait_ready()
    return gangsat, scheduler


def pods_of(api, name):
    pods = api.items("Pod", labelSelector=f"job-name={name}")
    return {p["metadata"]["name"]: p["spec"].get("nodeName") for p in pods}


def running(api, name):
    return eventually(lambda: all((pods := pods_of(api, name)).values()) and pods, f"{name} to run")


def half_requeue(api, kubelet, name, by):
    """Its pods are slow to exit, so it stays suspended."""
    kubelet.hold(*(pods := running(api, name)))
    for each in gang(by, 1, 8, priority="high"):
        api.create(each)
    eventually(lambda: condition(api.get("Job", name), "Suspended").get("status") == "True")
    return pods


def assert_whole(api, *names):
    for name in names:
        stored = api.get("Job", name)
        assert not stored["status"].get("failed")
        assert not stored["spec"]["suspend"]
        assert "gangsat.io/suspended" not in stored["metadata"].get("labels", {})


def play_the_hook(site):
    """As the kubelet would, with the hook's own account."""
    selector = "job-name=gangsat-resume"
    [hook] = eventually(lambda: site.api.items("Pod", labelSelector=selector), "the hook's pod")
    token = service_account_token(site.plane, NAMESPACE, hook["spec"]["serviceAccountName"])
    kubeconfig = site.plane.write_kubeconfig("hook", token=token)
    run([*GANGSAT, *hook["spec"]["containers"][0]["args"], "--kubeconfig", kubeconfig])
    site.api.patch("Pod", hook["metadata"]["name"], {"status": {"phase": "Succeeded"}}, "status")


def test_nothing_is_lost_in_an_upgrade_or_an_uninstall_with_helm(site, released):
    api, strict = site.plane.api, {"spec": {"backoffLimit": 0}}
    install, uninstall = blocks(PAGE, "With Helm")
    site.shell(f"cd {released}\n{install}")
    with HoldingKubelet(api) as kubelet:
        old = start(site, released)
        for each in [*nodes(2), job("runs", 1, priority="medium", **strict)]:
            api.create(each)
        before = running(api, "runs")
        api.create(job("requeued", 1, **strict))
        victims = half_requeue(api, kubelet, "requeued", by="first")
        api.create(job("waits", 1, **strict))
        api.create(job("paused", 1, spec={"suspend": True}))
        waiting = eventually(lambda: pods_of(api, "waits"))

        site.shell(blocks("CHANGELOG.md", "Upgrading to 0.2.0")[0])
        for process in old:
            process.stop()
        gangsat, _ = start(site)
        kubelet.release(*victims)
        eventually(lambda: api.get("Pod", "first-0")["spec"].get("nodeName"))
        [new] = eventually(lambda: pods_of(api, "requeued").keys() - victims.keys(), "its new pod")
        eventually(lambda: "Needs room" in annotation(api.get("Pod", new), "gangsat.io/waiting"))
        api.delete("Pod", "first-0")
        running(api, "requeued")  # it is older than the job that waits
        assert (pods_of(api, "runs"), pods_of(api, "waits")) == (before, waiting)
        assert_whole(api, "runs", "requeued", "waits")
        assert "forbidden" not in gangsat.log.read_text()
        assert_the_default_guard(site)

        half_requeue(api, kubelet, "requeued", by="second")
        gangsat.kill()
        hook = threading.Thread(target=play_the_hook, args=[site])
        hook.start()
        site.shell(uninstall)
        hook.join()
        assert_whole(api, "runs", "requeued", "waits")
        assert pods_of(api, "runs") == before
        assert api.get("Job", "paused")["spec"]["suspend"]


def assert_the_default_guard(site):
    site.shell("kubectl create clusterrole writer --verb=create,patch --resource=pods")
    site.shell("kubectl create clusterrolebinding writer --clusterrole=writer --user=tenant")
    tenant = acting_as(site.plane.api, "tenant")
    eventually(lambda: refusal(tried, tenant, pod("a", scheduler="gangsat-bootstrap")))
    notes = {"gangsat.io/plan": "{}"}
    restored = pod("a", 0, annotations=notes, labels={"kueue.x-k8s.io/podset": "main"})
    tenant.create(restored)
    forged = {"metadata": {"annotations": {"gangsat.io/plan": "forged"}}}
    assert "only gangsat" in refusal(tenant.patch, "Pod", "a", forged)


def test_an_uninstall_with_kubectl_leaves_no_job_suspended(site):
    api = site.plane.api
    install, uninstall = blocks(PAGE, "Beside a second scheduler")
    site.shell(install.splitlines()[0])
    with HoldingKubelet(api) as kubelet:
        gangsat, _ = start(site)
        for each in [*nodes(1), job("train", 1)]:
            api.create(each)
        half_requeue(api, kubelet, "train", by="urgent")
        site.shell(uninstall)
        with pytest.raises(RequestFailed):
            site.api.get("apps/v1/Deployment", "gangsat")
        gangsat.stop()  # as the kubelet does, once the Deployment has gone
        assert_whole(api, "train")
