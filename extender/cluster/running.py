"""The pods that take room on a node, one row each, so that a solve loops over none of them."""

from enum import IntEnum
from zlib import crc32

import numpy as np

from extender.cluster.arrays import Numbering, Tally, grown
from extender.cluster.freed import Freed
from extender.cluster.nodes import Nodes
from extender.objects.group import GroupKey
from extender.objects.indexes import LabelIndex, SelectorIndex
from extender.objects.needs import Amounts, PodTerm
from extender.objects.others import Budget
from extender.objects.pod import Pod
from extender.objects.wishes import Wishes
from solver.problem import Ints

# The columns of `Running.table`.
NODE, STATE, PRIORITY, STARTED, REQUESTS, NAMESPACE, GROUP, TRAITS, SAVES_EVERY, SAVED = range(10)
RANK = 10  # from its name alone, so that every process breaks a tie between pods alike

LIMIT_AT = 11  # when it has run for as long as its team allows
NEVER = 2**40
# The bits of TRAITS.
MIRROR, DAEMON, KUEUE, ENDS, SPARE, KUEUE_MARKS = 1, 2, 4, 8, 16, 32
ENDLESS, PINNED, MOVABLE = 64, 128, 256


class State(IntEnum):
    UNUSED = 0
    LIVE = 1
    FIXED = 2  # takes room and cannot be evicted: being bound, stuck terminating, or undeletable
    LEAVING = 3  # room on its way: terminating, or a victim


