"""HTTPS_PROXY and NO_PROXY mean what they mean to kubectl."""

import asyncio
import base64
import contextlib
import os

import pytest
import yaml

from extender.api.client import Client
from extender.api.proxy import proxy_for

PROXY = "http://proxy.test:3128"


@pytest.fixture(autouse=True)
def _no_proxy_of_the_developers(monkeypatch):
    for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("server", "exempt", "proxied"),
    [
        ("api.example.com", "", True),
        ("api.example.com", "*", False),
        ("api.example.com", "other.test, Example.com", False),
        ("api.example.com", "ample.com", True),
        ("api.example.com", "*.example.com", False),
        ("example.com", ".example.com", True),
        ("api.example.com", "example.com:443", False),
        ("api.example.com:6443", "example.com:443", True),
        ("192.0.2.7", "192.0.2.0/24", False),
        ("192.0.2.7", "192.0.2.8,2.7", True),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", False),
        ("[2001:db8::1]", "192.0.2.0/24,2001:db8::/32", False),
        ("127.0.0.1:6443", "", False),
        ("localhost", "", False),
    ],
)
def test_which_servers_go_through_the_proxy(monkeypatch, server, exempt, proxied):
    monkeypatch.setenv("https_proxy", PROXY.removeprefix("http://"))
    monkeypatch.setenv("NO_PROXY", exempt)

    assert proxy_for(f"https://{server}", None) == (PROXY if proxied else None)
    assert proxy_for(f"https://{server}", "http://own.test") == "http://own.test"


def test_a_kind_of_proxy_that_cannot_be_used_is_named(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "socks5://proxy.test")

    with pytest.raises(ValueError, match="HTTPS_PROXY must be"):
        proxy_for("https://api.example.com", None)


@pytest.mark.parametrize("password", ["right", "s3cret"])
async def test_a_server_that_only_the_proxy_can_reach(
    control_plane, monkeypatch, tmp_path, password
):
    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        request = await reader.readuntil(b"\r\n\r\n")
        assert request.startswith(b"CONNECT cluster.test:443 ")
        if base64.b64encode(b"me:right") not in request:
            writer.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
            return writer.close()
        back, forth = await asyncio.open_connection("127.0.0.1", control_plane.server.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, forth), copy(back, writer))

    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    hidden = {"server": "https://cluster.test", "tls-server-name": "127.0.0.1"}
    config["clusters"][0]["cluster"] |= hidden
    (file := tmp_path / "config").write_text(yaml.safe_dump(config))
    async with await asyncio.start_server(tunnel, "127.0.0.1") as proxy:
        port = proxy.sockets[0].getsockname()[1]
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:{password}@127.0.0.1:{port}")
        client = await Client.connect(str(file), None)
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(client.close)
            reply = await client.request("GET", "/version")

    assert reply.ok == (password == "right")
    assert reply.ok or reply.message.endswith("the proxy answered 407")
