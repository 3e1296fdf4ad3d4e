"""A tried manifest, the queue and the search agree with what kubectl would do and show."""

import html

import pytest

from extender.sandbox.builders import node, pod, priority_classes
from extender.translate.kinds import JOB
from tests.e2e.harness.jobs import job
from tests.extender.ui.helpers import mirror_of, pasted
from tests.extender.ui.test_server import client_of, planned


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
