"""The running pods that a tree may evict, or wait for, as the solver's candidates."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from extender.cluster import running as rows
from extender.cluster.running import Running, State
from extender.cluster.state import Cluster
from extender.objects.names import KUEUE_API
from extender.objects.pod import Pod
from extender.objects.policy import VictimCost
from extender.objects.wishes import NO_TERMS
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.work import lost_work
from extender.planning.room.backfill import overrunning
from extender.planning.teams.borrowing import Lenders, must_yield
from extender.teams.accounts import accounts_of
from solver.prepare.arrays import Floats
from solver.problem import LAST_RESORT, Candidates, Ints, Mask, Moves


def _none() -> Ints:
    return np.zeros(0, dtype=np.int64)


@dataclass(frozen=True, slots=True)
class Choice:
    """Rows of the running table, with each one's unit and that unit's priority."""

    rows: Ints = field(default_factory=_none)
    unit: Ints = field(default_factory=_none)
    priority: Ints = field(default_factory=_none)
    evicting: bool = True
    spared: dict[str, float] = field(default_factory=dict)  # too young to go: UIDs, until when
    borrowed: Mask | None = None  # for each row: it may go at any priority
    guarded: Mask | None = None  # for each row: it goes only where no other will do
    moves: Moves | None = None  # these pods are only moved


def evictable(attempt: Attempt, among: Collection[str] | None = None) -> Choice:
    """Every unit of lower priority or on borrowed room, that is unprotected and has had its time.

    A unit that overruns on room that this tree has lent counts as lower, whatever its priority.
    `among` limits the look to these UIDs, which the caller has completed to whole units.
    """
    running = attempt.cluster.running
    if not attempt.tree.may_preempt:
        return Choice()
    if among is None:
        found = np.arange(len(running.pods), dtype=np.int64)
    else:
        found = np.array(sorted(running.rows[u] for u in among if u in running.rows), np.int64)
    state = running.table[found, rows.STATE]
    found = found[(state == State.LIVE) | (state == State.FIXED)]
    stuck = [running.rows[uid] for uid in attempt.cluster.terminating]
    found = found[~np.isin(found, stuck)]
    table = running.table[found]
    unit, unreadable = _units(attempt, found, table[:, rows.GROUP])

    priority = np.full(int(unit.max(initial=-1)) + 1, np.iinfo(np.int64).min)
    np.maximum.at(priority, unit, table[:, rows.PRIORITY])
    if late := [running.rows[u] for u in overrunning(attempt.cluster, attempt.tree, attempt.now)]:
        overran = unit[np.isin(found, late)]
        priority[overran] = np.minimum(priority[overran], attempt.rights.evicts_below - 1)
    overdue = _overdue(attempt, found, unit, len(priority))
    if overdue.any():  # they go before any job that is within its time
        priority[overdue] = min(attempt.rights.evicts_below, priority.min()) - 1
    allowed = priority < attempt.rights.evicts_below
    verdicts, least = None, np.full(len(found), attempt.policy.min_runtime)
    if (accounts := accounts_of(attempt.cluster)) is not None:
        lenders = Lenders(attempt, accounts, found, unit)
        verdicts, least = lenders.narrow(allowed), np.maximum(least, lenders.min_runtimes())
        pinned = unit[table[:, rows.TRAITS] & rows.PINNED > 0]
        allowed[pinned] &= verdicts.borrowed[pinned]  # else its guarantee has shrunk since
        allowed = overdue.copy() if attempt.now < yields_until(attempt) else allowed | overdue
        for each in verdicts:
            each[overdue] = False
    allowed[unit[unreadable | protected(attempt, table)]] = False
    sparing = attempt.min_runtimes and least.any()
    spared = _just_started(attempt, found, unit, allowed, least) if sparing else {}
    keep = allowed[unit]
    numbers = (np.cumsum(allowed) - 1)[unit[keep]]
    choice = Choice(found[keep], numbers, priority[unit[keep]], spared=spared)
    if verdicts is None:
        return choice
    borrowed, guarded = (each[unit[keep]] for each in verdicts)
    return replace(choice, borrowed=borrowed, guarded=guarded)


def yields_until(attempt: Attempt) -> float:
    """A job that has given its room up for its team's time limit does not take it straight back."""
    terms = attempt.cluster.run_times.terms.get(attempt.tree.root.namespace, NO_TERMS)
    since = attempt.tree.wishes.yielded_at
    return since + terms.max_runtime if since and terms.max_runtime < math.inf else 0.0


def _overdue(attempt: Attempt, found: Ints, unit: Ints, units: int) -> Mask:
    running, overdue = attempt.cluster.running, np.zeros(units, dtype=np.bool_)
    if attempt.cluster.run_times.terms or attempt.cluster.run_times.borrowers:
        overdue[unit[must_yield(attempt, found)]] = True
        own = positions(running, found, [pod.uid for pod in attempt.tree.running()])
        overdue[unit[own]] = False
    return overdue


