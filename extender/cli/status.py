"""`gangsat status`: the queue, the holds and how long each tree has waited."""

from extender.cli import options
from extender.cli.options import Format, bad_input_exits, emit, reading, say
from extender.views.progress import Progress


def status(
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    files: options.Saved = None,
) -> None:
    """List the trees that wait, in queue order, and the room that is held for plans."""
    from extender.views.holds import holds_of
    from extender.views.queue import queue_of, status_document, status_lines
    from extender.views.source import Source

    with bad_input_exits(), Progress(say) as progress, reading():
        source = Source(files, kubeconfig, context, progress.step)
        only = None if all_namespaces else namespace or source.namespace
        _, cluster, now, whole = source.trees(only)
    holds = [held for held in holds_of(cluster, now) if only in (None, held.root.namespace)]
    queue = [s for s in queue_of(cluster, holds, now) if only in (None, s.tree.root.namespace)]
    if not queue and output is Format.table:
        say(f"No tree is waiting in {f'namespace {only}' if only else 'any namespace'}.")
    lines = status_lines(queue, holds, whole=whole, namespaces=all_namespaces)
    emit(output, status_document(queue, holds, whole=whole), lines)
