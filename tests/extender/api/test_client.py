"""Requests against a real API server: failures, throttling, the guard and credentials."""

import asyncio
import sys

import pytest
import yaml

from extender.api import client as client_module
from extender.api import config
from extender.api.client import NO_REPLY, NOT_SENT, ApiError, Client
from extender.api.paths import path_of
from extender.sandbox.builders import pod
from extender.sandbox.process import free_port
from tests.extender.api.helpers import PODS, connected, mirrored, until


def with_user(kubeconfig, **user):
    document = yaml.safe_load(kubeconfig.read_text())
    document["users"][0]["user"] = user
    kubeconfig.write_text(yaml.safe_dump(document))
    return kubeconfig


async def test_replies_carry_the_servers_words(api, control_plane):
    pods = path_of("v1", "pods", api.namespace, "")
    async with connected(control_plane.kubeconfig) as client:
        made = await client.request("POST", pods, pod("a"))
        assert (made.ok, made.status, made.body["metadata"]["name"]) == (True, 201, "a")
        again = await client.request("POST", pods, pod("a"), parse=False)
        assert (again.ok, again.status, again.message) == (False, 409, 'pods "a" already exists')
        labelled = await client.request(
            "PATCH",
            f"{pods}/a",
            {"metadata": {"labels": {"x": "y"}}},
            content_type="application/merge-patch+json",
            guard=lambda: True,
            parse=False,
        )
        assert (labelled.status, labelled.body) == (200, {})
        found = await client.request("GET", pods, params={"labelSelector": "x in (y, z)"})
        assert len(found.body["items"]) == 1


@pytest.mark.parametrize("name", ["a?x=1", "a#b", "a/status", "../pods/a", "b/../a", "%61", ".."])
async def test_an_odd_name_never_reaches_another_object(api, control_plane, name):
    api.create(pod("a"))
    async with connected(control_plane.kubeconfig) as client:
        reply = await client.request("GET", path_of("v1", "pods", api.namespace, name))
    assert not reply.ok


async def test_no_reply_is_status_0(api, proxy, monkeypatch):
    pods = path_of("v1", "pods", api.namespace, "")
    async with connected(proxy.kubeconfig()) as client:
        proxy.lose_reply(method="POST")
        assert (await client.request("POST", pods, pod("a"))).status == NO_REPLY
        assert len(proxy.requests(method="POST")) == len(api.items("Pod")) == 1
        monkeypatch.setattr(client_module, "TIMEOUT", 0.05)
        proxy.block()
        assert (await client.request("GET", pods)).status == NO_REPLY
    nowhere = f"https://127.0.0.1:{free_port()}"
    async with connected(proxy.plane.write_kubeconfig(url=nowhere)) as client:
        reply = await client.request("GET", pods)
    assert (reply.status, nowhere in reply.message) == (NO_REPLY, True)


async def test_429_is_retried_when_the_server_says_but_not_for_ever(proxy, monkeypatch):
    async with connected(proxy.kubeconfig()) as client:
        proxy.fail(429, retry_after=1)
        assert (await client.request("GET", "/version")).ok
        assert proxy.calls[1].time - proxy.calls[0].time >= 1

        monkeypatch.setattr(client_module, "LONGEST_RETRY_AFTER", 0.01)
        endless = proxy.fail(429, retry_after=86400, times=None)
        assert (await client.request("GET", "/version")).status == 429
        assert len(endless.struck) == client_module.ATTEMPTS


async def test_2048_calls_queue_without_starving_the_lease_or_a_watch(proxy, monkeypatch):
    # On a busy machine, so many handshakes at once can outlast the limit on connecting.
    monkeypatch.setattr(client_module, "_limit", client_module.aiohttp.ClientTimeout)
    async with connected(proxy.kubeconfig()) as client:
        with proxy.block(path="/version", times=client_module.CONCURRENCY) as held:
            calls = asyncio.gather(*(client.request("GET", "/version") for _ in range(2048)))
            await until(lambda: len(held.struck) == client_module.CONCURRENCY)
            assert (await client.urgent("GET", "/api", timeout=30)).ok
            assert (await client.read("/api")).ok
            assert len(proxy.requests(path="/version")) == client_module.CONCURRENCY
            proxy.fail(200, path="/version", times=None)  # spares the real server
        assert [reply.status for reply in await calls] == [200] * 2048


async def test_the_guard_is_asked_after_queueing(proxy, monkeypatch):
    monkeypatch.setattr(client_module, "CONCURRENCY", 1)
    allowed = True
    async with connected(proxy.kubeconfig()) as client:
        with proxy.block() as held:
            calls = asyncio.gather(
                *(client.request("GET", "/version", guard=lambda: allowed) for _ in range(3))
            )
            await until(lambda: held.struck)
            allowed = False
        assert [reply.status for reply in await calls] == [200, NOT_SENT, NOT_SENT]
    assert len(proxy.calls) == 1