def _just_started(
    attempt: Attempt, found: Ints, unit: Ints, allowed: Mask, least: Floats
) -> dict[str, float]:
    """Strikes those units from `allowed`. One counts from its first pod, so none can renew it."""
    running, seconds = attempt.cluster.running, np.zeros(len(allowed))
    seconds[unit] = least
    recent = (least > 0) & (running.table[found, rows.STARTED] + 1 + least > attempt.now)
    young = allowed.copy()
    young[unit[~recent]] = False
    units: dict[int, list[Pod]] = {}
    for row, number in zip(found[young[unit]].tolist(), unit[young[unit]].tolist(), strict=True):
        units.setdefault(number, []).append(running.pod(row))
    spared: dict[str, float] = {}
    for number, pods in units.items():
        until = seconds.item(number) + min(
            pod.started or pod.scheduled or pod.created for pod in pods
        )
        if until > attempt.now:
            allowed[number] = False
            spared |= {pod.uid: until for pod in pods}
    return spared


def ending(attempt: Attempt, *, endless_too: bool = False) -> Choice:
    """The pods whose end a tree could wait for, with those that run to completion cheapest.

    A service's pod has no end, and counts only if the tree may evict it.
    """
    running = attempt.cluster.running
    table = running.table[: len(running.pods)]
    waitable = (table[:, rows.STATE] == State.LIVE) & (
        table[:, rows.TRAITS] & (rows.MIRROR | rows.DAEMON) == 0
    )
    if (services := table[:, rows.TRAITS] & rows.ENDLESS > 0).any() and not endless_too:
        services[evictable(attempt).rows] = False
        waitable &= ~services
    waitable[[running.rows[p.uid] for p in attempt.tree.running() if p.uid in running.rows]] = False
    found = np.flatnonzero(waitable)
    endless = table[found, rows.TRAITS] & rows.ENDS == 0
    priority = attempt.rights.evicts_below - 2 + endless.astype(np.int64)
    return Choice(found, np.arange(len(found), dtype=np.int64), priority, evicting=False)


def _units(attempt: Attempt, found: Ints, group: Ints) -> tuple[Ints, Mask]:
    """Each row's unit, numbered from 0, and whether its group cannot be read."""
    cluster, running = attempt.cluster, attempt.cluster.running
    numbers: dict[object, int] = {}
    # One more entry than there are groups, for the -1 of a pod without any.
    shared = np.full(len(running.groups.values) + 1, -1, dtype=np.int64)
    unreadable = np.zeros(len(shared), dtype=np.bool_)
    for number in np.unique(group[group >= 0]).tolist():
        key = running.groups.values[number]
        unreadable[number] = key.api in cluster.unreadable
        if (top := cluster.forest.unit_of(key)) is not None:
            shared[number] = numbers.setdefault(top, len(numbers))
    unit = shared[group]
    alone = unit < 0
    unit[alone] = len(numbers) + np.arange(int(alone.sum()))
    if attempt.whole:
        for uids in attempt.whole:
            if len(where := positions(running, found, uids)):
                unit[where] = unit[where[0]]
        unit = np.unique(unit, return_inverse=True)[1]
    return unit, unreadable[group]


def positions(running: Running, found: Ints, uids: Collection[str]) -> Ints:
    """Where those of these pods that are in `found`, which is sorted, stand in it."""
    wanted = np.array([running.rows[uid] for uid in uids if uid in running.rows], dtype=np.int64)
    at = np.searchsorted(found, wanted)
    inside = at < len(found)
    there: Ints = at[inside][found[at[inside]] == wanted[inside]]
    return there


def protected(attempt: Attempt, table: Ints) -> Mask:
    numbers = attempt.cluster.running.namespaces.numbers
    namespaces = [numbers[name] for name in attempt.policy.protected_namespaces if name in numbers]
    traits = rows.MIRROR | _kueue_traits(attempt)
    spared: Mask = (
        (table[:, rows.STATE] == State.FIXED)
        | (table[:, rows.TRAITS] & traits != 0)
        | np.isin(table[:, rows.NAMESPACE], namespaces)
    )
    return spared


def spares_for_kueue(attempt: Attempt) -> bool:
    """Whether any running pod is protected as Kueue's."""
    running = attempt.cluster.running
    return bool((running.table[: len(running.pods), rows.TRAITS] & _kueue_traits(attempt)).any())


def _kueue_traits(attempt: Attempt) -> int:
    # While its Workloads cannot be read, evicting what bears Kueue's marks would be a guess.
    kueue = rows.KUEUE | rows.KUEUE_MARKS * (KUEUE_API in attempt.cluster.unreadable)
    return 0 if attempt.policy.evict_kueue else kueue


