"""`gangsat plan`: what would be placed and evicted, with nothing changed."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extender.cli import options
from extender.cli.options import Format, bad_input_exits, emit, note, policy_of, reading, say
from extender.views.progress import Progress

if TYPE_CHECKING:
    from extender.cluster.state import Cluster
    from extender.objects.group import GroupKey
    from extender.objects.policy import Policy
    from extender.planning.offline import Result


def plan(
    files: options.Files = None,
    output: options.Output = Format.table,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write a page with the racks before and after."),
    ] = None,
    live: Annotated[
        bool | None,
        typer.Option(
            help="Add the files to the live cluster, which is only read. Default: with "
            "--kubeconfig or --context, or if the files hold no Node and a kubeconfig exists.",
            show_default=False,
        ),
    ] = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    namespace: Annotated[
        str | None, options.namespace_option("For the objects in the files that name none.")
    ] = None,
    time_limit: options.TimeLimit = 5.0,
    node_selector: options.NodeSelector = "",
    max_victims: options.MaxVictims = None,
    protected_namespaces: options.ProtectedNamespaces = None,
    evict_kueue: options.EvictKueue = False,
) -> None:
    """Plan every pending tree in queue order, and change nothing.

    Exit status: 0 if every tree has a placement, 1 if one has none, 2 for bad input.
    """
    from extender.translate.errors import BadInput
    from extender.views.plans import notes, plan_document, plan_lines

    with bad_input_exits(), Progress(say) as progress:
        policy = policy_of(
            time_limit, node_selector, max_victims, protected_namespaces, evict_kueue
        )
        if live is None and (kubeconfig or context):
            live = True
        if not files and not live:
            raise BadInput("", "nothing to plan: give -f FILE, or --live")
        with reading():
            cluster, roots = _read(files or [], live, kubeconfig, context, namespace, progress)
        results = _solve(cluster, policy, roots, progress)

    for line in notes(result.tree for result in results):
        note(line)
    emit(output, {"plans": [plan_document(result) for result in results]}, plan_lines(results))
    if html is not None:
        from extender.views.page import page

        with bad_input_exits():
            try:
                html.write_text(page(cluster, results), encoding="utf-8")
            except OSError as error:
                raise BadInput("", error.strerror or str(error), f"--html {html}") from None
    raise typer.Exit(0 if all(result.decision.assignments for result in results) else 1)


def _read(
    files: list[str],
    live: bool | None,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    progress: Progress,
) -> "tuple[Cluster, set[GroupKey] | None]":
    """The cluster to plan on, and the roots that were asked about; None stands for all."""
    from extender.cluster.intake import cluster_of
    from extender.files import load_documents
    from extender.files.documents import read_documents
    from extender.translate.kinds import KINDS
    from extender.views.kubeconfig import kubeconfigs
    from extender.views.snapshot import taken_at
    from extender.views.whatif import in_namespace, overlay

    documents = list(read_documents(files))
    progress.step("reading the files")
    saved = taken_at(documents) is not None
    has_nodes = any(document.raw.get("kind") == "Node" for document in documents)
    if not (live or (live is None and not saved and not has_nodes and kubeconfigs())):
        in_namespace(documents, namespace or "default")
        cluster = cluster_of(load_documents(documents))
        if not has_nodes:
            note("the files hold no Node; add a snapshot with -f, or name a cluster")
        return cluster, None

    from extender.views.live import Live

    source = Live(kubeconfig, context)
    if not live:
        note(f"the files hold no Node, so {source.server} is read; --no-live prevents that")
    progress.step(f"reading {source.server}")
    in_namespace(documents, namespace or source.namespace)
    cluster, roots = overlay(source.objects(KINDS), documents, note)
    return cluster, roots if files else None


def _solve(
    cluster: "Cluster", policy: "Policy", roots: "set[GroupKey] | None", progress: Progress
) -> "list[Result]":
    """Trees ahead of `roots` in the queue take their room first, and are not returned."""
    from itertools import islice

    from extender.planning.decision import counted
    from extender.planning.offline import pending_roots, plan_all

    queue = pending_roots(cluster)
    while queue and roots is not None and queue[-1] not in roots:
        queue.pop()
    places = {root: place for place, root in enumerate(queue, 1)}

    def starting(root: "GroupKey") -> None:
        limit = f"up to {policy.time_limit:g} s"
        progress.step(f"planning {root} (tree {places[root]} of {len(queue)}, {limit})")

    planned = list(islice(plan_all(cluster, policy, starting), len(queue)))
    results = [result for result in planned if roots is None or result.tree.root in roots]
    if ahead := [
        r for r in planned if r.decision.assignments and roots and r.tree.root not in roots
    ]:
        first = ahead[0].tree.root
        note(f"room went first to {counted(len(ahead), 'tree')} in the queue, such as {first}")
    alone = sum(cluster.forest.group_of(pod) is None for pod in cluster.pending.values())
    if alone and not results:
        note(
            f"{counted(alone, 'pending pod')} without a group, which kube-scheduler places one by "
            'one; a Job becomes a gang with the annotation gangsat.io/gang: "true"'
        )
    return results
