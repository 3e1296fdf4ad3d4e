"""`gangsat doctor`: what is wrong with an install, and how to fix it."""

from typing import Annotated

import typer

from extender.cli import options
from extender.cli.options import Format, bad_input_exits, emit, namespace_option


def doctor(
    scheduler_config: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Default: the one in gangsat's ConfigMap, if any."),
    ] = None,
    namespace: Annotated[str, namespace_option("Where gangsat is installed.")] = "gangsat-system",
    pool: Annotated[str, typer.Option(help="Which of the chart's pools, by name.")] = "gangsat",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Check a cluster and a scheduler configuration, and name each fix.

    Exit 0: no errors, though there may be warnings. 1: errors. 2: bad input.
    """
    from extender.doctor.examine import examine
    from extender.doctor.finding import document, lines

    with bad_input_exits():
        findings = examine(
            scheduler_config, namespace or "gangsat-system", pool, kubeconfig, context
        )
    emit(output, document(findings), lines(findings))
    if any(each.level == "error" for each in findings):
        raise typer.Exit(1)