def requests_of(running: Running, found: Ints, names: Sequence[str]) -> Ints:
    """What each of these rows requests, as a (rows, names) array."""
    numbers = running.table[found, rows.REQUESTS]
    amounts = np.zeros((len(running.requests.values), len(names)), dtype=np.int64)
    for number in np.flatnonzero(np.bincount(numbers)).tolist():
        requests = dict(running.requests.values[number])
        amounts[number] = [requests.get(name, 0) for name in names]
    requested: Ints = amounts[numbers]
    return requested


def candidates(attempt: Attempt, choice: Choice, requests: Ints, *, priced: bool) -> Candidates:
    """With `priced`, including all that the objective weighs; a check needs none of that."""
    running = attempt.cluster.running
    node, borrowed = running.table[choice.rows, rows.NODE], choice.borrowed
    rank = running.table[choice.rows, rows.RANK]
    if not (priced and choice.evicting and len(node)):
        return Candidates(
            node, requests, choice.unit, choice.priority, borrowed=borrowed, rank=rank
        )
    budget_pod, budget, allowed = budgets_of(attempt.cluster, choice.rows)
    if choice.moves:  # each unit fits its budgets, and they go one after another
        budget_pod = budget = allowed = _none()
    gang, surplus = _gangs(attempt, choice.rows)
    started = running.table[choice.rows, rows.STARTED]
    work, levels = None, choice.priority
    if choice.guarded is not None and borrowed is not None:
        levels, borrowed = levels + LAST_RESORT * choice.guarded, borrowed | choice.guarded
    if attempt.policy.victim_cost is VictimCost.WORK:
        work = lost_work(attempt.cluster, attempt.policy, attempt.now, choice.rows)
    return Candidates(
        node, requests, choice.unit, levels,
        budget_pod, budget, allowed, started, gang, surplus, work, borrowed, rank,
    )  # fmt: skip


def violations(cluster: Cluster, options: Sequence[Collection[str]]) -> list[int]:
    """For each set of victims, by UID, how far evicting it would now overdraw the budgets."""
    known = cluster.running.rows
    chosen = [[known[uid] for uid in uids if uid in known] for uids in options]
    found = np.array(sorted({row for each in chosen for row in each}), dtype=np.int64)
    pods, budget, allowed = budgets_of(cluster, found)
    used = (np.bincount(budget[np.isin(found[pods], c)], minlength=len(allowed)) for c in chosen)
    return [int(np.maximum(each - allowed, 0).sum()) for each in used]


def budgets_of(cluster: Cluster, found: Ints) -> tuple[Ints, Ints, Ints]:
    """Pairs of a position in `found` and a budget that covers it, and what each budget allows."""
    running = cluster.running
    position = np.full(len(running.pods), -1, dtype=np.int64)
    position[found] = np.arange(len(found))
    # Victims of earlier plans have used up a budget before its status shows it.
    doomed = running.table[: len(running.pods), rows.STATE] == State.LEAVING
    doomed[[running.rows[uid] for uid in cluster.terminating]] = False
    pods, budgets, allowed = [_none()], [_none()], list[int]()
    for namespace, named in running.budgets.items():
        for budget, covered in named.values():
            known = (cluster.pod_named(namespace, name) for name in budget.disrupted)
            free = {running.rows.get(pod.uid) for pod in known if pod is not None}
            members = np.fromiter(covered - free if free else covered, dtype=np.int64)
            matched = position[members]
            if len(matched := matched[matched >= 0]):
                pods.append(matched)
                budgets.append(np.full(len(matched), len(allowed), dtype=np.int64))
                allowed.append(max(0, budget.allowed - int(doomed[members].sum())))
    return np.concatenate(pods), np.concatenate(budgets), np.array(allowed, dtype=np.int64)


def _gangs(attempt: Attempt, found: Ints) -> tuple[Ints, Ints]:
    """Each row's `single` gang, and how many live members each gang has above its minimum."""
    forest, running = attempt.cluster.forest, attempt.cluster.running
    table = running.table[: len(running.pods)]
    live = table[(table[:, rows.STATE] == State.LIVE) & (table[:, rows.GROUP] >= 0), rows.GROUP]
    surplus = np.bincount(live, minlength=len(running.groups.values))
    gang = np.full(len(surplus) + 1, -1, dtype=np.int64)
    for key, number in running.groups.numbers.items():
        group = forest.groups.get(key)
        if group is not None and group.gang and forest.unit_of(key) is None:
            gang[number] = number
            surplus[number] = max(0, surplus[number] - group.minimum)
    # A pod that is better spared weighs as a gang of one at its minimum.
    gangs, spare = gang[table[found, rows.GROUP]], table[found, rows.TRAITS] & rows.SPARE != 0
    gangs[spare] = len(surplus) + np.arange(spare.sum())
    return gangs, np.pad(surplus, (0, int(spare.sum())))
