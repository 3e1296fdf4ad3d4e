"""Each team's use, as a View shows it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from extender.cluster.state import Cluster
from extender.objects.pod import Pod
from extender.objects.resources import is_gpu, untyped
from extender.teams.accounts import accounts_of
from extender.teams.hierarchy import Account, Hierarchy


@dataclass(frozen=True, slots=True)
class TeamUse:
    """Amounts are by resource, cpu in thousandths. Use and `waiting` include its children's."""

    name: str
    parent: str  # empty if it has none
    namespaces: tuple[str, ...]
    guaranteed: Mapping[str, int]
    limit: Mapping[str, int]
    used: Mapping[str, int]  # of each resource that some Team names, holds included
    borrowed: Mapping[str, int]
    waiting: int  # trees and lone pods with a pending pod that has no plan
    problem: str  # empty if the Team is valid


def shown(cluster: Cluster, teams: Hierarchy) -> list[str]:
    """The resources that Teams name or, if they name none, the nodes' GPUs, or else cpu."""
    gpus = filter(is_gpu, cluster.nodes.allocatable.names())
    return teams.named or sorted(gpus) or ["cpu"]


def team_uses(
    cluster: Cluster, waiting: Iterable[str], held: Sequence[Pod] = ()
) -> tuple[TeamUse, ...]:
    """Parents first. `waiting` has a namespace for each job that waits.

    `held` are the pods of holds that only the leader's cluster has.
    """
    if (accounts := accounts_of(cluster)) is None:
        return ()
    teams, jobs = accounts.teams, Counter[Account]()
    for namespace, count in Counter(waiting).items():
        jobs.update(dict.fromkeys(teams.of(namespace).chain(), count))
    names, more = shown(cluster, teams), defaultdict[Account, Counter[str]](Counter)
    for pod in held:
        [asked] = accounts.asked(cluster, [pod], {pod.uid})
        for account in teams.of(pod.namespace).chain():
            more[account].update(dict(asked))

    def used(account: Account, name: str) -> int:
        return account.used(name) + more[account][name]

    return tuple(
        TeamUse(
            each.name,
            each.parent.name if each.parent else "",
            tuple(each.namespaces),
            each.guaranteed,
            each.limit,
            {name: used(each, name) for name in names if _shows(each, name)},
            _borrowed(each, {name: used(each, name) for name in each.borrows_above}),
            jobs[each],
            each.problem.message if each.problem else "",
        )
        for each in sorted(teams.by_name.values(), key=_path)
    )


def _shows(account: Account, name: str) -> bool:
    """A node type is left out for a team that neither names nor uses it."""
    named = name in account.guaranteed or name in account.limit
    return named or not untyped(name)[1] or account.used(name) > 0


def _borrowed(account: Account, used: Mapping[str, int]) -> dict[str, int]:
    """Of a whole resource: what is above each type's guarantee, and of the rest above its own."""
    above = {name: max(0, used[name] - most) for name, most in account.borrows_above.items()}
    for name in [name for name in above if not untyped(name)[1]]:
        types = [each for each in above if each != name and untyped(each)[0] == name]
        rest = used[name] - sum(used[each] for each in types)
        above[name] = min(above[name], rest) + sum(above[each] for each in types)
    return above


def _path(account: Account) -> list[str]:
    return [each.name for each in account.chain()][::-1]
