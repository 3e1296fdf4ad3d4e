"""Who may use the page, and the bounds on a pasted manifest."""

import asyncio
import re
import signal
import socket

import httpx
import pytest

from extender.sandbox.builders import gang, node, nodes, pod
from extender.ui.mirror import Contact
from extender.ui.server import application
from extender.ui.tokens import Tokens
from extender.ui.trial import MAX_BYTES, Trials
from tests.extender.cli.test_answers import leader_state
from tests.extender.ui.helpers import POLICY, TOKENS, add, mirror_of, pasted, ui
from tests.extender.views.helpers import gangsat, manifest

HERE = "http://127.0.0.1:8800"


def client_of(mirror, tokens=TOKENS, **limits):
    """Nothing leaves the process."""
    app = application(mirror, Trials(POLICY, **limits), tokens)
    cookies = {TOKENS.cookie: TOKENS.token}
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=HERE, cookies=cookies)


async def post(client, text):
    return await client.post("/plan", content=text, headers={"Origin": str(client.base_url)})


async def planned(client, text):
    return (await client.get("/", params=(await post(client, text)).json())).text


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        pytest.param("GET", {}, 200, id="its own address"),
        pytest.param("GET", {"Host": "localhost:9000"}, 200, id="a tunnel's port"),
        pytest.param("GET", {"Host": "other.example:8800"}, 403, id="another name"),
        pytest.param("GET", {"Host": "localhost.example"}, 403, id="a name that begins alike"),
        pytest.param("GET", {"Origin": "http://other.example"}, 403, id="another origin"),
        pytest.param(
            "GET",
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
            200,
            id="a link from another site",
        ),
        pytest.param(
            "GET",
            {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
            403,
            id="a frame on another port",
        ),
        pytest.param("POST", {}, 403, id="a post with no origin"),
        pytest.param("POST", {"Origin": "null"}, 403, id="a post from a file"),
        pytest.param("POST", {"Origin": "http://127.0.0.1:1"}, 403, id="a post from another port"),
    ],
)
async def test_only_this_machine_and_the_page_itself_are_answered(method, headers, status):
    client = client_of(mirror_of(node("secret-node")))

    reply = await client.request(method, "/plan" if method == "POST" else "/", headers=headers)

    assert reply.status_code == status
    assert ("secret-node" in reply.text) == (status == 200)
    policy = reply.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


async def test_nothing_is_shown_without_the_token_and_its_cookie_opens_other_links():
    tokens = Tokens()
    client = client_of(mirror_of(node("secret-node")), tokens)  # with another process's cookie
    paths = ("/", "/app.js", "/?token=", "/?token=wrong", "/?token=é")
    refused = [await client.get(path) for path in paths] + [await post(client, "")]
    assert {(each.status_code, "secret" in each.text) for each in refused} == {(401, False)}

    opened = await client.get(f"/?q=a&token={tokens.token}", headers={"Sec-Fetch-Dest": "document"})

    assert opened.headers["Location"] == f"{HERE}/?q=a"
    assert "HttpOnly" in opened.headers["Set-Cookie"]
    assert "secret-node" in (await client.get("/?node=secret-node")).text


async def test_the_link_on_a_browsers_command_line_works_once():
    tokens = Tokens()
    owner, other = (client_of(mirror_of(), tokens) for _ in range(2))
    link = f"/?token={tokens.for_one_use()}"

    replies = [await owner.get(link), await other.get(link), await owner.get("/")]

    assert [each.status_code for each in replies] == [200, 401, 200]


async def test_an_unchanged_page_is_not_sent_again_nor_are_unchanged_racks():
    client = client_of(mirror_of(nodes(8, per_rack=4)))
    shown = {"If-None-Match": (await client.get("/")).headers["ETag"]}

    again = await client.get("/", headers=shown)
    other = await client.get("/?node=node-5", headers=shown)

    assert (again.status_code, again.text) == (304, "")
    assert set(re.findall(r"rack-\d", other.text)) == {"rack-1"}


async def test_the_map_follows_the_topology_that_serve_has():
    machine = node("a", rack="unused", labels={"x.io/leaf": "leaf-1", "x.io/spine": "spine-1"})
    state = leader_state(topology="kubernetes.io/hostname, x.io/leaf, x.io/spine")

    text = (await client_of(mirror_of(machine, state)).get("/")).text

    assert re.findall(r"<h([34]) title=.x.io/(\w+)", text) == [("3", "spine"), ("4", "leaf")]


async def test_a_plan_changes_nothing_that_the_page_shows():
    mirror = mirror_of(node("a"), pod("old", 8, node="a", priority="low"))
    client, before = client_of(mirror), dict(mirror.cluster.pods)

    text = await planned(client, pasted(gang("new", 1, 8, priority="high")))

    assert "1 victim of default/new" in text
    assert mirror.cluster.pods == before
    assert "has-victim" not in (await client.get("/")).text


async def test_a_manifest_is_planned_with_the_flags_that_serve_has_published(tmp_path):
    old, saved = pod("old", 8, node="a", priority="low"), tmp_path / "cluster.json"
    saved.write_text(manifest(node("a"), old, leader_state(protected_namespace=["default"])))

    with ui(tmp_path, "-f", saved) as process:
        address = process.url.partition("/?")[0]
        async with httpx.AsyncClient(base_url=address, timeout=90, trust_env=False) as client:
            await client.get(process.url)
            text = await planned(client, pasted(gang("new", 1, 8, priority="high")))

    assert ">Unschedulable<" in text


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("kind: [", "line 2: not valid YAML"),
        (pasted(pod("p", priority="nowhere")), "spec.priorityClassName"),
        (pasted(node("b")), "it makes no pod"),
    ],
    ids=["broken YAML", "a bad field", "no gang"],
)
async def test_a_manifest_that_cannot_be_planned_is_told_why(text, says):
    page = await planned(client_of(mirror_of(node("a"))), text)

    assert says in re.search(r"Not planned:.*", page)[0]


async def test_a_manifest_is_bounded_in_size_time_and_number(monkeypatch):
    monkeypatch.setattr("extender.ui.trial.submit", lambda *_: signal.pause())
    client = client_of(mirror_of(node("a")), seconds=0.05)
    job = pasted(gang("new", 1))

    large = await post(client, "#" * (MAX_BYTES + 1))
    both = await asyncio.gather(post(client, job), post(client, job))

    assert large.status_code == 413
    assert sorted(reply.status_code for reply in both) == [200, 429]
    assert "planning was stopped after 0.05 s" in await planned(client, job)


async def test_what_pods_keep_secret_is_not_kept():
    mirror, secretive = mirror_of(), pod("p")
    secretive["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": "hunter2"}]

    add(mirror, secretive)

    kept = b"".join(mirror.objects.values())
    assert b'"name":"p"' in kept
    assert b"hunter2" not in kept


async def test_a_cluster_that_is_still_being_read_is_not_shown_in_part():
    mirror = mirror_of(node("early-node"))
    mirror.contact = Contact.READING
    client = client_of(mirror)

    text = (await client.get("/")).text

    assert "Reading the cluster" in text
    assert "early-node" not in text
    assert (await post(client, pasted(gang("new", 1)))).status_code == 503


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = gangsat("ui", "--port", port, exits=2)

    assert f"--port {port}: Address already in use; --port 0" in result.stderr


def test_a_missing_snapshot_is_named():
    result = gangsat("ui", "--port=0", "-f", "nowhere.json", exits=2)

    assert "nowhere.json: No such" in result.stderr
