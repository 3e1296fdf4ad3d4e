"""`gangsat sandbox` and `gangsat demo`, each with a control plane of its own."""

import os
import re
import signal
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from extender.cli import app
from extender.sandbox.shipped import shipped
from tests.deploy.installing import blocks
from tests.e2e.harness.commands import GANGSAT, ended, run
from tests.e2e.harness.waiting import eventually

VICTIMS = ["batch-0", "batch-1", "finetune-0", "finetune-1"]


@pytest.fixture
def environment(binaries, tmp_path):
    """The sandbox's folder is made in `tmp_path`."""
    folder = Path(binaries.path("kube-apiserver")).parent
    return {"GANGSAT_BIN_DIR": str(folder), "TMPDIR": str(tmp_path)}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Variables under which Python finds the unpacked wheel before the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=shipped("."))
    [wheel] = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    variables = {"PYTHONPATH": str(folder / "site")}
    where = "from extender.sandbox.demo import JOB; print(JOB)"
    assert run([sys.executable, "-c", where], env=variables, cwd=folder).startswith(str(folder))
    return variables


def test_the_sandbox_serves_kubectl_and_leaves_nothing_behind(binaries, environment, tmp_path):
    command = [*GANGSAT, "sandbox"]
    sandbox = subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )
    try:
        export = next(line for line in sandbox.stdout if line.startswith("export KUBECONFIG="))
        kubeconfig = export.strip().partition("=")[2]
        kubectl = [binaries.path("kubectl"), "--kubeconfig", kubeconfig]
        kubectl += ["--cache-dir", tmp_path / "kubectl"]
        apply, get, events = (
            partial(run, [*kubectl, *line.split()[1:]], cwd=shipped("."))
            for line in blocks("docs/sandbox.md", "The sandbox")[0].splitlines()
            if line.startswith("kubectl")
        )
        apply()
        eventually(lambda: "Scheduled" in get() and "Pending" not in get(), "the gang to run")
        eventually(lambda: events().count("Preempted") == 2, "an event for each victim")
        variables = {"KUBECONFIG": kubeconfig}
        dead = [*kubectl, "get", "node", "a1", "-o", "jsonpath={.metadata.annotations}"]
        run([*GANGSAT, "sandbox", "kill-node", "a1"], env=variables)
        assert "sandbox-dead" in run(dead)
        assert "no node 'a9'" in run([*command, "revive-node", "a1", "a9"], env=variables, exits=1)
        run([*GANGSAT, "sandbox", "revive-node", "a1"], env=variables)
        assert "sandbox-dead" not in run(dead)
        children = psutil.Process(sandbox.pid).children(recursive=True)
        assert {"etcd", "kube-apiserver", "kube-scheduler"} <= {each.name() for each in children}

        sandbox.send_signal(signal.SIGTERM)
        assert sandbox.wait(60) == 0
    finally:
        sandbox.kill()
        sandbox.communicate()

    eventually(lambda: all(map(ended, children)), "the sandbox's processes to end")
    assert list(tmp_path.glob("gangsat-*")) == []


@pytest.mark.parametrize(
    ("words", "content", "said"),
    [
        ("kill-node a1", None, "Is the sandbox running?"),
        ("kill-node a1", "clusters: [{name: production}]", "is not the kubeconfig of a sandbox"),
        ("kill-node", None, "needs the name of a node"),
        ("kill a1", None, "neither kill-node nor revive-node"),
    ],
)
def test_only_a_sandboxs_node_can_be_killed(tmp_path, words, content, said):
    file = tmp_path / "kubeconfig"
    if content:
        file.write_text(content)

    result = CliRunner().invoke(app, ["sandbox", *words.split()], env={"KUBECONFIG": str(file)})

    assert result.exit_code
    assert said in result.output


def test_a_sandbox_that_cannot_start_says_why_and_keeps_its_logs(environment, tmp_path):
    said = run(
        [*GANGSAT, "sandbox", "--nodes", "3", "--", "--no-such-flag"], env=environment, exits=1
    )

    [log] = tmp_path.glob("gangsat-*/gangsat.log")
    assert f"gangsat exited. The end of {log}" in said
    assert "--no-such-flag" in said
    assert "Traceback" not in said


def test_the_wheel_runs_the_live_demo_outside_the_checkout(installed, environment, tmp_path):
    shown = run([*GANGSAT, "demo"], env=environment | installed, cwd=tmp_path)

    _, _, _, evicted, after, waiting, back = re.split(r"^\d\. ", shown, flags=re.MULTILINE)
    victims = re.findall(r"^ +(\S+?)(?:-\w{5})? +[ab]\d .*default/train", evicted, re.MULTILINE)
    assert victims == VICTIMS
    assert re.findall(r"^  (\w+): ", waiting, re.MULTILINE)[:3] == [
        "Preempted",
        "Suspended",
        "Resumed",
    ]
    assert re.search(r"finetune-0-\w+ on \w+, finetune-1-\w+ on \w+ +0 +0 +1\b", back)
    assert re.findall(r"([ab]\d) +8/8 .*worker-\d", after) == ["a1", "a3", "a4", "b1"]
    assert "driver (high)" in after
    assert list(tmp_path.glob("gangsat-*")) == []


def test_without_binaries_the_demo_says_so_and_shows_the_same_plan(installed, tmp_path):
    bare = {"GANGSAT_BIN_DIR": "", "PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}

    shown = run([*GANGSAT, "demo"], env=bare | installed, cwd=tmp_path)

    assert "No live cluster" in shown
    assert sorted(set(re.findall(r"(?:batch|finetune|notebook|sweep)-\d", shown))) == VICTIMS
    assert all(name in shown for name in ["driver", "worker-0", "worker-3"])
