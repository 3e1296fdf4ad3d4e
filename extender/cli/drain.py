"""`gangsat drain`: marking nodes for maintenance. `serve` does the rest."""

from typing import Annotated

import typer

from extender.cli import options
from extender.cli.options import Format, bad_input_exits
from extender.cli.plan import WhatIf, show_plans
from extender.cli.policy import DECIDING, as_served, seconds_option, with_policy
from extender.objects.policy import Policy
from extender.views.text import printable


@with_policy(
    {name: DECIDING[name] for name in ("node_selector", "protected_namespace", "evict_kueue")}
)
def drain(
    nodes: Annotated[list[str] | None, typer.Argument(metavar="[NODE]...")] = None,
    selector: Annotated[
        str, typer.Option("--selector", "-l", metavar="SELECTOR", help="Nodes by their labels.")
    ] = "",
    at: Annotated[
        str,
        typer.Option(metavar="TIME", help="Such as 2027-01-31T22:00Z, 22:00 or 4h. Default: now."),
    ] = "",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say who would go now, and where.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Put the nodes back into service.")] = False,
    wait: Annotated[
        bool | None, typer.Option(help="Until the nodes are empty. Default: unless --at is given.")
    ] = None,
    timeout: Annotated[float, seconds_option("The longest to wait.", 0)] = 600.0,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    *,
    policy: Policy,
) -> None:
    """Empty nodes for maintenance: gangs are requeued whole, and other pods evicted.

    Until then, no job starts there that might outlast that time, unless it is movable.
    Exit status: 1 if pods are left after --timeout, or if --dry-run finds no room for one that
    would come back; 2 for bad input.
    """
    from extender.translate.errors import BadInput
    from extender.views.live import Live
    from extender.views.maintenance import Maintenance, time_meant

    wanted = [*(nodes or []), *filter(None, [selector])]
    with bad_input_exits():
        if not wanted:
            raise BadInput("", "name a node, or give -l SELECTOR")
        if undo and (at or dry_run):
            raise BadInput("", "goes with neither --at nor --dry-run", "--undo")
        time = time_meant(at)
    if dry_run:
        what_if = WhatIf(drain=wanted, for_drain=True)
        show_plans(what_if, policy, output, None, True, kubeconfig, context)
    with bad_input_exits():
        work = Maintenance(Live(kubeconfig, context), wanted)
        if undo:
            typer.echo(printable(work.undo()))
            return
        typer.echo(printable(work.mark(time)))
        if wait or (wait is None and not at):
            for line in work.progress(as_served(policy, work.cluster, (), quietly=True), timeout):
                typer.echo(printable(line))
            raise typer.Exit(0 if work.done else 1)
