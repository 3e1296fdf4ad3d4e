"""A preempted or broken Job comes back, behind the real scheduler and the real Job controller."""

# ruff: noqa: F811

import re

import pytest

from extender.sandbox.builders import gang, node, nodes, pod
from extender.sandbox.history import condition
from extender.sandbox.shipped import read_manifests
from tests.e2e.harness.commands import GANGSAT, run
from tests.e2e.harness.faulty import cluster, proxy, wait_gauge  # noqa: F401
from tests.e2e.harness.jobs import (
    RESUMPTIONS,
    SUSPENSIONS,
    assert_unharmed,
    job,
    job_controller,  # noqa: F401
    pods_of,
    wait_pending,
    wait_running,
)
from tests.e2e.harness.waiting import eventually
from tests.extender.views.helpers import ROOT, as_json

pytestmark = [
    pytest.mark.extender("--recover-after", "3", "--suspend-timeout", "6"),
    pytest.mark.usefixtures("job_controller"),
]

PAGE = (ROOT / "docs/requeue.md").read_text()


def explained(cluster, name):
    flags = "-n", cluster.namespace
    return as_json("explain", name, *flags, kubeconfig=cluster.plane.kubeconfig)["trees"][0]


def started(cluster, *more, **options):
    cluster.create(nodes(2), job("train", 2, **options), *more)
    return wait_running(cluster, "train", 2)


def preempt(cluster, name="urgent"):
    pods = cluster.create(gang(name, 1, 8, priority="high"))
    cluster.wait_bound(pods)
    return pods


def kubectl(cluster, heading):
    """Runs the first shell block under that heading of the page."""
    script = re.search(rf"{heading}\n.*?```sh\n(.*?)```", PAGE, re.S)[1]
    config = f"--kubeconfig {cluster.plane.kubeconfig} -n {cluster.namespace}"
    run(
        [
            "sh",
            "-ec",
            f'kubectl() {{ {cluster.plane.binaries.path("kubectl")} {config} "$@"; }}\n{script}',
        ]
    )


def test_a_job_survives_any_number_of_preemptions_and_keeps_its_age(cluster):
    pods = started(cluster, spec={"backoffLimit": 0})
    younger = cluster.create(gang("younger", 2, 8, priority="low"))
    cluster.wait_group("younger", "Unschedulable")

    for number in range(3):
        urgent = preempt(cluster, f"urgent-{number}")
        wait_pending(cluster, "train", 2)
        eventually(lambda: explained(cluster, "job/train")["state"] == "Requeued")
        cluster.delete(urgent)
        pods = wait_running(cluster, "train", 2, other_than=pods)

    assert_unharmed(cluster, "train")
    assert not cluster.placements(younger)
    graceful = {
        each["metadata"]["name"]
        for _, each in list(cluster.history.changes)
        if each["metadata"].get("deletionGracePeriodSeconds")
        and condition(each, "DisruptionTarget")
    }
    assert len(graceful) == 6
    eventually(lambda: len(cluster.events("train", "Preempted")) == 3, "the last event")
    assert [each["message"] for each in explained(cluster, "job/train")["history"]] == [
        f"2 pods evicted for {cluster.namespace}/urgent-{number} (priority 1000)"
        for number in range(3)
    ]


def test_a_job_that_is_half_done_comes_back_whole(cluster):
    first = started(cluster, spec={"completions": 6})
    for name in first:
        cluster.api.patch("Pod", name, {"status": {"phase": "Succeeded"}}, "status")
    eventually(lambda: cluster.api.get("Job", "train")["status"].get("succeeded") == 2)
    cluster.delete([cluster.pods()[name] for name in first])
    second = wait_running(cluster, "train", 2, other_than=first)

    urgent = preempt(cluster)

    eventually(lambda: "there is room for 1" in explained(cluster, "job/train")["message"])
    wait_pending(cluster, "train", 2)
    cluster.delete(urgent)
    wait_running(cluster, "train", 2, other_than=second)


def test_the_example_comes_back(cluster):
    for each in read_manifests(ROOT / "examples/cluster.yaml"):
        cluster.api.apply(each)
    cluster.create(read_manifests(ROOT / "examples/requeue/nightly.yaml"))
    pods = wait_running(cluster, "nightly", 4)

    cluster.create(read_manifests(ROOT / "examples/requeue/urgent.yaml"))

    wait_running(cluster, "nightly", 4, other_than=pods)
    assert_unharmed(cluster, "nightly")
    eventually(lambda: condition(cluster.api.get("Job", "urgent"), "Complete"))


def test_new_pods_come_only_once_the_old_ones_have_gone(cluster):
    pods = started(cluster)
    for name in pods:
        cluster.kubelet.hold(name)
    cluster.create(gang("urgent", 1, 8, priority="high"))
    cluster.wait_victims(2)
    eventually(lambda: condition(cluster.api.get("Job", "train"), "Suspended"))

    assert explained(cluster, "job/train")["state"] == "Requeued"
    assert not pods_of(cluster, "train")
    for name in pods:
        cluster.kubelet.release(name)
    wait_pending(cluster, "train", 2)


