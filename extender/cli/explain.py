"""`gangsat explain`: why one tree waits, and what would let it start."""

from typing import Annotated

import typer

from extender.cli import options
from extender.cli.options import Format, bad_input_exits, emit, note, policy_of, reading, say
from extender.views.progress import Progress


def explain(
    group: Annotated[
        str,
        typer.Argument(
            metavar="GROUP",
            help="Any group, job or pod of the tree: NAME, KIND/NAME or NAMESPACE/NAME.",
        ),
    ],
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    files: options.Saved = None,
    time_limit: options.TimeLimit = 5.0,
    node_selector: options.NodeSelector = "",
    max_victims: options.MaxVictims = None,
    protected_namespaces: options.ProtectedNamespaces = None,
    evict_kueue: options.EvictKueue = False,
) -> None:
    """Show a tree, what blocks it, what would unblock it, and its victims with the reasons."""
    from extender.translate.errors import BadInput, show
    from extender.views import explanation
    from extender.views.holds import holds_of, restore
    from extender.views.live import Forbidden
    from extender.views.plans import notes
    from extender.views.queue import standing_of, tree_in_queue
    from extender.views.source import Source
    from extender.views.target import parse_target, roots_named

    with bad_input_exits(), Progress(say) as progress:
        policy = policy_of(
            time_limit, node_selector, max_victims, protected_namespaces, evict_kueue
        )
        target = parse_target(group)
        with reading():
            source = Source(files, kubeconfig, context, progress.step)
            usual = None if all_namespaces else namespace or source.namespace
            only = options.checked_namespace(target.namespace) or usual
            look, solvable = source.trees(only), False
            roots = roots_named(look.cluster, target, only)
            if not roots:
                where = f"namespace {only}" if only else "any namespace"
                what = target.kind or "group or pod"
                raise BadInput("", f"there is no {what} named {show(target.name)} in {where}")
            if any(any(tree_in_queue(look.cluster, root).pending()) for root in roots):
                try:
                    look, solvable = source.everything(), True
                except Forbidden as error:
                    note(f"nothing is planned here, since that reads the whole cluster: {error}")

        cluster, holds = look.cluster, holds_of(look.cluster, look.now)
        trees = [tree_in_queue(cluster, root) for root in roots]
        standings = [standing_of(cluster, tree, holds, look.now) for tree in trees]
        restore(cluster, holds)
        found = []
        for tree, standing in zip(trees, standings, strict=True):
            own, result = [held for held in holds if held.root == tree.root], None
            if solvable and not own and any(tree.pending()):
                progress.step(f"planning {tree.root} (up to {time_limit:g} s)")
                result = explanation.solve_alone(cluster, policy, tree)
            says = explanation.scheduler_says(look.objects, tree)
            found.append(explanation.Explanation(standing, own, says, result))

    for line in notes(trees):
        note(line)
    documents = [explanation.explanation_document(each, whole=look.every_pod) for each in found]
    emit(output, {"trees": documents}, explanation.explanation_lines(found))
