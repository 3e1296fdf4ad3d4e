"""`gangsat plan`: what would be placed and evicted, with nothing changed."""

from typing import Annotated

import typer

from extender.cli import options
from extender.cli.options import Format, bad_input_exits, emit, policy_of, say


def plan(
    files: Annotated[
        list[str],
        typer.Option("--filename", "-f", help="A file, a folder, or - for standard input."),
    ],
    output: options.Output = Format.table,
    time_limit: options.TimeLimit = 5.0,
    node_selector: options.NodeSelector = "",
    max_victims: options.MaxVictims = None,
    protected_namespaces: options.ProtectedNamespaces = None,
    evict_kueue: options.EvictKueue = False,
) -> None:
    """Plan every pending tree in queue order, and change nothing.

    Exit status: 0 if every tree has a placement, 1 if one has none, 2 for bad input.
    """
    from extender.cluster.intake import cluster_of
    from extender.files import load
    from extender.planning.offline import plan_all
    from extender.views.plans import notes, plan_document, plan_lines

    with bad_input_exits():
        policy = policy_of(
            time_limit, node_selector, max_victims, protected_namespaces, evict_kueue
        )
        cluster = cluster_of(load(files))
    results = list(plan_all(cluster, policy))
    for note in notes(result.tree for result in results):
        say(f"note: {note}")
    emit(output, {"plans": [plan_document(result) for result in results]}, plan_lines(results))
    raise typer.Exit(0 if all(result.decision.seats for result in results) else 1)
