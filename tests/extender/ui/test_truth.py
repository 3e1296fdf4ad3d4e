"""A tried manifest, the queue and the search agree with what kubectl would do and show."""

import html
import re

import pytest

from extender.sandbox.builders import gang, node, pod, priority_classes
from extender.translate.kinds import JOB, NODE
from tests.e2e.harness.jobs import job
from tests.extender.cli.test_answers import owned
from tests.extender.devices import builders as dra
from tests.extender.ui.helpers import mirror_of, pasted, preempted
from tests.extender.ui.test_server import client_of, planned
from tests.extender.views.helpers import stored


def with_spec(**fields):
    made = job("new", 2)
    spec = made["spec"]["template"]["spec"] | fields
    made["spec"]["template"]["spec"] = {key: value for key, value in spec.items() if value}
    return made


def container(**fields):
    return [{"name": "main", "image": "pause"} | fields]


@pytest.mark.parametrize(
    ("manifest", "says"),
    [
        (with_spec(), "2 of 2 pods fit"),
        (with_spec(schedulerName=None), "set schedulerName: gangsat"),
        (with_spec(schedulerName="gangast"), "set schedulerName: gangsat"),
        (with_spec(restartPolicy=None), "restartPolicy: must be Never or OnFailure"),
        (with_spec(containers=[{"name": "main"}]), "image: is required"),
        (with_spec(priorityClassName="hihg"), "did you mean high?"),
        (
            with_spec(containers=container(resources={"limits": {"nvidia.com/gpus": 1}})),
            "correct nvidia.com/gpus, which no node has, to nvidia.com/gpu",
        ),
        (with_spec() | {"metadata": {"name": "new"}}, "It is no gang"),
        (pod("runs"), "already runs"),
    ],
)
async def test_a_tried_manifest_is_told_what_would_happen(manifest, says):
    mirror = mirror_of(node("a"), node("b"), priority_classes(), pod("runs", 0, node="a"))

    assert says in html.unescape(await planned(client_of(mirror), pasted(manifest)))


async def test_a_suspended_job_is_in_the_queue():
    paused = job("paused", 2)
    paused["spec"]["suspend"] = True
    paused["metadata"] |= {"namespace": "default", "uid": "paused"}
    mirror = mirror_of(node("a"))
    mirror.put(JOB, paused)  # as the watch does. In a manifest it would be planned as if resumed

    page = (await client_of(mirror).get("/")).text

    assert "paused" in page
    assert "Suspended" in page


async def test_a_racks_name_does_not_find_longer_names():
    client = client_of(mirror_of(node("a", rack="block-1"), node("b", rack="block-10")))

    assert "1 node<" in (await client.get("/?q=block-1")).text


async def text_of(mirror, address="/", part="main"):
    page = (await client_of(mirror).get(address)).text
    start = page.index("<main") if part == "main" else page.index(f'id="{part}"')
    end = page.index("</main>" if part == "main" else "</section>", start)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page[start:end])).split())


def tainted(name, key, **options):
    made = node(name, **options)
    made["spec"]["taints"] = [{"key": key, "effect": "NoSchedule"}]
    return made


def running_gang(name, *places):
    group, *pods = gang(name, len(places), 8)
    for each, place in zip(pods, places, strict=True):
        each["spec"]["nodeName"] = place
    return [group, *pods]


async def test_a_tainted_rack_and_a_node_out_of_service_are_not_free():
    broken = [tainted(name, "example.com/repair", rack="r2") for name in "cd"]
    off = tainted("e", "node.kubernetes.io/out-of-service", rack="r1")
    mirror = mirror_of(node("a", rack="r1"), node("b", rack="r1"), broken, off)

    totals = await text_of(mirror, part="totals")

    assert "Free 16 with 2 whole nodes" in totals
    assert "Unavailable 24 idle, on 3 nodes" in totals
    assert "e OutOfService" in await text_of(mirror, "/?node=e", "detail")


async def test_a_gang_on_a_deleted_node_is_not_shown_as_running():
    mirror = mirror_of(node("a"), node("b"), running_gang("train", "a", "b"))
    mirror.drop(NODE, "", "b")

    detail = await text_of(mirror, "/?job=default/train", "detail")

    assert "default/train NodeLost" in detail
    assert "its node has been deleted" in detail
    assert "bound to 8 more GPUs, which no node offers" in await text_of(mirror, part="totals")


async def test_a_job_that_is_no_gang_is_told_what_would_start_it():
    waiting = owned(pod("sweep-0", 8), "Job", "sweep", "1 Insufficient nvidia.com/gpu")
    mirror = mirror_of(node("a"), pod("other", 8, node="a"), waiting)

    detail = await text_of(mirror, "/?job=default/job/sweep", "detail")

    assert "Insufficient" in detail
    assert "add 1 node" in detail


async def test_a_new_job_has_none_of_the_history_of_an_old_one_of_its_name():
    def detail(uid):
        made = running_gang("train", "a")
        made[0]["metadata"]["uid"] = uid
        mirror = mirror_of(node("a"), made, preempted("train", "2 pods evicted for big"))
        return text_of(mirror, "/?job=default/train", "detail")

    assert "evicted for big" in await detail("uid-of-train")
    assert "evicted for big" not in await detail("another")


async def test_devices_of_a_driver_are_counted_and_drawn_once_though_pods_share_them():
    claims = [{"name": "gpus", "resourceClaimName": "shared"}]
    users = stored([pod(name, 0, node="a", resourceClaims=claims) for name in ("one", "two")])
    mirror = mirror_of(
        dra.device_class(dra.GPU),
        dra.machine("a", dra.devices(4)),
        dra.machine("b", dra.devices(4)),
        dra.allocated("shared", "a", [0, 1, 2], ["one", "two"]),
        users,
    )

    totals = await text_of(mirror, part="totals")

    assert "running 3 of 8" in totals
    assert "Free 5 with 1 whole node" in totals
    assert "default 3 0 0" in await text_of(mirror, part="namespaces")
