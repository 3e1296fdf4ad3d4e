"""Asking an autoscaler for all the nodes that a gang lacks, and keeping them as they come."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np

from extender.cluster.holds import HoldKind
from extender.objects.names import PROVISIONED_LABEL
from extender.objects.pod import Pod
from extender.objects.provisioning import Provisioning
from extender.objects.resources import accelerators_in
from extender.planning.decision import Assignment, Decision
from extender.planning.room import ledger
from extender.planning.room.ledger import Asker, Room
from extender.scheduling.component import Component, Environment
from extender.scheduling.execution.record import digest
from extender.scheduling.holds.kept import RESERVATION_LIFE, KeptHolds
from extender.scheduling.queue.entry import Entry, Requeue
from extender.scheduling.queue.states import Queue, place_of
from extender.scheduling.reasons import Code
from extender.scheduling.writes import Event, Provision, Purge, Result, Wanted
from extender.teams.words import ByTeam
from extender.translate.kinds import POD_TEMPLATE, PROVISIONING
from solver.causes import Remedy
from solver.plan import Outcome
from solver.problem import Ints

PATIENCE = 900.0  # before a gang preempts after all, unless `--preempt-after` says otherwise
_AGAIN_AFTER = 600.0  # a request that has failed
_TIDY_EVERY = 60.0
_MOST_SETS = 32


@dataclass(frozen=True)
class _Request:
    name: str
    labels: dict[str, str]  # of the nodes that it is for
    per_node: int  # the gang's largest pods on each; 0 if no node shows how many


class Provisioner(Component):
    _queue: Queue
    _kept: KeptHolds

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._open: dict[Entry, _Request] = {}
        self._failed: dict[Entry, float] = {}  # and when to ask again
        self._tidy_at = self.clock() + _TIDY_EVERY

    def request_of(self, entry: Entry) -> str:
        return self._open[entry].name if entry in self._open else ""

    def wait_to_preempt(self, entry: Entry) -> float:
        """For so long after it has begun to wait."""
        if not self._serves(entry):
            return self.policy.preempt_after
        if entry in self._failed:
            return 0.0
        return self.policy.preempt_after if "preempt_after" in self.policy.stated else PATIENCE

    def review(self, entry: Entry, verdict: Decision) -> bool:
        """The tree has no plan. True if nodes are being provided for it."""
        if not self._serves(entry) or self.clock() < self._failed.get(entry, 0.0):
            return False
        if verdict.has(ByTeam.OVER_LIMIT) or verdict.has(ByTeam.ONLY_WITHIN):
            self._give_up(entry, "")
        elif entry not in self._open and verdict.outcome is Outcome.UNSCHEDULABLE:
            self._ask(entry, verdict)
        if entry in self._open:
            self._keep(entry)
        return entry in self._open

    def nodes_changed(self) -> None:
        for entry in sorted(self._open, key=place_of):
            if entry.plannable:
                self._keep(entry)
                self._queue.requeue(entry, Requeue.CLUSTER_CHANGED)

    def observe(self, request: Provisioning) -> None:
        for entry, own in list(self._open.items()) if request.over else ():
            if (entry.root.namespace, own.name) == (request.namespace, request.name):
                self._give_up(entry, request.over)

    def settle(self, entry: Entry) -> None:
        """The tree has no plan under way. Unless it still waits for room, its request is over."""
        if not (entry.plannable and self._serves(entry)):
            self._failed.pop(entry, None)
            self._end(entry)

    def advance(self) -> float:
        """Delete the requests that an earlier leader has left. Says when to be called again."""
        if not (requests := self.cluster.table(Provisioning)):
            return math.inf
        if self.clock() >= self._tidy_at:
            self._tidy_at = self.clock() + _TIDY_EVERY
            own = {(entry.root.namespace, each.name) for entry, each in self._open.items()}
            for namespace, name in requests.keys() - own:
                if name.startswith(self._prefix()):
                    self._delete(namespace, name)
        return self._tidy_at

    def _serves(self, entry: Entry) -> bool:
        starting = not (entry.examined.at_minimum or entry.fitting.sizing or self.policy.dry_run)
        return bool(self.policy.provisioning_class and entry.root.api and starting)

    def _prefix(self) -> str:
        """Several instances may each have requests."""
        return f"gangsat-{digest(str(sorted(self.policy.schedulers or ())))[:4]}-"

    def _ask(self, entry: Entry, verdict: Decision) -> None:
        """An autoscaler counts the room that exists, so that is asked for too."""
        root, pods = entry.examined.tree.groups[entry.root], entry.examined.unplanned
        name = self._prefix() + digest(f"{root.ref.uid} {entry.root}")
        more = next(
            (each.facts for each in verdict.remedies if each.code is Remedy.ADD_NODES), None
        )
        like = self.cluster.nodes.by_name.get(more["like"]) if more else None
        labels = dict(each.split("=", 1) for each in more["labels"]) if more else {}
        if like and (node_type := self.cluster.nodes.type_of(like.name)):
            labels[self.cluster.nodes.type_label] = node_type
        largest = max(pods, key=_size)
        if more and like and not largest.claims:
            room = dict(like.allocatable)
            each = min(len(pods), *(room.get(n, 0) // asks for n, asks in largest.needs.requests))
            self._open[entry] = _Request(name, labels, max(1, each))
            count = more["nodes"] + int((self._places(entry, largest) > 0).sum())
            requests = tuple((n, asks * max(1, each)) for n, asks in largest.needs.requests)
            wanted = [Wanted(largest.ref, count, requests, labels)]
        else:
            self._open[entry] = _Request(name, labels, 0)
            examples, counts = {p.needs: p for p in pods}, Counter(p.needs for p in pods)
            shapes = counts.most_common(_MOST_SETS)
            wanted = [Wanted(examples[s].ref, n, s.requests, labels) for s, n in shapes]
        self._failed.pop(entry, None)
        if known := self.cluster.table(Provisioning).get((entry.root.namespace, name)):
            self.observe(known)
        else:
            write = Provision(name, root.ref, self.policy.provisioning_class, tuple(wanted))
            self.outbox.send(write, partial(self._asked, entry))
            self.journal("provisioning", group=str(entry.root), pods=[w.pods for w in wanted])

    def _asked(self, entry: Entry, result: Result) -> None:
        if entry in self._open and not result.ok:
            self._give_up(entry, result.message or "the request could not be made")

    def _places(self, entry: Entry, pod: Pod) -> Ints:
        """For such pods on each node that the request counts on. One that is starting up counts."""
        nodes, request = self.cluster.nodes, self._open[entry]
        names, asks = zip(*pod.needs.requests, strict=True)
        asker = Asker(entry.rights.precedence, Room.NOW, own=self._kept.by_entry.get(entry))
        places = (ledger.free(self.cluster, asker, names) // asks).min(axis=1)
        starting = nodes.where("starting", lambda node: node.silent_since > 0 and not node.cordoned)
        eligible = nodes.usable(self.policy.pool) & nodes.selected(pod.needs.nodes)
        eligible &= nodes.tolerated(pod.needs.nodes) | starting
        labelled = request.labels.items()
        eligible &= nodes.where(("labels", *labelled), lambda node: labelled <= node.labels.items())
        counted: Ints = np.where(eligible & (places >= max(1, request.per_node)), places, 0)
        return counted

    def _keep(self, entry: Entry) -> None:
        pods = [pod for pod in entry.examined.unplanned if pod.uid in self.cluster.pending]
        if not pods:
            return
        largest = max(pods, key=_size)
        places, names = self._places(entry, largest), self.cluster.nodes.names()
        free = (names[n] for n in np.flatnonzero(places).tolist() for _ in range(places[n]))
        alike = (pod for pod in pods if pod.needs == largest.needs)
        kept = [Assignment(pod, entry.root, node) for pod, node in zip(alike, free, strict=False)]
        until, old = self.clock() + RESERVATION_LIFE, self._kept.of_kind(entry, HoldKind.PROVISION)
        if old and {u: node for u, (_, node) in old.pods.items()} == {
            a.pod.uid: a.node for a in kept
        }:
            old.expires = until
        else:
            self._kept.keep(entry, HoldKind.PROVISION, kept, until, firm=True)

    def _give_up(self, entry: Entry, answer: str) -> None:
        if answer:
            root, text = (
                entry.examined.tree.groups.get(entry.root),
                Code.NODES_NOT_PROVIDED(answer=answer[:500]),
            )
            if root:
                self.outbox.send(Event(root.ref, "NotProvisioned", str(text), warning=True))
        if entry not in self._failed:
            self._queue.requeue(entry, Requeue.TIMER)
        self._failed[entry] = self.clock() + (_AGAIN_AFTER if answer else 0.0)
        self._end(entry)

    def _end(self, entry: Entry) -> None:
        if request := self._open.pop(entry, None):
            self._delete(entry.root.namespace, request.name)
            if self._kept.of_kind(entry, HoldKind.PROVISION):
                self._kept.drop(entry)

    def _delete(self, namespace: str, name: str) -> None:
        for kind in PROVISIONING, POD_TEMPLATE:
            self.outbox.send(Purge(kind, f"{PROVISIONED_LABEL}={name}", namespace))


def _size(pod: Pod) -> tuple[object, ...]:
    return accelerators_in(pod.needs.requests), pod.needs.requests
