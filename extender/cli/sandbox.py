"""`gangsat sandbox`: a real control plane with made-up nodes, to try things with kubectl."""

import contextlib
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

_CONTROLLERS = (
    "job",
    "replicaset",
    "deployment",
    "disruption",
    "garbagecollector",
    "namespace",
    "resourceclaim-controller",
)


def sandbox(
    serve_flags: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- SERVE_FLAGS]", help="Passed on to `gangsat serve`."),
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
    """Run a local cluster with made-up GPU nodes, until Ctrl-C."""
    from extender.sandbox import builders
    from extender.sandbox.assembly import running_cluster, signals_interrupt
    from extender.sandbox.binaries import find_binaries
    from extender.sandbox.components import ControllerManager
    from extender.sandbox.errors import SandboxError
    from extender.sandbox.shipped import read_manifests, shipped

    if nodes is None:
        objects = read_manifests(shipped("examples/cluster.yaml"))
    else:
        objects = builders.nodes(nodes, per_rack=4)
    try:
        with contextlib.suppress(KeyboardInterrupt), signals_interrupt():
            binaries = find_binaries(bin_dir, kubernetes_version, say=note)
            note(f"Starting Kubernetes {binaries.version} and gangsat on loopback")
            with running_cluster(binaries, objects, serve_flags or ()) as plane:
                if shutil.which("kube-controller-manager", path=binaries.search_path):
                    ControllerManager(plane, _CONTROLLERS).start()
                _introduce(plane, shipped("examples/preemption.yaml"))
                while not (dead := next((p for p in plane.processes if not p.running), None)):
                    time.sleep(0.5)
                raise SandboxError(f"{dead.name} exited. The end of {dead.log}:\n{dead.tail()}")
    except SandboxError as error:
        note(f"error: {error}")
        raise typer.Exit(1) from error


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
