"""Which trees fit alike, so that one verdict serves for all."""

from collections import Counter
from collections.abc import Hashable

from extender.planning.problem.attempt import Attempt
from extender.planning.room.ledger import Room
from extender.planning.rules import FAMILIES
from extender.teams.accounts import accounts_of


def equivalence_class(attempt: Attempt) -> Hashable:
    """None unless the tree depends on room alone.

    Of two trees with the same value, the later in the queue has no more room than the earlier.
    """
    tree = attempt.tree
    if (
        tree.lone
        or attempt.offered_only
        or tree.wishes.yielded_at
        or attempt.siblings
        or str(tree.root) in attempt.cluster.run_times.borrowers
        or any(leaf.counted for leaf in tree.leaves.values())
        or any(pod.needs.unseen or pod.guess for pod in tree.pending())
        or any(family.signature(attempt, Room.SOON) for family in FAMILIES)
    ):
        return None
    index = {key: number for number, key in enumerate(tree.groups)}
    accounts = accounts_of(attempt.cluster)
    return (
        accounts and accounts.teams.of(tree.root.namespace).name,
        attempt.runtime,
        tree.wishes.pinned,
        tree.wishes.mixes,
        attempt.rights.priority,
        attempt.rights.evicts_below,
        *(g.expected and g.expected.total for g in tree.groups.values()),
        attempt.may_preempt and tree.may_preempt,
        *((g.parent and index.get(g.parent), g.minimum, g.topology) for g in tree.groups.values()),
        *(
            frozenset(Counter(p.needs for p in leaf.pending).items())
            for leaf in tree.leaves.values()
        ),
    )
