"""All that gangsat knows of the cluster, and the one place where it changes."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from extender.cluster.admitted import Admitted
from extender.cluster.controllers import Controllers
from extender.cluster.forest import Forest, unlink
from extender.cluster.freed import Freed
from extender.cluster.holds import Holds
from extender.cluster.nodes import Nodes
from extender.cluster.recount import Recount
from extender.cluster.run_times import RunTimes, timing_of
from extender.cluster.running import NODE, Running, State
from extender.objects.admission import Admission
from extender.objects.group import GroupKey, PodGroup
from extender.objects.job import Job
from extender.objects.job_state import JobState
from extender.objects.kind import Kind
from extender.objects.leader_state import LeaderState
from extender.objects.node import Node
from extender.objects.others import Budget, Quota, UnknownKeys
from extender.objects.pod import Pod
from extender.objects.record import Record
from extender.objects.wishes import NO_TERMS, TeamTerms, Wishes

T = TypeVar("T")
Name: TypeAlias = tuple[str, str]  # namespace ("" if none) and name
Change: TypeAlias = tuple[Record | None, Record | None]  # before and after

_HOST = "kubernetes.io/hostname"
_REMEMBERED = 16384


class Cluster:
    def __init__(self) -> None:
        self.nodes, self.freed = Nodes(), Freed()
        self.running = Running(self.nodes, self.freed)
        self.forest = Forest(
            lambda uid: not (self.pods[uid].finished or self.pods[uid].terminating)
        )
        self.recount = Recount()
        self.holds = Holds(self.nodes, self.recount, self.freed)
        self.pods: dict[str, Pod] = {}  # by UID
        self.controllers = Controllers(self.pods)
        self.admitted = Admitted(self.pods, self.controllers)
        self.run_times = RunTimes(self.forest, self.controllers, self.running.rows)
        self.pending: dict[str, Pod] = {}  # unbound, and not on their way out
        self.deleted: dict[str, None] = {}  # UIDs of the last pods that went unbound
        self.nominated: dict[str, Pod] = {}  # the pending pods that have a nomination
        self.terminating: dict[str, Pod] = {}  # those that still take room
        self.written_off: set[str] = set()  # of those, the ones on dead nodes: they use nothing
        self.exits: deque[tuple[float, Pod]] = deque(maxlen=_REMEMBERED)  # for a new leader's bill
        self.binds: deque[tuple[str, float]] = deque(maxlen=_REMEMBERED)  # the same, by UID
        self.exits_since = math.inf  # none has been missed since then
        self.quotas: dict[str, dict[str, Quota]] = {}  # by namespace and name
        self.unreadable: frozenset[str] = frozenset()  # API groups whose objects may be unknown
        self._uids: dict[str, dict[str, str]] = {}  # by namespace and name
        self._groups: dict[str, GroupKey] = {}  # by UID
        self._objects: dict[tuple[str, str], dict[Name, tuple[Record, ...]]] = {}  # by kind, API
        self._tables: dict[type, dict[Name, Any]] = {}
        self._assumed: dict[str, str] = {}  # nodes of our binds that the watch has yet to show
        self._states: dict[str, State] = {}

    # What the watches show.

    def put(self, kind: Kind, name: Name, records: tuple[Record, ...] | None) -> list[Change]:
        """Replace the records of one object; None deletes it. Returns what changed."""
        if kind.name == "Pod":
            pod = records[0] if records else None
            assert pod is None or isinstance(pod, Pod)
            return self.put_pod(name, pod)
        objects = self._objects.setdefault((kind.name, kind.group), {})
        before = {_identity(record): record for record in objects.pop(name, ())}
        if records is not None:
            objects[name] = records
        after = {_identity(record): record for record in records or ()}
        changes = [(before.get(k), after.get(k)) for k in before | after]
        changes = [(old, new) for old, new in changes if old != new]
        for old, new in changes:
            self._index(name, old, new)
            for uid in self.retimed(old, new):
                self._reindex(self.pods[uid])
        for old, new in list(changes):
            if isinstance(job := new or old, JobState) and _tie(old) != _tie(new):
                changes += self._review(self.controllers.pods_of(job.ref.uid))
            elif isinstance(admission := new or old, Admission):
                before_it = old if isinstance(old, Admission) else None
                owners = self.admitted.put(before_it, admission if new else None)
                changes += self._readmit(self._pods_beneath(admission.namespace, owners))
        return changes

    def set_listed(self, kinds: frozenset[tuple[str, str]]) -> list[Change]:
        """An owner of one of these kinds that is not known does not exist."""
        if kinds == self.controllers.listed:
            return []
        self.controllers.listed = kinds
        return self._review(list(self.pods))

    def put_pod(self, name: Name, pod: Pod | None) -> list[Change]:
        changes: list[Change] = []
        known = old = self.pod_named(*name)
        next_in_line = self.admitted.release(known.uid) if known and self.admitted else []
        if old is not None and (pod is None or pod.uid != old.uid):
            self._assumed.pop(old.uid, None)
            self._states.pop(old.uid, None)
            self.written_off.discard(old.uid)
            self._unindex(old, gone=True)
            self._note_leaving(old, None)
            if not old.node:
                self.deleted[old.uid] = None
                if len(self.deleted) > _REMEMBERED:
                    del self.deleted[next(iter(self.deleted))]
            changes.append((old, None))
            old = None
        if pod is not None:
            if pod.node and self._assumed.pop(pod.uid, ""):
                self._recount(pod)
            elif pod.uid in self._assumed:
                pod = pod.on(self._assumed[pod.uid])
            if not pod.node and self.controllers.is_cancelled(pod):
                pod = replace(pod, cancelled=True)
            if self.admitted and pod.kueue != self.admitted.covers(pod):
                pod = replace(pod, kueue=not pod.kueue)
            if pod != old:
                self._reindex(pod)
                changes.append((old, pod))
        if known is not None and (pod is None or pod.terminating or pod.uid != known.uid):
            changes += self._review(self.controllers.pods_of(known.uid))
        elif known is None and pod is not None and self.controllers.has_made(pod.uid):
            changes += self._review(self.controllers.pods_of(pod.uid))
        if next_in_line and (pod is None or pod.terminating or pod.finished or old is None):
            changes += self._readmit(next_in_line)
        return changes

    # What gangsat has done, or is about to.

    def assume(self, uid: str, node: str) -> None:
        """Count a pod as bound, until the watch says so or `forget` takes it back."""
        self._assumed[uid] = node
        self._reindex(self.pods[uid].on(node))

    def is_assumed(self, uid: str) -> bool:
        return uid in self._assumed

    def forget(self, uid: str) -> None:
        if self._assumed.pop(uid, None) is not None:
            self._reindex(self.pods[uid].on(""))

    def treat(self, uid: str, state: State | None) -> None:
        """Override a pod's state: a victim is leaving, a stuck pod is fixed. None takes it back."""
        if (pod := self.pods.get(uid)) is not None:
            if state is None:
                self._states.pop(uid, None)
            else:
                self._states[uid] = state
            if uid in self.running.rows:
                self.running.set_state(uid, self._state_of(pod))
                self.recount.pod(uid)

    def write_off(self, uid: str) -> None:
        self.written_off.add(uid)
        self._recount(self.pods[uid])

    def set_type_label(self, label: str) -> None:
        self.recount.everything |= label != self.nodes.type_label
        self.nodes.type_label = label

    def set_terms(self, terms: dict[str, TeamTerms]) -> None:
        """What the Teams say of the pods of each namespace."""
        old, self.run_times.terms = self.run_times.terms, terms
        for namespace in dict(old.items() ^ terms.items()):
            for uid in list(self._uids.get(namespace, {}).values()):
                self._reindex(self.pods[uid])

    def treated_as(self, uid: str) -> State | None:
        return self._states.get(uid)

    def reset(self) -> None:
        """Drop the holds and overrides of a leadership that has ended."""
        self.freed.noting, self.recount.placed = False, None
        self.controllers.requeueing.clear()
        self.written_off.clear()
        for hold in list(self.holds):
            self.holds.close(hold)
        for uid in list(self._states):
            self.treat(uid, None)
        for uid in list(self._assumed):
            self.forget(uid)

    # Look-ups.

    def pod_named(self, namespace: str, name: str) -> Pod | None:
        uid = self._uids.get(namespace, {}).get(name)
        return None if uid is None else self.pods[uid]

    def members(self, key: GroupKey) -> list[Pod]:
        return [self.pods[uid] for uid in self.forest.members.get(key, ())]

    def wishes_of(self, pod: Pod) -> Wishes:
        """With those of the groups and the jobs above it, and of its team."""
        wishes, groups, group = pod.wishes, self.forest.groups, self.forest.group_of(pod)
        for key in self.forest.chain(group) if group and group in groups else ():
            wishes = wishes.under(groups[key].wishes)
        for job in self.controllers.above(pod) if pod.made_by else ():
            wishes = wishes.under(job.wishes)
        if wishes.movable is None and self.run_times.terms.get(pod.namespace, NO_TERMS).movable:
            return wishes._replace(movable=True)
        return wishes

    def table(self, record_type: type[T]) -> dict[Name, T]:
        """The records of a type, for objects that yield one each, such as volumes."""
        return self._tables.setdefault(record_type, {})

    def has_seen(self, kind: Kind, name: Name) -> bool:
        return name in self._objects.get((kind.name, kind.group), {})

    def unit(self, pod: Pod) -> list[Pod]:
        """The running pods that go if this one is evicted, itself included."""
        group = self.forest.group_of(pod)
        top = None if group is None else self.forest.unit_of(group)
        pods: Iterable[Pod] = [pod]
        if top is not None:
            pods = (member for key in self.forest.beneath(top) for member in self.members(key))
        return [p for p in pods if p.uid in self.running.rows and not p.terminating]

    def retimed(self, old: Record | None, new: Record | None) -> list[str]:
        """The UIDs of the pods whose run time may have changed with this group or job."""
        record = new or old
        if timing_of(old) == timing_of(new):
            return []
        if isinstance(record, JobState):
            return self.controllers.pods_of(record.ref.uid)
        assert isinstance(record, PodGroup | Job)
        forest, key = self.forest, record.key
        tops = [key] if isinstance(key, GroupKey) else forest.jobs.groups.get(key, ())
        keys = {each for top in tops for each in forest.beneath(top)}
        return [uid for each in keys for uid in forest.members.get(each, ())]

    # Indexing.

    def _review(self, uids: Iterable[str]) -> list[Change]:
        """Note which of these pods have lost an owner, or turn out to have one after all."""
        uids = list(uids)
        changes = self._readmit(uids) if self.admitted else []
        for old in [self.pods[uid] for uid in uids]:
            if not old.node and old.cancelled != self.controllers.is_cancelled(old):
                self._reindex(new := replace(old, cancelled=not old.cancelled))
                changes.append((old, new))
        return changes

    def _readmit(self, uids: list[str]) -> list[Change]:
        """Note which of these pods Kueue has admitted, the oldest first."""
        changes: list[Change] = []
        for uid in uids:
            self.admitted.release(uid)
        for old in sorted((self.pods[uid] for uid in uids), key=lambda p: (p.created, p.name)):
            if old.kueue != self.admitted.covers(old):
                self._reindex(new := replace(old, kueue=not old.kueue))
                changes.append((old, new))
        return changes

    def _pods_beneath(self, namespace: str, owners: set[str]) -> list[str]:
        if any("/" in owner for owner in owners):  # by name, of which there is no index
            return list(self._uids.get(namespace, {}).values())
        made = {uid for owner in owners for uid in self.controllers.pods_of(owner)}
        return [*made, *(uid for uid in owners - made if uid in self.pods)]

    def _index(self, name: Name, old: Record | None, new: Record | None) -> None:
        record = new or old
        self.recount.record(old, new)
        if isinstance(record, Node):
            node_type = self.nodes.type_of(record.name)
            self.nodes.put(record.name, record if new else None)
            if new and self.recount.teams and self.nodes.type_of(record.name) != node_type:
                for row in self.running.rows_where(NODE, self.nodes.numbers[record.name]):
                    self._recount(self.running.pod(row))
            for pod in self.terminating.values() if old else ():
                if pod.node == record.name:  # which may have died, and then the pod uses nothing
                    self._recount(pod)
            self.freed.note([record.name])
        elif isinstance(record, PodGroup):
            self.forest.put(record.key, record if new else None)
            if old is None or new is None:
                for uid in list(self.forest.owned.get(record.key, ())):
                    self._reindex(self.pods[uid])
        elif isinstance(record, JobState):
            self.controllers.put(
                old if isinstance(old, JobState) else None, record if new else None
            )
        elif isinstance(record, Job):
            self.forest.put_job(record.key, record if new else None)
        elif isinstance(record, Budget):
            (self.running.put_budget if new else self.running.remove_budget)(record)
        elif isinstance(record, Quota):
            quotas = self.quotas.setdefault(record.namespace, {})
            quotas[record.name] = record
            if new is None:
                del quotas[record.name]
            if not quotas:
                del self.quotas[record.namespace]
        elif isinstance(record, UnknownKeys):
            pass  # only its changes matter
        elif new is not None:
            self.table(type(new))[name] = new
            if isinstance(new, LeaderState) and (label := new.flags.get("node_type_label")):
                self.set_type_label(str(label))
        else:
            del self.table(type(old))[name]

    def _reindex(self, pod: Pod) -> None:
        uid = pod.uid
        if (old := self.pods.get(uid)) is not None:
            self._unindex(old)
            self._note_leaving(old, pod)
        self.pods[uid] = pod
        self._recount(pod)
        self._uids.setdefault(pod.namespace, {})[pod.name] = uid
        group = self.forest.group_of(pod)
        if group is not None:
            self._groups[uid] = group
            self.forest.members.setdefault(group, set()).add(uid)
            self.forest.count_member(pod, group, 1)
        for owner in pod.owners:
            self.forest.owned.setdefault(owner.group, set()).add(uid)
        self.controllers.add_pod(pod)
        if pod.finished:
            return
        if pod.node:
            terms = self.wishes_of(pod), self.run_times.limit_at(pod)
            self.running.add(pod, group, self._state_of(pod), *terms)
            self.run_times.add(pod, group)
            if pod.terminating:
                self.terminating[uid] = pod
        elif not (pod.terminating or pod.cancelled):
            self.pending[uid] = pod
            if pod.nominated:
                self.nominated[uid] = pod

    def _recount(self, pod: Pod) -> None:
        self.recount.pod(pod.uid)
        if pod.node and self.recount.placed is not None:
            self.recount.placed.add(pod.uid)

    def _note_leaving(self, old: Pod, new: Pod | None) -> None:
        """What a pod frees besides its own room. It has just been taken out of every index."""
        if not self.freed.noting or old.finished:
            return
        ended = new is None or new.finished
        leaves = ended or bool(new and (new.terminating or new.cancelled))
        nominated = "" if leaves or new is None else new.node or new.nominated
        if (
            not old.node
            and old.nominated not in ("", nominated)
            and not self.holds.of_pod.get(old.uid)
        ):
            self.freed.note([old.nominated])
        if old.node and ended and any(term.key != _HOST for term in old.needs.anti_affinity):
            self.freed.note(self.nodes.by_name)  # it kept pods off other nodes too
        group = self.forest.group_of(old) if old.node and leaves and not old.terminating else None
        # Where a unit has several priorities, the rest of it may be a victim now.
        if group and any(priority < old.priority for priority in self.running.staying):
            below = self.forest.beneath(self.forest.root_of(group))
            members = (pod for key in below for pod in self.members(key))
            self.freed.note(pod.node for pod in members if pod.node and pod.priority < old.priority)

    def _state_of(self, pod: Pod) -> State:
        return self._states.get(pod.uid, State.LEAVING if pod.terminating else State.LIVE)

    def _unindex(self, pod: Pod, *, gone: bool = False) -> None:
        uid = pod.uid
        del self.pods[uid]
        self._recount(pod)
        names = self._uids[pod.namespace]
        del names[pod.name]
        if not names:
            del self._uids[pod.namespace]
        if (group := self._groups.pop(uid, None)) is not None:
            unlink(self.forest.members, group, uid)
            self.forest.count_member(pod, group, -1)
        for owner in pod.owners:
            unlink(self.forest.owned, owner.group, uid)
        self.controllers.remove_pod(pod, gone=gone)
        self.run_times.remove(pod)
        self.running.remove(uid)
        for index in (self.pending, self.nominated, self.terminating):
            index.pop(uid, None)


def _tie(job: Record | None) -> object:
    """All of an owner that decides whether its pods are cancelled."""
    return (job.going, job.made_by) if isinstance(job, JobState) else None


def _identity(record: Record) -> object:
    """What tells apart the records of one object."""
    if isinstance(record, JobState):
        return record.ref.uid
    return record.key if isinstance(record, PodGroup | Job) else type(record)
