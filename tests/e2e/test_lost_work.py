"""A training loop reports its checkpoint, and that decides who is evicted."""

import pytest

from examples import checkpoints
from extender.objects.names import CHECKPOINT_INTERVAL, CHECKPOINTED_AT
from extender.sandbox.builders import RACK, gang, nodes, pod
from tests.e2e.harness.faulty import gauge
from tests.e2e.harness.waiting import eventually

pytestmark = pytest.mark.extender("--victim-cost", "work", "--topology", RACK)


def test_the_job_that_has_just_saved_is_the_victim(cluster, tmp_path, monkeypatch):
    template = {"spec": pod("", 8, restartPolicy="Never")["spec"]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "saves"}}
    [job] = cluster.create(job | {"spec": {"template": template}})
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "saves", "controller": True}
    saves = pod("saves", 8, node="node-0", priority="low")
    saves["metadata"]["ownerReferences"] = [owner | {"uid": job["metadata"]["uid"]}]
    lies = {CHECKPOINTED_AT: "2999-01-01T00:00:00Z"}
    cluster.create(nodes(2), saves, pod("lies", 8, node="node-1", priority="low", annotations=lies))
    for name, year in (("saves", 2020), ("lies", 2021)):
        status = {"phase": "Running", "startTime": f"{year}-01-01T00:00:00Z"}
        cluster.api.patch("Pod", name, {"status": status}, "status")
    (tmp_path / "namespace").write_text(cluster.namespace)
    (tmp_path / "token").write_text(cluster.plane.server.token)
    (tmp_path / "ca.crt").write_bytes(cluster.plane.credentials.certificate.read_bytes())
    monkeypatch.setattr(checkpoints, "ACCOUNT", tmp_path)

    checkpoints.report_checkpoint("saves", cluster.plane.server.url)
    # An event for a later change shows that gangsat has seen the report.
    cluster.api.patch("Job", "saves", {"metadata": {"annotations": {CHECKPOINT_INTERVAL: "soon"}}})
    cluster.wait_event("saves", "NotHonoured")
    cluster.wait_event("lies", "NotHonoured")
    cluster.wait_bound(cluster.create(gang("urgent", 1, 8, priority="high")))

    assert cluster.victims() == ["saves"]
    lost = eventually(lambda: gauge(cluster.extender, "lost_accelerator_seconds_total"))
    assert 8 * 120 <= lost < 8 * 3600


def test_small_jobs_and_lone_pods_leave_an_empty_rack_whole(cluster):
    cluster.create(nodes(8, per_rack=4), pod("busy", 8, node="node-7"))

    cluster.wait_bound(cluster.create(gang("small", 2, 8)))
    cluster.wait_bound(cluster.create(pod("lone", 8)))

    assert set(cluster.placements().values()) == {f"node-{index}" for index in range(4, 8)}
