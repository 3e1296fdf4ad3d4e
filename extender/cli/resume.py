"""`gangsat resume`: for jobs that were being requeued when gangsat was removed."""

import typer

from extender.cli import options
from extender.cli.options import bad_input_exits


def resume(kubeconfig: options.Kubeconfig = None, context: options.Context = None) -> None:
    """Resume every job that gangsat has left suspended. Jobs that others suspended stay so."""
    from extender.service.resuming import resume_all
    from extender.views.live import Live

    with bad_input_exits():
        jobs = Live(kubeconfig, context).ask(resume_all)
    for job in jobs:
        typer.echo(f"resumed {job.kind} {job.namespace}/{job.name}")
    if not jobs:
        typer.echo("gangsat has left no job suspended.")
