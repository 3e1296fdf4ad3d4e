"""Groups, their links to one another, and their members."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from extender.cluster.jobs import Jobs
from extender.objects.group import GroupKey, PodGroup
from extender.objects.job import Job, JobKey
from extender.objects.pod import Pod

K = TypeVar("K")
V = TypeVar("V")

# Far beyond the legal depth: it only bounds the work that a hostile chain can cause.
_LONGEST_WALK = 64


class Forest:
    def __init__(self, is_live: Callable[[str], bool]) -> None:
        self._is_live = is_live  # by UID: neither finished nor terminating
        self.groups: dict[GroupKey, PodGroup] = {}
        self.children: dict[GroupKey, set[GroupKey]] = {}  # the parent need not exist
        self.members: dict[GroupKey, set[str]] = {}  # UIDs; the group need not exist
        self.owned: dict[GroupKey, set[str]] = {}  # UIDs that join the group if it exists
        self.jobs = Jobs()
        self.topology_keys: Counter[str] = Counter()
        self._far_roots: dict[GroupKey, GroupKey] = {}
        self._units: dict[GroupKey, GroupKey | None] = {}

    def put(self, key: GroupKey, group: PodGroup | None) -> None:
        """Add, change or (with None) remove a group. The caller relinks the pods in `owned`."""
        old = self.groups.pop(key, None)
        if old is not None:
            if old.parent is not None:
                unlink(self.children, old.parent, key)
            self.topology_keys -= Counter(_topology_keys(old))
        if group is not None:
            self.groups[key] = group
            if group.parent is not None:
                self.children.setdefault(group.parent, set()).add(key)
            self.topology_keys.update(_topology_keys(group))
        if key in self.children or old is not None:
            self._far_roots.clear()
        for each, step in ((old, -1), (group, 1)):
            if each is not None and each.job is not None:
                self.jobs.tie(each.job, key, step)
        self._units.clear()

    def put_job(self, key: JobKey, job: Job | None) -> None:
        self.jobs.records.pop(key, None)
        if job is not None:
            self.jobs.records[key] = job
        if key in self.jobs.groups:
            self._units.clear()

    def count_member(self, pod: Pod, group: GroupKey, step: int) -> None:
        """Ties a member's jobs to its group, or with a step of -1 unties them."""
        if pod.finished or pod.terminating or not pod.jobs:
            return
        for job in pod.jobs:
            self.jobs.tie(job, group, step)
        if pod.group is not None:
            self.jobs.tie_maker(pod.group, pod.jobs[0], step)
            if pod.jobs[0] in self.jobs.records:
                self._units.clear()

    def group_of(self, pod: Pod) -> GroupKey | None:
        for owner in pod.owners:
            if owner.group in self.groups:
                return owner.group
        return pod.group

    def chain(self, key: GroupKey) -> list[GroupKey]:
        """`key` and its existing ancestors, upward. All of a cycle end on the same one."""
        chain = [key]
        while (group := self.groups.get(chain[-1])) and len(chain) < _LONGEST_WALK:
            if group.parent is None or group.parent not in self.groups:
                break
            if group.parent in chain:
                top = min(chain[chain.index(group.parent) :])
                return chain[: chain.index(top) + 1]
            chain.append(group.parent)
        return chain

    def root_of(self, key: GroupKey) -> GroupKey:
        """Remembered along a chain too deep to walk each time, which is one invalid tree."""
        passed: dict[GroupKey, None] = {}
        while key not in self._far_roots and key not in passed:
            chain = self.chain(key)
            if len(chain) < _LONGEST_WALK:
                key = chain[-1]
                break
            passed |= dict.fromkeys(chain[:-1])
            key = chain[-1]
        else:
            key = self._far_roots.get(key) or min(self._cycle_through(key))
        self._far_roots |= dict.fromkeys(passed, key)
        return key

    def _cycle_through(self, start: GroupKey) -> list[GroupKey]:
        cycle = [start]
        while (parent := self.groups[cycle[-1]].parent) and parent != start:
            cycle.append(parent)
        return cycle

    def beneath(self, top: GroupKey) -> dict[GroupKey, int]:
        """`top` and all groups beneath it, parents first, with their depth from 1."""
        depths, order = {top: 1}, [top]
        for key in order:
            for child in sorted(self.children.get(key, ())):
                if child not in depths:
                    depths[child] = depths[key] + 1
                    order.append(child)
        return depths

    def unit_of(self, key: GroupKey) -> GroupKey | None:
        """The group whose pods are evicted together with the members of `key`, if any.

        That is its highest `all` ancestor. A group that is missing, unreadable or cut off from its
        parent may have meant `all`, so it is taken to.
        """
        if key not in self._units:
            if len(self._units) > 4 * len(self.members) + 1024:
                self._units.clear()
            chain = self.chain(key)
            top = self.groups.get(chain[-1])
            if top is None or top.parent is not None:
                self._units[key] = chain[-1]
            else:
                whole = [k for k in chain if self._goes_whole(self.jobs.shaped(self.groups[k]))]
                unit = whole[-1] if whole else None
                if any(self.groups[k].whole_up_to for k in chain):
                    return unit  # it depends on the members, so it is not remembered
                self._units[key] = unit
        return self._units[key]

    def _goes_whole(self, group: PodGroup) -> bool:
        if group.disrupt_all and group.whole_up_to:
            uids = (uid for key in self.beneath(group.key) for uid in self.members.get(key, ()))
            return sum(map(self._is_live, uids)) <= group.whole_up_to
        return group.disrupt_all or bool(group.error)


def unlink(index: dict[K, set[V]], key: K, value: V) -> None:
    """Remove `value` from an index, and its key with the last one."""
    values = index.get(key)
    if values is not None:
        values.discard(value)
        if not values:
            del index[key]


def _topology_keys(group: PodGroup) -> list[str]:
    return [key for key in (group.topology, *group.preferred_topology) if key]
