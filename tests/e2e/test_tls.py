"""The real scheduler calling gangsat over mutual TLS."""

import base64
import ssl
import subprocess
import sys

import pytest

from extender.sandbox.builders import gang, nodes
from extender.sandbox.components import Extender
from extender.sandbox.process import fetch, free_port
from tests.e2e.harness import issue
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.waiting import eventually

SERVICE = "gangsat.gangsat-system.svc"


class Files:
    """gangsat's certificate files, and clients of the same authority."""

    def __init__(self, folder):
        self.folder = folder
        self.ca = issue.authority()
        cert, key = issue.server(self.ca, [SERVICE]).write(folder, "tls")  # no pod IP
        (folder / "ca.crt").write_bytes(self.ca.cert)
        self.flags = [f"--tls-cert={cert}", f"--tls-key={key}", f"--tls-client-ca={folder}/ca.crt"]

    def client(self, issued_by):
        context = ssl.create_default_context(cadata=self.ca.cert.decode())
        context.check_hostname = False
        if issued_by:
            context.load_cert_chain(*issue.client(issued_by).write(self.folder, "client"))
        return context

    def scheduler_options(self, url):
        pair = issue.client(self.ca)
        pem = {"caData": self.ca.cert, "certData": pair.cert, "keyData": pair.key}
        tls = {field: base64.b64encode(data).decode() for field, data in pem.items()}
        settings = {"enableHTTPS": True, "tlsConfig": tls | {"serverName": SERVICE}}
        return {"extender_url": url, "extender_settings": settings}


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.fixture
def cluster(api, stack, files):
    extender = stack.replace_extender(files.flags, wait=False, tls=files.client(files.ca))
    stack.replace_scheduler(files.scheduler_options(extender.url))
    extender.wait_ready()
    with Cluster(api, stack) as cluster:
        yield cluster


def test_only_the_authoritys_clients_are_served_before_and_after_a_rotation(cluster, files):
    health = cluster.extender.url + "/healthz"
    cluster.create(nodes(2, gpus=2), job := gang("job", 2))
    cluster.wait_bound(job)
    assert fetch(health, files.client(files.ca))[0] == 200
    assert fetch(health, files.client(None))[0] == 0
    assert fetch(health, files.client(issue.authority()))[0] == 0
    assert fetch(health.replace("https:", "http:"))[0] == 0

    rotated = Files(files.folder)
    context = rotated.client(rotated.ca)
    eventually(lambda: fetch(health, context)[0] == 200, "the new certificate")
    assert fetch(health, rotated.client(files.ca))[0] == 0
    cluster.stack.replace_scheduler(rotated.scheduler_options(cluster.extender.url))
    cluster.create(later := gang("later", 2))
    cluster.wait_bound(later)


def test_a_follower_forwards_to_the_leader_over_tls(api, stack, files):
    flags = [*files.flags, "--lease-namespace", api.namespace]
    leader, follower = (Extender(stack.plane, flags, tls=files.client(files.ca)) for _ in range(2))
    leader.start()
    follower.start(wait=False)
    stack.extender = follower
    stack.replace_scheduler(files.scheduler_options(follower.url))
    follower.wait_ready()
    try:
        with Cluster(api, stack) as cluster:
            cluster.create(nodes(2, gpus=1), job := gang("job", 2))
            cluster.wait_bound(job)
        assert str(leader.port) in api.items("Lease")[0]["spec"]["holderIdentity"]
    finally:
        stack.stop()


@pytest.mark.parametrize("given", [0, 2], ids=["no TLS", "no client check"])
def test_it_refuses_to_listen_beyond_loopback_unprotected(tmp_path, files, given):
    """The kubeconfig does not exist, so a service that failed to refuse would still not listen."""
    command = [sys.executable, "-m", "extender", "serve", "--host", "0.0.0.0"]
    command += ["--port", str(free_port()), "--kubeconfig", str(tmp_path / "absent")]
    done = subprocess.run([*command, *files.flags[:given]], capture_output=True, text=True)
    assert done.returncode == 2
    assert "--allow-plain-http" in done.stderr
