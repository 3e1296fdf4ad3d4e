"""The read-only commands against a real API server, and the page that documents them."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
import yaml

from extender.sandbox.builders import budget, gang, node, pod, pod_group
from extender.sandbox.process import free_port
from extender.sandbox.shipped import read_manifests
from tests.e2e.harness.commands import run
from tests.e2e.harness.waiting import eventually
from tests.e2e.proxies.faults import FaultProxy
from tests.extender.views.helpers import EXAMPLES, ROOT, as_json, gangsat, manifest, plans

PAGE = (ROOT / "docs/troubleshooting.md").read_text()


@pytest.fixture
def kubeconfig(api, control_plane, tmp_path):
    """Makes a kubeconfig whose context has the test's namespace."""

    def make(source=None):
        config = yaml.safe_load(Path(source or control_plane.kubeconfig).read_text())
        config["contexts"][0]["context"]["namespace"] = api.namespace
        path = tmp_path / "kubeconfig"
        path.write_text(yaml.safe_dump(config))
        return path

    return make


def create(api, *objects):
    for raw in objects:
        api.create(raw)


def test_a_what_if_only_reads_and_answers_for_its_own_trees(api, control_plane, kubeconfig):
    create(api, node("a", 8), pod("batch", 4, node="a", priority="low"), *gang("stuck", 1, 99))
    create(api, *gang("ahead", 1, 4, priority="urgent"))
    job = {"stdin": yaml.safe_dump_all(gang("mine", 2, 2, priority="high"))}

    with FaultProxy(control_plane) as proxy:
        config = kubeconfig(proxy.kubeconfig())
        found = plans("-f", "-", kubeconfig=config, **job)
        gangsat("snapshot", kubeconfig=config)
        gangsat("status", "-A", kubeconfig=config)
        gangsat("explain", "stuck", kubeconfig=config)
        requests = proxy.requests()
        gangsat(
            "plan", "-f", "-", "--no-live", kubeconfig=config, stdin=manifest(gang("x", 1)), exits=1
        )
        gangsat("plan", "-f", EXAMPLES / "demo", kubeconfig=config)

        assert proxy.requests() == requests
    assert {request.method for request in requests} == {"GET"}
    assert not [request for request in requests if re.search("secrets|configmaps", request.path)]
    assert {group: plan["victims"] for group, plan in found.items()} == {
        f"{api.namespace}/mine": [f"{api.namespace}/batch"]
    }


def test_an_edited_group_keeps_its_place_in_the_queue(api, kubeconfig):
    create(api, node("a", 2), *gang("first", 3), *gang("second", 2))
    edited = yaml.safe_dump(pod_group("first", 2))

    found = plans("-f", "-", "--kubeconfig", kubeconfig(), stdin=edited)

    assert len(found[f"{api.namespace}/first"]["placements"]) == 2


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_a_snapshot_replays_to_the_live_plans_without_secrets(api, kubeconfig, form):
    for raw in read_manifests(EXAMPLES / "demo/cluster.yaml"):
        for owner in raw["metadata"].get("ownerReferences", ()):
            owner["uid"] = api.get(owner["kind"], owner["name"])["metadata"]["uid"]
        api.apply(raw)
    leaky = pod("leaky", 0, node="a1", labels={"app": "x"}, annotations={"token": "hunter2"})
    leaky["spec"]["containers"][0].update(args=["hunter2"], env=[{"name": "A", "value": "hunter2"}])
    create(api, leaky, budget("pdb", {"app": "x"}, 0), *gang("huge", 2, 99))
    create(api, *read_manifests(EXAMPLES / "demo/train.yaml"))
    create(api, *read_manifests(EXAMPLES / "jobs/job.yaml"))

    text = gangsat("snapshot", "-o", form, kubeconfig=kubeconfig()).stdout

    live = plans("--live", kubeconfig=kubeconfig(), exits=1)
    assert [plan["outcome"] for plan in live.values()] == ["Preempting", "Unschedulable"]
    assert plans("-f", "-", stdin=text, exits=1) == live
    assert "leaky" in text
    assert "hunter2" not in text


def test_a_tenant_sees_its_own_namespace_and_is_told_the_rest(api, control_plane, kubeconfig):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "reader"}}
    kinds = ["pods", "jobs", "podgroups", "compositepodgroups", "jobsets", "leaderworkersets"]
    rules = [{"apiGroups": ["*"], "resources": kinds, "verbs": ["list"]}]
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"},
        "subjects": [{"kind": "User", "name": "tenant"}],
    }
    create(api, rbac | {"kind": "Role", "rules": rules}, rbac | {"kind": "RoleBinding"} | binding)
    create(api, *gang("job", 1))
    tenant = {"kubeconfig": kubeconfig(control_plane.write_kubeconfig("tenant"))}

    queue = eventually(lambda: as_json("status", **tenant)["queue"], "the role to apply")
    explained = gangsat("explain", "job", **tenant)

    assert [entry["group"] for entry in queue] == [f"{api.namespace}/job"]
    assert f"{api.namespace}/job: Unreported" in explained.stdout
    assert "nothing is planned here" in explained.stderr
    assert "forbidden" in gangsat("snapshot", exits=2, **tenant).stderr


