"""Real handshakes on loopback, with certificates made for each test."""

import asyncio
import contextlib
import ssl

import pytest

from extender.sandbox.credentials import Keys
from extender.tls.contexts import CertificateError, Certificates
from tests.e2e.harness import issue

SERVICE = "gangsat.gangsat-system.svc"


@pytest.fixture
def ca():
    return issue.authority()


def replica(folder, ca, hosts=(SERVICE,), clients=None):
    """Writes a replica's files, and returns the arguments of `Certificates`."""
    folder.mkdir(exist_ok=True)
    (folder / "ca.crt").write_bytes((clients or ca).cert)
    return (*issue.server(ca, hosts).write(folder, "tls"), folder / "ca.crt")


def scheduler(folder, ca, pair=None):
    context = ssl.create_default_context(cadata=ca.cert.decode())
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    if pair:
        context.load_cert_chain(*pair.write(folder, "client"))
    return context


@contextlib.asynccontextmanager
async def serving(certificates):
    """Yields a function that says whether a client with that context gets an answer."""

    def greet(_, writer):
        writer.write(b"hello")
        writer.close()

    async def answers(context, name=SERVICE):
        try:
            reader, writer = await asyncio.open_connection(
                *address, ssl=context, server_hostname=name
            )
            with contextlib.closing(writer):
                return await reader.read(5) == b"hello"
        except OSError:
            return False

    server = await asyncio.start_server(greet, "127.0.0.1", 0, ssl=certificates.server)
    with contextlib.closing(server):
        address = server.sockets[0].getsockname()
        yield answers


async def test_only_clients_of_the_authority_are_served(tmp_path, ca):
    async with serving(Certificates(*replica(tmp_path, ca))) as answers:
        assert await answers(scheduler(tmp_path, ca, issue.client(ca)))
        assert not await answers(scheduler(tmp_path, ca))
        assert not await answers(scheduler(tmp_path, ca, issue.client(issue.authority())))
        assert not await answers(scheduler(tmp_path, ca, issue.client(ca, days=0)))


async def test_without_an_authority_any_client_is_served(tmp_path, ca):
    cert, key, _ = replica(tmp_path, ca)
    certificates = Certificates(cert, key, None)
    async with serving(certificates) as answers:
        assert await answers(scheduler(tmp_path, ca))
        assert await answers(certificates.peer, "127.0.0.1")


async def test_a_follower_accepts_a_replica_by_ip_and_nobody_else(tmp_path, ca):
    follower = Certificates(*replica(tmp_path / "follower", ca))
    leaders = {
        "replica": replica(tmp_path / "a", ca),
        "another service": replica(tmp_path / "b", ca, ["other.svc", "127.0.0.1"]),
        "another authority": replica(tmp_path / "c", issue.authority(), clients=ca),
    }
    accepted = []
    for name, files in leaders.items():
        async with serving(Certificates(*files)) as answers:
            accepted += [name] * await answers(follower.peer, "127.0.0.1")
    assert accepted == ["replica"]


async def test_replicas_know_each_other_when_clients_have_another_authority(tmp_path, ca):
    files = replica(tmp_path, ca, clients=issue.authority("clients"))
    async with serving(Certificates(*files)) as answers:
        assert await answers(Certificates(*files).peer, "127.0.0.1")
        assert not await answers(scheduler(tmp_path, ca, issue.client(ca)))


async def test_reload_replaces_the_certificate_and_the_authority(tmp_path, ca):
    certificates = Certificates(*replica(tmp_path, ca))
    peer = certificates.peer
    async with serving(certificates) as answers:
        assert not certificates.reload()
        replica(tmp_path, new := issue.authority("new"))
        assert certificates.reload()
        assert await answers(scheduler(tmp_path, new, issue.client(new)))
        assert not await answers(scheduler(tmp_path, new, issue.client(ca)))
        assert await answers(peer, "127.0.0.1")


@pytest.mark.parametrize(
    ("file", "spoil"),
    [
        pytest.param("tls.key", lambda _: issue.authority().key, id="another key"),
        pytest.param("tls.crt", lambda pem: pem[:100], id="half a certificate"),
        pytest.param("ca.crt", lambda pem: pem + pem[:100], id="half a bundle"),
        pytest.param("ca.crt", lambda _: b"", id="an empty bundle"),
        pytest.param("ca.crt", None, id="a missing file"),
    ],
)
async def test_bad_files_are_refused_at_start_and_ignored_later(tmp_path, ca, file, spoil):
    files = replica(tmp_path, ca)
    certificates = Certificates(*files)
    if spoil:
        (tmp_path / file).write_bytes(spoil((tmp_path / file).read_bytes()))
    else:
        (tmp_path / file).unlink()
    with pytest.raises(CertificateError, match=file):
        Certificates(*files)
    assert not certificates.reload()
    async with serving(certificates) as answers:
        assert await answers(scheduler(tmp_path, ca, issue.client(ca)))
        assert not await answers(scheduler(tmp_path, ca))
    replica(tmp_path, ca)
    assert certificates.reload()


def test_the_sandboxs_keys_are_for_their_owner_alone(tmp_path):
    Keys(tmp_path)
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}