class Running:
    def __init__(self, nodes: Nodes, freed: Freed) -> None:
        self.table: Ints = np.zeros((64, 12), dtype=np.int64)
        self.pods: list[Pod | None] = []
        self.rows: dict[str, int] = {}  # by UID
        self.used = Tally()  # every row
        self.leaving = Tally()
        self.staying: dict[int, Tally] = {}  # the other rows, by priority
        self.movable = Tally()  # the rows that may be moved
        self.requests: Numbering[Amounts] = Numbering()
        self.namespaces: Numbering[str] = Numbering()
        self.groups: Numbering[GroupKey] = Numbering()
        self.budgets: dict[str, dict[str, tuple[Budget, set[int]]]] = {}  # namespace, name: rows
        self._selectors: dict[str, SelectorIndex[str]] = {}  # the budgets' names, by namespace
        self._labels: dict[str, tuple[list[int], LabelIndex]] = {}  # rows, until any row changes
        self.repelling: dict[PodTerm, set[int]] = {}  # rows by their anti-affinity terms
        self.special: set[int] = set()  # rows with host ports, claims, volumes or a swap request
        self._nodes, self._freed = nodes, freed
        self._spare: list[int] = []

    def pod(self, row: int) -> Pod:
        pod = self.pods[row]
        assert pod is not None
        return pod

    def state(self, uid: str) -> State:
        row = self.rows.get(uid)
        return State.UNUSED if row is None else State(self.table.item(row, STATE))

    def limit_at(self, uid: str) -> int:
        return self.table.item(self.rows[uid], LIMIT_AT) if uid in self.rows else NEVER

    def any_overdue(self, now: float) -> bool:
        table = self.table[: len(self.pods)]
        return bool(((table[:, LIMIT_AT] <= now) & (table[:, STATE] == State.LIVE)).any())

    def rows_where(self, column: int, value: int | None) -> list[int]:
        """The rows in use with that value; none for None."""
        if value is None:
            return []
        table = self.table[: len(self.pods)]
        found: list[int] = np.flatnonzero(
            (table[:, column] == value) & (table[:, STATE] > 0)
        ).tolist()
        return found

    def add(
        self, pod: Pod, group: GroupKey | None, state: State, wishes: Wishes, limit_at: int
    ) -> None:
        if self._spare:
            row = self._spare.pop()
            self.pods[row] = pod
        else:
            row = len(self.pods)
            self.pods.append(pod)
            self.table = grown(self.table, row + 1)
        self.rows[pod.uid] = row
        self._labels.clear()
        needs, node, traits = pod.needs, self._nodes.take(pod.node), _traits(pod, wishes)
        self.table[row] = (
            node,
            state,
            pod.priority,
            int(pod.started) or NEVER,  # an unstarted pod is the youngest
            self.requests.take(needs.requests),
            self.namespaces.take(pod.namespace),
            -1 if group is None else self.groups.take(group),
            traits,
            pod.checkpoints.interval,
            pod.checkpoints.at,
            crc32(pod.key.encode(errors="replace")),
            limit_at,
        )
        if self._freed.noting:
            self._freed.take_up(pod.uid, pod.node, _terms(pod, state, traits))
        self.used.add(node, needs.requests)
        if traits & MOVABLE:
            self.movable.add(node, needs.requests)
        self._count(pod, node, state, 1)
        for budget, rows in self._budgets_near(pod):
            if budget.selector is not None and budget.selector.matches(pod.labels):
                rows.add(row)
        for term in needs.anti_affinity:
            self.repelling.setdefault(term, set()).add(row)
        if needs.ports or needs.swap or pod.claims or pod.volumes:
            self.special.add(row)

    def set_state(self, uid: str, state: State) -> None:
        row = self.rows[uid]
        pod, node, old = self.pod(row), self.table.item(row, NODE), self.table.item(row, STATE)
        self.table[row, STATE] = state
        if state != old and state is State.LEAVING:
            self._freed.note([pod.node])
        elif state != old and state is State.LIVE:
            self._freed.settle(pod.node)
        if (old == State.LEAVING) != (state == State.LEAVING):
            self._count(pod, node, old, -1)
            self._count(pod, node, state, 1)

    def remove(self, uid: str) -> None:
        row = self.rows.pop(uid, None)
        if row is None:
            return
        pod = self.pod(row)
        node, state, _, _, requests, namespace, group, traits, *_ = self.table[row].tolist()
        self.table[row, STATE] = State.UNUSED
        self.pods[row] = None
        self._spare.append(row)
        self._labels.clear()
        self._freed.release(uid, pod.node, _terms(pod, state, traits))
        self.used.add(node, pod.needs.requests, -1)
        if traits & MOVABLE:
            self.movable.add(node, pod.needs.requests, -1)
        self._count(pod, node, state, -1)
        self._nodes.give_back(node)
        self.requests.give_back(requests)
        self.namespaces.give_back(namespace)
        if group >= 0:
            self.groups.give_back(group)
        for _, rows in self._budgets_near(pod):
            rows.discard(row)
        for term in set(pod.needs.anti_affinity):
            self.repelling[term].discard(row)
            if not self.repelling[term]:
                del self.repelling[term]
        self.special.discard(row)

    def put_budget(self, budget: Budget) -> None:
        budgets = self.budgets.setdefault(budget.namespace, {})
        old, rows = budgets.get(budget.name, (None, set()))
        if old is None or old.selector != budget.selector:
            namespace, selector = budget.namespace, budget.selector
            if namespace not in self._labels:
                there = self.rows_where(NAMESPACE, self.namespaces.numbers.get(namespace))
                self._labels[namespace] = there, LabelIndex(self.pod(row).labels for row in there)
            there, index = self._labels[namespace]
            near = (there[position] for position in index.candidates(selector))
            rows = {row for row in near if selector and selector.matches(self.pod(row).labels)}
            self._selectors.setdefault(namespace, SelectorIndex()).add(budget.name, selector)
        budgets[budget.name] = (budget, rows)

    def remove_budget(self, budget: Budget) -> None:
        del self.budgets[budget.namespace][budget.name]
        self._selectors[budget.namespace].discard(budget.name)
        if not self.budgets[budget.namespace]:
            del self.budgets[budget.namespace], self._selectors[budget.namespace]

    def _budgets_near(self, pod: Pod) -> list[tuple[Budget, set[int]]]:
        if (index := self._selectors.get(pod.namespace)) is None:
            return []
        return [self.budgets[pod.namespace][name] for name in index.candidates(pod.labels)]

    def _count(self, pod: Pod, node: int, state: int, sign: int) -> None:
        if state == State.LEAVING:
            self.leaving.add(node, pod.needs.requests, sign)
        elif pod.needs.requests:
            if (tally := self.staying.get(pod.priority)) is None:
                tally = self.staying[pod.priority] = Tally()
            tally.add(node, pod.needs.requests, sign)
            if not tally:
                del self.staying[pod.priority]


def _terms(pod: Pod, state: int, traits: int) -> tuple[object, ...]:
    """All that decides for whom its room is taken."""
    return pod.needs, pod.labels, pod.priority, traits, state == State.LEAVING


def _traits(pod: Pod, wishes: Wishes) -> int:
    return (
        MIRROR * (pod.controller == "Node")
        | DAEMON * (pod.controller == "DaemonSet")
        | KUEUE * pod.kueue
        | ENDS * pod.ends
        | SPARE * bool(pod.spare)
        | KUEUE_MARKS * (pod.kueue_workload is not None)
        | ENDLESS * pod.endless
        | PINNED * wishes.pinned
        | MOVABLE * (wishes.movable is True and pod.returns and not wishes.pinned)
    )
