"""`gangsat sandbox`: a real control plane with made-up nodes, to try things with kubectl."""

import contextlib
import os
import shlex
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from extender.sandbox.plane import ControlPlane

BinDir = Annotated[
    Path | None,
    typer.Option(
        help="A folder with etcd, kube-apiserver and kube-scheduler. "
        "Default: GANGSAT_BIN_DIR, then PATH, else an install from conda-forge.",
        show_default=False,
    ),
]
KubernetesVersion = Annotated[
    str | None,
    typer.Option(help="The release to run, such as 1.34.", metavar="RELEASE", show_default=False),
]

_NODE_ACTIONS = ("kill-node", "revive-node")
# A write for each node every 10 s would take all of a small machine at 5,000 nodes.
_HEARTBEATS_A_SECOND = 50
_STOCK_NODE_GRACE = 40  # seconds; 50 from Kubernetes 1.32 on


def sandbox(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[kill-node NAME... | revive-node NAME... | -- SERVE_FLAGS]",
            help="Flags after `--` are passed on to `gangsat serve`.",
        ),
    ] = None,
    nodes: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=5000,
            help="Start with this many empty 8-GPU nodes instead of the example cluster.",
            show_default=False,
        ),
    ] = None,
    bin_dir: BinDir = None,
    kubernetes_version: KubernetesVersion = None,
) -> None:
    """Run a local cluster with made-up GPU nodes, until Ctrl-C.

    In another terminal, with the KUBECONFIG that it prints, `gangsat sandbox kill-node NAME` makes
    a node go silent, and `gangsat sandbox revive-node NAME` brings it back.
    """
    from extender.sandbox.errors import SandboxError

    try:
        if words and not words[0].startswith("-"):
            _change_nodes(*words)
        else:
            _run(words or [], nodes, bin_dir, kubernetes_version)
    except SandboxError as error:
        note(f"error: {error}")
        raise typer.Exit(1) from error


def _run(
    serve_flags: list[str], nodes: int | None, folder: Path | None, release: str | None
) -> None:
    from extender.sandbox import builders
    from extender.sandbox.assembly import running_cluster, signals_interrupt
    from extender.sandbox.binaries import find_binaries
    from extender.sandbox.components import ControllerManager
    from extender.sandbox.errors import SandboxError
    from extender.sandbox.nodes import HEARTBEAT
    from extender.sandbox.shipped import read_manifests, shipped

    if nodes is None:
        objects = read_manifests(shipped("examples/cluster.yaml"))
    else:
        objects = builders.nodes(nodes, per_rack=4)
    heartbeat = max(HEARTBEAT, (nodes or 0) / _HEARTBEATS_A_SECOND)
    grace = 2 * heartbeat if 2 * heartbeat > _STOCK_NODE_GRACE else None
    with contextlib.suppress(KeyboardInterrupt), signals_interrupt():
        binaries = find_binaries(folder, release, say=note)
        note(f"Starting Kubernetes {binaries.version} and gangsat on loopback")
        if grace:
            note(f"With so many nodes, a silent one counts as unreachable after {grace:.0f} s")
        with running_cluster(binaries, objects, serve_flags, heartbeat) as plane:
            if shutil.which("kube-controller-manager", path=binaries.search_path):
                ControllerManager(plane, node_grace=grace).start()
            else:
                note("There is no kube-controller-manager: Jobs get no pods, and no node dies")
            _introduce(plane, shipped("examples/preemption.yaml"))
            while not (dead := next((p for p in plane.processes if not p.running), None)):
                time.sleep(0.5)
            raise SandboxError(f"{dead.name} exited. The end of {dead.log}:\n{dead.tail()}")


def _change_nodes(action: str, *names: str) -> None:
    import urllib3

    from extender.sandbox.errors import SandboxError
    from extender.sandbox.nodes import kill_node, revive_node
    from extender.sandbox.plane import connect

    if action not in _NODE_ACTIONS:
        raise typer.BadParameter(f"{action!r} is neither kill-node nor revive-node")
    if not names:
        raise typer.BadParameter(f"{action} needs the name of a node")
    if not (kubeconfig := os.environ.get("KUBECONFIG")):
        raise SandboxError("KUBECONFIG is not set. Paste the line that `gangsat sandbox` printed")
    api = connect(Path(kubeconfig))
    try:
        known = {node["metadata"]["name"] for node in api.items("Node")}
        if unknown := [name for name in names if name not in known]:
            raise SandboxError(f"the sandbox has no node {unknown[0]!r}; nothing was changed")
        for name in names:
            if action == "kill-node":
                kill_node(api, name)
                note(f"{name} is silent. Kubernetes notices when its grace period is over")
            else:
                revive_node(api, name)
                note(f"{name} is back")
    except urllib3.exceptions.HTTPError as error:
        raise SandboxError(f"the sandbox at {api.url} does not answer") from error


def note(text: str) -> None:
    typer.echo(text, err=True)


def _introduce(plane: "ControlPlane", example: Path) -> None:
    """The exports go to standard output, so that a script can read them."""
    note("Ready. In another terminal:\n")
    if not shutil.which("kubectl") and shutil.which("kubectl", path=plane.binaries.search_path):
        typer.echo(f'export PATH="$PATH":{shlex.quote(plane.binaries.search_path)}')
    typer.echo(f"export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}")
    note(f"kubectl apply -f {shlex.quote(str(example))}")
    note("kubectl get podgroups,pods -o wide")
    note("gangsat ui --open  # the live page\n")
    note(f"Logs are in {plane.folder}. Ctrl-C stops everything and removes that folder.")
