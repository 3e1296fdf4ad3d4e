"""`gangsat demo`: a tree arrives on a full cluster."""

import subprocess
import sys

import typer

from extender.cli.sandbox import BinDir, KubernetesVersion, note


def demo(bin_dir: BinDir = None, kubernetes_version: KubernetesVersion = None) -> None:
    """Show a job preempting its way onto a full cluster, behind a real kube-scheduler."""
    from rich.console import Console

    from extender.sandbox.assembly import signals_interrupt
    from extender.sandbox.binaries import find_binaries
    from extender.sandbox.demo import CLUSTER, JOB, run_live
    from extender.sandbox.errors import NoBinaries, SandboxError

    try:
        with signals_interrupt():
            try:
                binaries = find_binaries(bin_dir, kubernetes_version, say=note)
                binaries.path("kube-controller-manager")
            except NoBinaries as error:
                typer.echo(f"No live cluster: {error}\n")
                typer.echo("Here is the same plan, from a bundled snapshot:\n")
                arguments = ["plan", "-f", str(CLUSTER), "-f", str(JOB)]
                planned = subprocess.run([sys.executable, "-m", "extender", *arguments])
                raise typer.Exit(planned.returncode) from None
            run_live(binaries, Console(highlight=False, markup=False))
    except SandboxError as error:
        note(f"error: {error}")
        raise typer.Exit(1) from error
