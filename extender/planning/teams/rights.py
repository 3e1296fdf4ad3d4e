"""Three things that a tree's priority and team decide, and the one place where each is derived."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from extender.cluster.holds import Place, Precedence
from extender.cluster.state import Cluster
from extender.objects.pod import Pod
from extender.objects.resources import on_type
from extender.planning.teams.asks import asks_of
from extender.planning.trees.health import job_of
from extender.planning.trees.node_types import is_accelerated, types_of
from extender.planning.trees.tree import Tree
from extender.teams.accounts import Accounts, accounts_of
from extender.teams.coverage import Ask, best_guarantor
from extender.teams.hierarchy import Account

_LAST = 2**60
BACK_AGAIN = 2**61
_ORDER = re.compile(r'"order":([1-9]\d{0,16})[,}]')
GUARANTEED = 2**33  # stands for the priority of a guarantee; real ones have 32 bits
AFTER_TEAMS = -(2**20)  # sets a user's turn apart from the turns of a team's children
_BUMPED = 4 * GUARANTEED


class Rights(NamedTuple):
    priority: int  # as admitted: for messages, and for what kube-scheduler itself compares
    place: Place  # its order in the queue
    evicts_below: int  # its right to evict; a guarantee adds borrowed room, at any priority
    precedence: Precedence  # whose hold wins
    user: str = ""  # whose turn it counts against
    job: str = ""  # the UID by which it is bumped

    @property
    def guaranteed(self) -> bool:
        return self.precedence.priority == GUARANTEED

    @property
    def bumped(self) -> bool:
        return self.place.demotion <= -_BUMPED


def rights_at(priority: int, created: float, order: int, *, whole: bool = True) -> Rights:
    place = Place(-priority, whole, (), created, order)
    return Rights(priority, place, priority, Precedence(priority, place))


def rights_of(cluster: Cluster, tree: Tree, arrived: int = _LAST - 1) -> Rights:
    """Creation times are whole seconds. Within one, trees go in the order in which they arrived.

    A tree's report keeps that order for the next leader. A job that comes back goes first.
    """
    root, job = tree.groups.get(tree.root), job_of(cluster, tree)
    short = not tree.lone and any(tree.running()) and not tree.satisfied(tree.root)
    stored = (_ORDER.search(pod.report) for pod in tree.pending())
    order = next((int(found[1]) for found in stored if found), arrived)
    if job and job.requeues and order > 0:
        order -= BACK_AGAIN
    created = max(root.created if root else 0.0, tree.wishes.yielded_at)
    rights = rights_at(tree.priority, created, order, whole=not short)
    return rights._replace(user=tree.wishes.user, job=bump_uid(cluster, tree))


def bump_uid(cluster: Cluster, tree: Tree) -> str:
    owner = job_of(cluster, tree) or tree.groups.get(tree.root)
    return owner.ref.uid if owner else ""


def rights_of_pod(cluster: Cluster, pod: Pod, node_type: str | None = None) -> Rights:
    """On that node type, or on its best. A tree of the same second goes first."""
    rights = rights_at(pod.priority, pod.created, _LAST)
    if (accounts := accounts_of(cluster)) is None:
        return rights
    [asked], held = accounts.asked(cluster, [pod], {pod.uid}), accounts.freed({pod.uid})
    types: Sequence[str | None] = [node_type]
    if node_type is None and accounts.teams.typed and is_accelerated(pod):
        types = sorted(types_of(cluster, pod.needs)) or types
    asks = (Ask(each := on_type(asked, kind), each) for kind in types)
    team = best_guarantor(accounts.teams.of(pod.namespace), asks, pod.priority, held)
    job = next((each.ref.uid for each in cluster.controllers.above(pod)[-1:]), pod.uid)
    rights = rights._replace(user=cluster.wishes_of(pod).user, job=job)
    return with_team(rights, accounts, pod.namespace, team)


def place_now(cluster: Cluster, tree: Tree) -> Place:
    """Of a tree that holds nothing, for those who have no queue."""
    rights, namespace = rights_of(cluster, tree), tree.root.namespace
    if (accounts := accounts_of(cluster)) is None:
        return rights.place
    asks = asks_of(cluster, accounts, tree, None)
    team = best_guarantor(accounts.teams.of(namespace), asks, rights.priority)
    return with_team(rights, accounts, namespace, team).place


def with_team(rights: Rights, accounts: Accounts, namespace: str, team: Account | None) -> Rights:
    """`team` is the one whose guarantee would cover the tree, if any would.

    A team's own guarantee goes before an ancestor's, and both before borrowers. No guaranteed hold
    yields to another, since priority never takes guaranteed room.
    """
    account = accounts.teams.of(namespace)
    tier = 0 if team is None else 1 + (team is account)
    turn = () if team is account else accounts.turns.get(account.name, ())
    if user := accounts.user_turns.get((account.name, rights.user)):
        turn = *turn, AFTER_TEAMS, user
    place = rights.place._replace(demotion=-rights.priority - tier * GUARANTEED, turn=turn)
    if bump := accounts.teams.bumps.get(rights.job):
        place = place._replace(demotion=-_BUMPED - bump)
    precedence = Precedence(GUARANTEED if team else rights.priority, place)
    return rights._replace(place=place, precedence=precedence)