def test_a_server_that_is_down_gives_one_line_and_no_result(control_plane):
    url = f"https://127.0.0.1:{free_port()}"

    result = gangsat("status", exits=2, kubeconfig=control_plane.write_kubeconfig(url=url))

    assert re.fullmatch(f"error: {url}: discovery: .*\n", result.stderr)
    assert result.stdout == ""


def documented():
    """Each command of the page, with the output that is shown for it."""
    for block in re.findall(r"^```console\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL):
        for part in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, shown = part.partition("\n")
            yield command, shown


def steady(text, namespace):
    """Without what differs from run to run: ages, who takes which node, the scheduler's word."""
    text = re.sub(r"\b(\d+m)?\d+[sm]\b", "_", text)
    text = re.sub(r"(?<=pretrain-\d) +a\d", " _", text)
    text = re.sub(r"  kube-scheduler says.*\n", "", text)
    return [line.split() for line in text.replace(namespace, "default").splitlines()]


def test_the_page_shows_what_its_commands_print(cluster, kubeconfig, tmp_path, monkeypatch):
    for raw in read_manifests(EXAMPLES / "cluster.yaml"):
        cluster.api.apply(raw)
    for name in ("notebook-0", "notebook-1"):
        cluster.kubelet.hold(name)
    cluster.create(read_manifests(EXAMPLES / "preemption.yaml"))
    cluster.wait_victims(2)
    cluster.create(read_manifests(EXAMPLES / "topology.yaml"))
    cluster.wait_group("pair", "Unschedulable")
    for name in ("pair-0", "pair-1"):
        cluster.wait_reason(name, "there is room for")
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    config, printed = kubeconfig(), {}
    path = [Path(sys.executable).parent, Path(cluster.plane.binaries.path("kubectl")).parent]
    env = {
        "KUBECONFIG": str(config),
        "HOME": str(tmp_path),
        "PATH": os.pathsep.join(map(str, path)),
    }

    for command, shown in documented():
        line, _, target = command.partition(" > ")
        program, *arguments = shlex.split(line)
        if program == "kubectl":
            printed[command] = run([path[1] / program, *arguments], env=env)
        else:  # every plan here includes a tree that does not fit
            printed[command] = gangsat(
                *arguments, kubeconfig=config, exits=int(arguments[0] == "plan")
            ).stdout
        if target:
            Path(target).write_text(printed[command])
        if shown:
            assert steady(printed[command], cluster.namespace) == steady(shown, "default")

    assert f"{cluster.namespace}/notebook-0" in printed["kubectl gangsat status -A -o json"]
    assert "Unschedulable" in printed["kubectl get podgroups.scheduling.gangsat.io"]
    assert "there is room for" in printed["kubectl describe pod pair-0"]
    assert "/train: Unschedulable" in printed["gangsat plan -f examples/jobs/job.yaml"]
    assert "pretrain-3" in Path("plan.html").read_text()
    replayed = printed["gangsat plan -f cluster.json"]
    assert replayed == printed["gangsat plan --live --html plan.html"]


def test_every_message_on_the_page_is_one_that_the_code_writes():
    sources = (path for part in ("extender", "solver") for path in (ROOT / part).rglob("*.py"))
    code = "".join(path.read_text() for path in sources)
    tables = PAGE[PAGE.index("### Cancelled") : PAGE.index("## Before submitting")]

    quoted = re.findall(r"^\| `(.*?)`", tables, re.MULTILINE)

    assert len(quoted) >= 4
    assert [text for text in quoted if text not in code] == []


@pytest.mark.extender("--reserve-after", "0", "--protected-namespace", "guarded")
def test_the_commands_see_the_reservations_and_flags_of_serve(cluster, kubeconfig):
    cluster.create(node("a"), node("b"), pod("busy", 8, node="a"), gang("large", 2, 8))
    config = {"kubeconfig": kubeconfig()}

    [held] = eventually(lambda: as_json("status", **config)["holds"], "the reservation to show")
    cluster.create(gang("small", 1, 8))
    cluster.wait_reason("small-0", f"held for {cluster.namespace}/large")

    assert (held["kind"], sorted(held["placements"].values())) == ("Reservation", ["a", "b"])
    explained = gangsat("explain", "small", "-o", "json", **config)
    assert '"outcome": "Unschedulable"' in explained.stdout
    assert "--protected-namespace, --reserve-after" in explained.stderr
    total = as_json("top", **config)["total"]
    there = {name: gpus for name, gpus in total.items() if gpus}
    assert there == {"capacity": 16, "running": 8, "waiting": 24, "held": 8, "promised": 8}
    metrics = cluster.extender.get("/metrics")[1]
    assert all(f'gangsat_gpus{{state="{state}"}} {n}.0' in metrics for state, n in total.items())
