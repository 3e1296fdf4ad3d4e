"""Reading kubeconfigs. No server is contacted."""

import base64
import os
import subprocess
import sys

import pytest
import yaml

from extender.api import config
from extender.api.client import Client, ConfigError
from extender.sandbox.shipped import shipped
from tests.e2e.harness import issue


def kubeconfig(cluster=None, user=None, context=None, **top):
    return {
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"} | (cluster or {})}],
        "users": [{"name": "u", "user": user or {}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"} | (context or {})}],
        "current-context": "x",
    } | top


def write(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(document if isinstance(document, str) else yaml.safe_dump(document))
    return str(path)


@pytest.mark.parametrize(
    ("document", "saying"),
    [
        ("users: [token: s3cret: {", "not valid YAML at line 1"),
        ("- a list", "expected a mapping"),
        ("", "current-context is not set"),
        (kubeconfig(contexts="x"), "contexts list to have 'name'"),
        (kubeconfig(contexts=[]), "contexts list"),
        (kubeconfig(context={"cluster": "other"}), "object with name other in"),
        (kubeconfig(context={"user": "other"}), "object with name other in"),
        (kubeconfig({"server": "127.0.0.1:1"}), "server: Input should be a valid URL"),
        (kubeconfig({"server": "https://127.0.0.1:port"}), "server: Input should be a valid URL"),
        (kubeconfig({"certificate-authority": "absent"}), "certificate-authority: cannot read"),
        (kubeconfig({"certificate-authority-data": "a"}), "certificate-authority-data is not"),
        (kubeconfig({"certificate-authority-data": "YWJj"}), "certificate-authority:"),
        (kubeconfig(user={"client-certificate-data": "YWJj"}), "client-certificate and client-key"),
        (kubeconfig(user={"tokenFile": "absent"}), "tokenFile: cannot read"),
        (kubeconfig(user={"token": "s3cret\nmore"}), "not one line"),
        (kubeconfig(user={"as-groups": ["some"]}), "impersonation needs `as`"),
        (
            kubeconfig(user={"as": "a", "as-groups": "some"}),
            "as-groups: Input should be a valid list",
        ),
        (kubeconfig(user={"exec": {"env": [{"name": "s3cret"}]}}), "missing key 'command'"),
        (kubeconfig(contexts=[{"name": "x", "note": "s3cret"}]), "Expected key context"),
        (kubeconfig(user={"exec": {"apiVersion": "v1", "command": "./absent"}}), "plug-in failed"),
    ],
)
async def test_a_bad_kubeconfig_names_the_file_and_field(tmp_path, document, saying):
    path = write(tmp_path / "config", document)
    with pytest.raises(ConfigError) as raised:
        await Client.connect(path, None)
    assert path in str(raised.value)
    assert saying in str(raised.value)
    assert "s3cret" not in str(raised.value)


def test_without_any_settings_the_error_says_what_to_pass(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    with pytest.raises(ConfigError, match="--kubeconfig"):
        config.load(None, None)


async def test_files_merge_with_the_first_winning_and_paths_relative_to_each(tmp_path, monkeypatch):
    contexts = [{"name": "y", "context": {"cluster": "c", "user": "u", "namespace": "team"}}]
    first = write(tmp_path / "a/config", {"current-context": "y", "contexts": contexts})
    second = write(tmp_path / "b/config", kubeconfig(user={"tokenFile": "token"}))
    write(tmp_path / "b/token", "abc\n")
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([str(tmp_path / "absent"), first, second]))
    loaded = config.load(None, None)
    assert (loaded.namespace, (await loaded.credentials(False)).authorization) == (
        "team",
        "Bearer abc",
    )
    assert config.load(None, "x").namespace == "default"


async def test_a_client_certificate_may_be_inline_or_a_file(tmp_path):
    pair = issue.client(issue.authority())
    pair.write(tmp_path, "me")
    user = {"client-certificate": "me.crt", "client-key-data": base64.b64encode(pair.key).decode()}
    loaded = config.load(write(tmp_path / "config", kubeconfig(user=user)), None)
    credentials = await loaded.credentials(False)
    assert credentials.certificate.split() == (pair.cert + pair.key).split()
    pool = loaded.pool(credentials)
    assert pool.pool_manager.connector._ssl.check_hostname
    await pool.close()


def test_start_up_does_not_load_the_generated_models():
    script = "import sys, extender.api.feed; sys.exit('kubernetes_asyncio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    "command",
    [
        "--help",
        "plan -f examples/cluster.yaml -f examples/gang.yaml",
        "status -f examples/cluster.yaml -f examples/gang.yaml",
        "convert -f examples/jobs/workload.yaml",
        "doctor --scheduler-config scheduler-config/second-scheduler.yaml",
    ],
)
def test_a_command_that_touches_no_cluster_does_not_import_the_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "extender", *command.split()]
    done = subprocess.run(arguments, capture_output=True, text=True, cwd=shipped("."))
    assert done.returncode == 0, done.stdout
    assert "extender.cli" in done.stderr
    assert "kubernetes_asyncio" not in done.stderr
