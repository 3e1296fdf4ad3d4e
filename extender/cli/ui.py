"""`gangsat ui`: a live, read-only page of the cluster, on loopback."""

from functools import partial
from typing import Annotated

import typer

from extender.cli import options
from extender.cli.options import bad_input_exits, reading, say
from extender.cli.policy import DECIDING, as_served, with_policy
from extender.objects.policy import Policy


@with_policy(DECIDING)
def ui(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="On loopback; 0 takes a free one.")
    ] = 8800,
    browse: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    files: options.Saved = None,
    *,
    policy: Policy,
) -> None:
    """Serve a read-only page of the nodes, the queue and the teams, until Ctrl-C."""
    from extender.ui.mirror import LiveMirror, Mirror, SavedMirror
    from extender.ui.server import HOST, listen, serve
    from extender.ui.tokens import Tokens
    from extender.views.live import Live

    with bad_input_exits(), reading():
        listener = listen(port)
        mirror: Mirror = SavedMirror(files) if files else LiveMirror(Live(kubeconfig, context))
    mirror.topology, mirror.node_selector = policy.topology, policy.pool
    tokens, address = Tokens(), f"http://{HOST}:{listener.getsockname()[1]}/?token="
    say(f"Showing {mirror.name}, read-only. Ctrl-C stops it.")
    typer.echo(address + tokens.token)
    if browse:
        typer.launch(address + tokens.for_one_use())
    with bad_input_exits():
        serve(mirror, partial(as_served, policy), listener, tokens)
