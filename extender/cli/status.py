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
    """List the jobs that wait, in queue order, and the room that is held for plans."""
    from extender.scheduling.viewing.recorded import recorded_view
    from extender.views.source import Source
    from extender.views.status import status_document, status_lines

    with bad_input_exits(), Progress(say) as progress, reading():
        source = Source(files, kubeconfig, context, progress.step)
        only = None if all_namespaces else namespace or source.namespace
        look = source.trees(only)
    view = recorded_view(look.cluster, look.now, whole=look.every_pod).within(only)
    if not view.queue and output is Format.table:
        say(f"No job is waiting in {f'namespace {only}' if only else 'any namespace'}.")
    lines = status_lines(view, whole=look.every_pod, namespaces=all_namespaces)
    emit(output, status_document(view, whole=look.every_pod), lines)
