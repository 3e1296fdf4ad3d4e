"""`gangsat top`: who uses the GPUs, who waits for them, and what could start."""

from enum import StrEnum
from typing import Annotated

import typer

from extender.cli import options
from extender.cli.options import Format, bad_input_exits, emit, reading, say
from extender.cli.policy import DECIDING, as_served, with_policy
from extender.objects.policy import Policy
from extender.views.progress import Progress


class Grouping(StrEnum):
    team = "team"
    namespace = "namespace"
    rack = "rack"
    user = "user"
    node_type = "node-type"


@with_policy({name: DECIDING[name] for name in ("node_selector", "topology", "node_type_label")})
def top(
    by: Annotated[
        Grouping | None, typer.Option(help="Default: team, or namespace if there is no Team.")
    ] = None,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    files: options.Saved = None,
    *,
    policy: Policy,
) -> None:
    """Show the GPUs that run, wait and are held, and the largest gang that could start now."""
    from extender.scheduling.viewing.recorded import recorded_view
    from extender.views.racks import rack_key
    from extender.views.source import Source
    from extender.views.top import top_document, top_lines

    with bad_input_exits(), Progress(say) as progress, reading():
        look = Source(files, kubeconfig, context, progress.step).everything()
        cluster, policy = look.cluster, as_served(policy, look.cluster, ())
    cluster.set_type_label(policy.node_type_label)
    view = recorded_view(cluster, look.now)
    by = by or (Grouping.team if view.teams else Grouping.namespace)
    racks = policy.topology[0] if policy.topology else rack_key(cluster, ())
    document = top_document(cluster, view, by, policy.pool, racks)
    emit(output, document, top_lines(document))
