"""`gangsat ui` on the real API server, in a real browser."""

import subprocess

import pytest
from playwright.sync_api import expect

from extender.sandbox.builders import gang, nodes
from tests.e2e.harness.commands import GANGSAT, run
from tests.e2e.harness.jobs import job, job_controller, wait_running  # noqa: F401
from tests.e2e.harness.waiting import TIMEOUT
from tests.extender.ui.helpers import ui

expect.set_options(timeout=TIMEOUT * 1000)


@pytest.mark.usefixtures("job_controller")
def test_a_preempted_job_is_seen_to_go_and_come_back(cluster, page, tmp_path):
    cluster.create(nodes(2), job("train", 2))
    victims = wait_running(cluster, "train", 2)
    cluster.kubelet.hold(*victims)
    kubeconfig = "--kubeconfig", cluster.plane.kubeconfig
    detail, bars = page.locator("#detail"), page.locator("#map .pod")
    with ui(tmp_path, *kubeconfig) as process:
        page.goto(process.url)
        expect(bars).to_have_text(["train", "train"])

        urgent = cluster.create(gang("urgent", 1, 8, priority="high"))
        page.locator("#queue").get_by_role("link", name=f"{cluster.namespace}/urgent").click()
        expect(detail).to_contain_text("Victims: 2 of 2 yet to exit")
        expect(page.locator("#map .victim")).to_have_count(2)
        expect(page.locator("#map .has-held")).to_have_count(1)
        cluster.kubelet.release(*victims)
        expect(bars).to_have_text(["urgent"])
        # The list has the preemptions of earlier tests too, in other namespaces.
        page.locator("#preemptions").get_by_role("link", name=f"{cluster.namespace}/train").click()
        expect(detail.locator(".body h2")).to_contain_text("Requeued")
        cluster.delete(urgent)
        expect(bars).to_have_text(["train", "train"])
        expect(detail).to_contain_text(f"2 pods evicted for {cluster.namespace}/urgent")

    saved = tmp_path / "cluster.json"
    saved.write_bytes(subprocess.check_output([*GANGSAT, "snapshot", *kubeconfig]))
    with ui(tmp_path, "-f", saved) as process:
        page.goto(process.url)
        expect(page.locator("header.top")).to_contain_text("Snapshot")
        expect(bars).to_have_text(["train", "train"])
        expect(page.locator("#preemptions")).to_contain_text("train")


def test_it_says_when_it_has_lost_the_api_server_and_catches_up(api, control_plane, page, tmp_path):
    first, second = nodes(2)
    api.create(first)
    with ui(tmp_path, "--kubeconfig", control_plane.kubeconfig) as process:
        page.goto(process.url)
        expect(page.locator("#map .node")).to_have_text(["node-0"])

        control_plane.server.kill()
        expect(page.get_by_role("alert")).to_contain_text("Lost the cluster")
        expect(page.locator("#map .node")).to_have_text(["node-0"])
        control_plane.server.start()
        api.create(second)

        expect(page.locator("#map .node")).to_have_text(["node-0", "node-1"])
        expect(page.locator(".contact").first).to_have_text("Live")
        assert "Traceback" not in process.tail()


def test_a_user_who_may_not_read_the_cluster_is_told_so(control_plane):
    kubeconfig = control_plane.write_kubeconfig("tenant")

    said = run([*GANGSAT, "ui", "--port=0", "--kubeconfig", kubeconfig], exits=2)

    assert "nodes is forbidden" in said
    assert "`gangsat status` needs only one namespace" in said
