"""Each team's use, as a View shows it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from extender.cluster.state import Cluster
from extender.objects.pod import Pod
from extender.objects.resources import is_gpu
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
            {name: used(each, name) for name in names},
            {name: max(0, used(each, name) - most) for name, most in each.borrows_above.items()},
            jobs[each],
            each.problem.message if each.problem else "",
        )
        for each in sorted(teams.by_name.values(), key=_path)
    )


def _path(account: Account) -> list[str]:
    return [each.name for each in account.chain()][::-1]