@pytest.mark.parametrize("body", [None, {"gracePeriodSeconds": 0}])
async def test_the_guard_is_asked_after_connecting(api, proxy, body):
    api.create(pod("a"))
    answers = iter([True])
    async with connected(proxy.kubeconfig()) as client:
        path = path_of("v1", "pods", api.namespace, "a")
        reply = await client.request("DELETE", path, body, guard=lambda: next(answers, False))
        assert reply.status == NOT_SENT
        assert (await client.request("GET", path)).ok
    assert [call.method for call in proxy.calls] == ["GET"]


@pytest.mark.parametrize(("fault", "status"), [("throttle", NOT_SENT), ("hang up", NO_REPLY)])
async def test_the_guard_is_asked_before_a_retry(proxy, fault, status):
    async with connected(proxy.kubeconfig()) as client:
        first = proxy.fail(429, retry_after=0) if fault == "throttle" else proxy.lose_request()
        reply = await client.request("DELETE", "/x", {}, guard=lambda: not first.struck)
    assert (reply.status, len(proxy.calls)) == (status, 1)


async def test_a_revoked_token_is_replaced_from_its_file(api, control_plane, tmp_path):
    """The token is bound to a Secret, so the real server refuses it once that is deleted."""
    for kind in ("ServiceAccount", "Secret"):
        secret = api.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": "it"}})
    bound = {"apiVersion": "v1", "kind": "Secret", "name": "it", "uid": secret["metadata"]["uid"]}
    path = api.path("ServiceAccount", "it", "token")
    token = api.request("POST", path, {"spec": {"boundObjectRef": bound}})["status"]["token"]
    api.delete("Secret", "it")
    (tmp_path / "token").write_text(token)
    kubeconfig = with_user(control_plane.write_kubeconfig(), tokenFile=str(tmp_path / "token"))
    async with (
        connected(kubeconfig) as client,
        mirrored(kubeconfig, PODS, synced=False) as seen,
    ):
        (tmp_path / "token").write_text(control_plane.credentials.tokens["extender"] + "\n")
        replies = await asyncio.gather(*(client.request("GET", "/api/v1/pods") for _ in range(5)))
        assert [reply.status for reply in replies] == [200] * 5
        await until(lambda: seen.feed.synced)


async def test_in_a_pod_the_token_is_read_again_before_it_is_refused(proxy, tmp_path, monkeypatch):
    credentials = proxy.plane.credentials
    (tmp_path / "token").write_text(credentials.tokens["admin"])
    (tmp_path / "namespace").write_text("gangsat-system")
    (tmp_path / "ca.crt").write_bytes(credentials.certificate.read_bytes())
    monkeypatch.setattr(config, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setattr(client_module, "CREDENTIALS_AGE", 0)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(proxy.port))
    client = await Client.connect(None, None)
    try:
        assert client.namespace == "gangsat-system"
        for content in ("", credentials.tokens["extender"]):  # half written, then whole
            (tmp_path / "token").write_text(content)
            for _ in range(2):
                assert (await client.request("GET", "/api")).ok
    finally:
        await client.close()
    assert proxy.calls[-1].headers["Authorization"] == f"Bearer {credentials.tokens['extender']}"


async def test_an_exec_plugin_runs_again_only_when_its_token_is_refused(proxy, tmp_path):
    answer = tmp_path / "answer.json"
    version = "client.authentication.k8s.io/v1"

    def issue(token):
        status = f'{{"token": "{token}", "expirationTimestamp": "2999-01-01T00:00:00Z"}}'
        answer.write_text(
            f'{{"apiVersion": "{version}", "kind": "ExecCredential", "status": {status}}}'
        )

    script = f"print(open({str(answer)!r}).read())"
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", script]}
    issue("outdated")
    async with connected(with_user(proxy.kubeconfig(), exec=plugin)) as client:
        issue(proxy.plane.credentials.tokens["extender"])
        assert (await client.request("GET", "/api")).ok
        answer.unlink()
        assert (await client.request("GET", "/api")).ok
    assert [call.status for call in proxy.calls] == [401, 200, 200]


async def test_impersonation_holds_for_requests_lists_and_watches(api, control_plane):
    extra = {"example.com/scopes": ["view", "edit"]}
    other = {"as": "ada", "as-uid": "7", "as-groups": ["red", "blue"], "as-user-extra": extra}
    token = control_plane.credentials.tokens["admin"]
    kubeconfig = with_user(control_plane.write_kubeconfig(), token=token, **other)
    async with connected(kubeconfig) as client:
        reviews = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        review = await client.request("POST", reviews, {"kind": "SelfSubjectReview"})
        assert (await client.read("/api/v1/pods")).status == 403
        with pytest.raises(ApiError, match='User "ada" cannot watch'):
            async with client.stream("/api/v1/pods", {"watch": "true"}, silence=30):
                pass
    assert review.body["status"]["userInfo"] == {
        "username": "ada",
        "uid": "7",
        "groups": ["red", "blue", "system:authenticated"],
        "extra": extra,
    }
