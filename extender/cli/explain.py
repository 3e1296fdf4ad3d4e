"""`gangsat explain`: why one tree waits, and what would let it start."""

from dataclasses import replace
from typing import Annotated

import typer

from extender.cli import options
from extender.cli.options import Format, bad_input_exits, emit, note, reading, say
from extender.cli.policy import DECIDING, as_served, with_policy
from extender.objects.policy import Policy
from extender.views.progress import Progress


@with_policy(DECIDING)
def explain(
    group: Annotated[
        str,
        typer.Argument(
            metavar="GROUP",
            help="A job, or any group or pod of it: NAME, KIND/NAME or NAMESPACE/NAME.",
        ),
    ],
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    files: options.Saved = None,
    *,
    policy: Policy,
) -> None:
    """Show a job, what blocks it, what would unblock it, and its victims with the reasons."""
    from extender.cluster.holds import HoldKind
    from extender.planning.trees.tree import lone_key, tree_of
    from extender.scheduling.viewing.recorded import recorded_view
    from extender.translate.errors import BadInput, show
    from extender.views import explanation
    from extender.views.live import Forbidden
    from extender.views.planning import plan_up_to
    from extender.views.plans import notes
    from extender.views.remedies import with_remedies
    from extender.views.source import Source
    from extender.views.target import parse_target, trees_named

    with bad_input_exits(), Progress(say) as progress:
        target = parse_target(group)
        with reading():
            source = Source(files, kubeconfig, context, progress.step)
            usual = None if all_namespaces else namespace or source.namespace
            only = options.checked_namespace(target.namespace) or usual
            look, solvable = source.trees(only), False
            trees = trees_named(look.cluster, target, only)
            if not trees:
                where = f"namespace {only}" if only else "any namespace"
                what = target.kind or "group or pod"
                raise BadInput("", f"there is no {what} named {show(target.name)} in {where}")
            if any(any(tree.pending()) for tree in trees):
                try:
                    look, solvable = source.everything(), True
                    trees = trees_named(look.cluster, target, only)
                except Forbidden as error:
                    note(f"nothing is planned here, since that reads the whole cluster: {error}")

        view = recorded_view(look.cluster, look.now, trees, whole=look.every_pod)
        planned = {held.root for held in view.holds if held.kind is HoldKind.PLAN}
        # Of an ordinary job, one pod is planned.
        asked = {
            tree.root: tree_of(look.cluster, lone_key(pod)) if tree.lone else tree
            for tree in trees
            if solvable and tree.root not in planned and (pod := next(tree.pending(), None))
        }
        unplanned = list(asked.values())
        # As `serve` would: behind the trees of the same scheduler, and their reservations.
        schedulers = frozenset(pod.scheduler for tree in unplanned for pod in tree.pending())
        policy = replace(as_served(policy, look.cluster, schedulers), schedulers=schedulers)
        queue = [
            with_remedies(look.cluster, view, each, policy.pool) if solvable else each
            for each in view.queue
        ]
        now = look.now if look.dated else None
        results = [*plan_up_to(look.cluster, policy, now, unplanned, progress)]

    by_root = {result.tree.root: result for result in results}
    found = [
        explanation.Explanation(
            queued,
            [held for held in view.holds if held.root == tree.root],
            explanation.scheduler_says(look.objects, tree),
            by_root.get(asked[tree.root].root) if tree.root in asked else None,
        )
        for queued, tree in zip(queue, trees, strict=True)
    ]
    for line in notes(look.cluster, trees):
        note(line)
    documents = [explanation.explanation_document(each, whole=look.every_pod) for each in found]
    emit(output, {"trees": documents}, explanation.explanation_lines(found))