@pytest.mark.parametrize("step", [SUSPENSIONS, RESUMPTIONS], ids=["suspending", "resuming"])
@pytest.mark.parametrize("fault", ["block", "lose_reply"])
def test_a_crash_leaves_no_job_suspended(cluster, proxy, step, fault):
    pods = started(cluster)
    with getattr(proxy, fault)(**step, times=None) as struck:
        urgent = cluster.create(gang("urgent", 1, 8, priority="high"))
        struck.wait(1)
        cluster.extender.kill()
    cluster.extender.start()

    cluster.wait_bound(urgent)
    cluster.delete(urgent)

    wait_running(cluster, "train", 2, other_than=pods)
    assert_unharmed(cluster, "train")


def stopped_between_suspend_and_resume(cluster, proxy):
    started(cluster)
    with proxy.fail(500, **RESUMPTIONS, times=None) as struck:
        cluster.create(gang("urgent", 1, 8, priority="high"))
        struck.wait(1)
        cluster.extender.kill()


@pytest.mark.parametrize("how", ["as documented", "by resuming and suspending it"])
def test_a_job_that_its_owner_keeps_suspended_is_left_alone(cluster, proxy, how):
    stopped_between_suspend_and_resume(cluster, proxy)
    if how == "as documented":
        kubectl(cluster, "## Keeping a job suspended")
    else:
        for suspend in (False, True):
            cluster.api.patch("Job", "train", {"spec": {"suspend": suspend}})
    cluster.extender.start()

    cluster.wait_bound(cluster.create(gang("later", 1, 8)), "urgent-0")

    assert cluster.api.get("Job", "train")["spec"]["suspend"]


def test_the_command_resumes_jobs_once_gangsat_is_gone(cluster, proxy):
    cluster.create(job("paused", 1, spec={"suspend": True}))
    stopped_between_suspend_and_resume(cluster, proxy)
    said = run([*GANGSAT, "resume", "--kubeconfig", cluster.plane.kubeconfig])
    assert said == f"resumed Job {cluster.namespace}/train\n"
    assert_unharmed(cluster, "train")
    assert cluster.api.get("Job", "paused")["spec"]["suspend"]


def test_a_job_whose_suspension_is_reverted_loses_the_label(cluster):
    cluster.kubelet.hold(*started(cluster))
    cluster.create(gang("urgent", 1, 8, priority="high"))
    cluster.wait_victims(2)
    cluster.api.patch("Job", "train", {"spec": {"suspend": False}})
    eventually(lambda: assert_unharmed(cluster, "train") is None)


def test_pods_are_deleted_if_the_suspension_is_refused(cluster, proxy):
    started(cluster)
    with proxy.fail(403, **SUSPENSIONS, times=None):
        preempt(cluster)

    assert "was refused" in cluster.wait_event("train", "NotSuspended")["message"]


def test_pods_are_deleted_if_the_suspension_is_not_acted_on(cluster, job_controller):
    pods = started(cluster)
    job_controller.pause()

    cluster.create(gang("urgent", 1, 8, priority="high"))

    assert "did nothing in 6 s" in cluster.wait_event("train", "NotSuspended")["message"]
    assert cluster.wait_victims(2) == sorted(pods)
    job_controller.resume()
    eventually(lambda: not cluster.api.get("Job", "train")["spec"]["suspend"])


def test_a_finished_job_reads_as_finished(cluster):
    quick = job("train", 2)
    quick["spec"]["template"]["metadata"] = {"annotations": {"gangsat.io/sandbox-runtime": "0s"}}
    cluster.create(nodes(2), quick)

    eventually(lambda: explained(cluster, "job/train")["state"] == "Finished")


@pytest.mark.parametrize("where", ["on the template", "in the labels", "misspelt"])
def test_a_misplaced_gang_annotation_starts_no_pod(cluster, where):
    mistaken, gang_key = job("train", 3, gang=None), {"gangsat.io/gang": "true"}
    if where == "on the template":
        mistaken["spec"]["template"]["metadata"] = {"annotations": gang_key}
    elif where == "in the labels":
        mistaken["metadata"]["labels"] = gang_key
    else:
        mistaken["metadata"]["annotations"] = {"gangsat.io/gnag": "true"}
    cluster.create(nodes(2), mistaken)
    wait_pending(cluster, "train", 3)

    assert "gangsat.io/gang" in cluster.wait_event("train", "NotHonoured")["message"]
    cluster.assert_pending(list(pods_of(cluster, "train")))
    cluster.api.patch("Job", "train", {"metadata": {"annotations": gang_key}})
    cluster.create(node("third"))
    wait_running(cluster, "train", 3)


def test_a_bare_pod_with_a_misplaced_group_link_waits_and_says_why(cluster):
    cluster.create(node("a"), pod("stray", annotations={"gangsat.io/pod-group": "job"}))

    cluster.assert_pending("stray")

    cluster.wait_scheduler_message("stray", "it belongs in a pod's labels")
