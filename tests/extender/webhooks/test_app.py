"""The wire protocol, against a saved cluster."""

import asyncio
import contextlib
import copy
import tracemalloc

import httpx
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extender.cluster.intake import cluster_of
from extender.objects.policy import Policy
from extender.sandbox.builders import gang, node, pod
from extender.service.saved import SavedReplica
from extender.webhooks import bodies
from extender.webhooks.app import webhooks
from extender.webhooks.forward import Forwarder


def stored(item, priority=0):
    item["metadata"] |= {"namespace": "ns", "uid": f"uid-{item['metadata']['name']}"}
    if item["kind"] == "Pod":
        item["spec"]["priority"] = priority
    return item


@contextlib.asynccontextmanager
async def serving(*objects):
    replica = SavedReplica(cluster_of(objects), Policy())
    running = asyncio.create_task(replica.run())
    transport = httpx.ASGITransport(webhooks(replica, Forwarder(None)))
    try:
        assert await replica.until(lambda: replica.leader, 60)
        async with httpx.AsyncClient(transport=transport, base_url="http://gangsat") as client:
            client.replica = replica
            yield client
    finally:
        running.cancel()
        await replica.close()


async def post(client, verb, **body):
    reply = await client.post(f"/{verb}", json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def bind(client, name, to, uid=None):
    return post(
        client, "bind", PodName=name, PodNamespace="ns", PodUID=uid or f"uid-{name}", Node=to
    )


async def until(client, condition):
    while not condition():
        await client.replica.leader.next_step(1)


LONE = stored(pod("lone"))


async def test_members_pass_only_their_planned_node_and_bind_together():
    group, first, second = map(stored, gang("job", 2))
    async with serving(node("a", 2), node("b", 0), group, first, second) as client:
        view = client.replica.leader.scheduler.view
        await until(client, lambda: any(held.ready for held in view().holds))

        filtered = await post(client, "filter", Pod=first, NodeNames=["b", "a"])
        scores = await post(client, "prioritize", Pod=first, NodeNames=["b", "a"])
        lone = await post(client, "filter", Pod=LONE, NodeNames=["a"])
        waiting = asyncio.create_task(bind(client, "job-0", "a"))
        await until(client, lambda: view().holds[0].at_barrier)

        assert filtered["NodeNames"] == ["a"]
        assert not filtered["Error"]
        assert not filtered["FailedAndUnresolvableNodes"]
        assert {"Host": "a", "Score": 10} in scores
        assert lone["FailedAndUnresolvableNodes"] == {
            "a": "gangsat: room is held for 2 pods of ns/job"
        }
        assert "planned for a" in (await bind(client, "job-1", "b"))["Error"]
        assert not client.replica.cluster.pods["uid-job-0"].node
        assert await bind(client, "job-1", "a") == await waiting == {"Error": ""}
        assert await bind(client, "job-1", "a") == {"Error": ""}


async def test_whole_nodes_are_answered_with_whole_nodes_and_unknown_fields_are_ignored():
    nodes = [node("a"), node("b")]
    async with serving(*nodes) as client:
        reply = await post(client, "filter", Pod=LONE, Nodes={"items": nodes}, Novel=[1])
    assert reply["Nodes"]["items"] == nodes


async def test_a_lone_pod_is_scored_toward_nodes_in_use():
    busy = stored(pod("busy", 4, node="used"))
    async with serving(node("used"), node("empty"), busy) as client:
        reply = await post(client, "prioritize", Pod=LONE, NodeNames=["empty", "used", "unknown"])
    scores = {each["Host"]: each["Score"] for each in reply}
    assert 10 >= scores["used"] > scores.get("empty", 0) >= 0


async def test_preempt_carries_the_fewest_victims(monkeypatch):
    monkeypatch.setattr("extender.webhooks.verbs.PREEMPT_BUDGET", 60)
    running = [pod("big", 2, node="a"), pod("s1", 1, node="b"), pod("s2", 1, node="b")]
    offers = {
        "a": {"Pods": [{"UID": "uid-big"}]},
        "b": {"Pods": [{"UID": "uid-s1"}, {"UID": "uid-s2"}]},
    }
    async with serving(node("a", 2), node("b", 2), *map(stored, running)) as client:
        urgent = stored(pod("urgent", 2), priority=9)
        reply = await post(client, "preempt", Pod=urgent, NodeNameToMetaVictims=offers)
    assert reply["NodeNameToMetaVictims"] == {"a": offers["a"] | {"NumPDBViolations": 0}}


def oversized():
    huge = copy.deepcopy(LONE)
    huge["spec"]["containers"][0]["resources"]["requests"]["memory"] = "1e30"
    return huge


@pytest.mark.parametrize(
    ("verb", "body", "field"),
    [
        ("filter", b"{", "body"),
        ("filter", b"[]", "body"),
        ("filter", b"[" * 100_000, "body"),
        ("filter", {"NodeNames": []}, "Pod"),
        ("filter", {"Pod": {"metadata": {}}, "NodeNames": []}, "Pod.metadata.name"),
        ("filter", {"Pod": LONE}, "NodeNames"),
        ("filter", {"Pod": LONE, "NodeNames": ["a", 1]}, "NodeNames"),
        ("filter", {"Pod": oversized(), "NodeNames": ["a"]}, "Pod.spec.containers[0].resources"),
        ("prioritize", {"Pod": LONE, "Nodes": {"items": [{}]}}, "Nodes.items[0].metadata"),
        ("preempt", {"Pod": LONE}, "NodeNameToMetaVictims"),
        (
            "preempt",
            {"Pod": LONE, "NodeNameToMetaVictims": {"a": {"Pods": [{}]}}},
            "NodeNameToMetaVictims[a].Pods[0].UID",
        ),
        ("bind", {"PodName": "a", "PodNamespace": "ns", "Node": "a"}, "PodUID"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_malformed_body_gets_a_400_that_names_the_field(verb, body, field):
    async with serving(node("a")) as client:
        content = body if isinstance(body, bytes) else orjson.dumps(body)
        reply = await client.post(f"/{verb}", content=content)
    assert reply.status_code == 400
    assert reply.json()["Error"].startswith(field)


async def test_a_body_above_the_limit_is_refused_unread():
    async with serving() as client:
        length = {"content-length": str(bodies.MAX_BODY + 1)}
        assert (await client.post("/filter", content=b"{}", headers=length)).status_code == 413


async def with_peak_memory(call):
    tracemalloc.start()
    try:
        return await call, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


async def test_60_mib_of_empty_nodes_are_refused_before_they_are_all_read():
    sent = 0

    async def body():
        nonlocal sent
        yield b'{"Pod": %s, "Nodes": {"items": [' % orjson.dumps(LONE)
        for sent in range(1, 61):  # noqa: B007
            yield b"{}," * (2**20 // 3)
        yield b"{}]}}"

    async with serving() as client:
        reply, peak = await with_peak_memory(client.post("/filter", content=body()))
    assert (reply.status_code, reply.json()["field"]) == (413, "body")
    assert sent < 10
    assert peak < 32 * 2**20


async def test_300_000_offered_nodes_are_refused_undecoded():
    offers = {f"node-{i}": {"Pods": [{"UID": "u"}]} for i in range(300_000)}
    body = orjson.dumps({"Pod": LONE, "NodeNameToMetaVictims": offers})
    async with serving() as client:
        reply, peak = await with_peak_memory(client.post("/preempt", content=body))
    assert (reply.status_code, reply.json()["Error"]) == (413, "body: has more than 100000 nodes")
    assert peak < 32 * 2**20


def offered(nodes, pods):
    return {str(i): {"pods": [{}] * pods} for i in range(nodes)}


@pytest.mark.parametrize(
    ("verb", "field", "value"),
    [
        ("preempt", "NodeNameToVictims", lambda: offered(bodies.MAX_NODES + 1, 0)),
        ("preempt", "NodeNameToMetaVictims", lambda: offered(1, bodies.MAX_VICTIMS + 1)),
        ("filter", "NodeNames", lambda: [0] * (bodies.MAX_NODES + 1)),
        ("prioritize", "Nodes", lambda: {"items": [{}] * (bodies.MAX_NODES + 1)}),
    ],
)
async def test_too_many_nodes_or_victims_are_refused_before_any_is_read(verb, field, value):
    """Each item is malformed too, which would be a 400."""
    async with serving() as client:
        reply = await client.post(f"/{verb}", content=orjson.dumps({"Pod": LONE, field: value()}))
    assert reply.status_code == 413
    assert reply.json()["field"].startswith(field)


async def test_keys_match_in_any_case_and_victims_may_come_whole():
    victim = stored(pod("low", 2, node="a"))
    async with serving(node("a", 2), victim) as client:
        reply = await post(client, "filter", pod=LONE, nodenames=["a"], Nodes=None)
    assert reply["NodeNames"] == ["a"]
    body = {"Pod": LONE, "NodeNameToVictims": {"a": {"Pods": [victim]}, "b": {"Pods": None}}}
    assert bodies.PreemptArgs.model_validate(body).offers == {"a": ["uid-low"], "b": []}


async def test_the_openapi_document_has_each_verbs_request_and_replies():
    async with serving() as client:
        document = (await client.get("/openapi.json")).json()
        assert (await client.get("/docs")).status_code == 404
        assert (await client.get("/filter")).status_code == 405

    def keys(message):
        schema = message["content"]["application/json"]["schema"]
        name = schema.get("items", schema)["$ref"].rpartition("/")[2]
        return document["components"]["schemas"][name]["properties"].keys()

    for verb, asked, answered in [
        ("filter", "NodeNames", "FailedAndUnresolvableNodes"),
        ("prioritize", "Nodes", "Score"),
        ("preempt", "NodeNameToVictims", "NodeNameToMetaVictims"),
        ("bind", "PodUID", "Error"),
    ]:
        route = document["paths"][f"/{verb}"]["post"]
        assert asked in keys(route["requestBody"])
        assert answered in keys(route["responses"]["200"])
        assert keys(route["responses"]["4XX"]) == {"Error", "field"}
        assert "422" not in route["responses"]


async def test_probes_and_metrics():
    async with serving(node("a")) as client:
        await post(client, "filter", Pod=LONE, NodeNames=["a"])
        assert (await client.get("/healthz")).status_code == 200
        assert (await client.get("/readyz")).status_code == 200
        metrics = (await client.get("/metrics")).text
    assert 'gangsat_webhook_seconds_count{verb="filter"}' in metrics
    assert "gangsat_leader 1.0" in metrics


KEYS = """Pod NodeNames Nodes items metadata name uid NodeNameToMetaVictims NodeNameToVictims Pods
UID PodName PodNamespace PodUID Node""".split()  # noqa: SIM905
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
    ),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.dictionaries(st.sampled_from(KEYS), JSON, max_size=4), st.booleans(), st.binary(max_size=4)
)
def test_any_body_is_read_or_refused_by_field(body, with_pod, noise):
    content = orjson.dumps(({"Pod": LONE} if with_pod else {}) | body)
    for model in (bodies.NodeArgs, bodies.PreemptArgs, bodies.BindArgs):
        for text in (content, content[:7] + noise + content[7:]):
            try:
                args = bodies.parse(model, text)
            except bodies.BadRequest as error:
                named = str(error).startswith(("body", "Pod", "Node"))
                assert named
            else:
                texts = getattr(args, "names", None) or getattr(args, "offers", None) or []
                assert all(isinstance(each, str) for each in texts)


async def test_bind_does_not_wait_for_a_pod_that_was_seen_deleted(monkeypatch):
    monkeypatch.setattr("extender.webhooks.verbs.BIND_WATCH_BUDGET", 3600)
    async with serving(node("a"), LONE) as client:
        client.replica.cluster.put_pod(("ns", "lone"), None)

        assert "there is no pod ns/lone" in (await bind(client, "lone", "a"))["Error"]
