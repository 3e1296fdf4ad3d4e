"""A small cluster around the scheduler, in which the test decides when anything happens.

The API is a dictionary of records. Events reach gangsat late, writes land in any order, and the
clock moves only when told to. Each write is judged against the promises as it lands.
"""

import math
from collections import deque
from dataclasses import replace
from typing import ClassVar

from extender.cluster.state import Cluster
from extender.objects.group import GroupKey, PodGroup, Ref
from extender.objects.names import (
    CONSUMES_REQUEST,
    MOVED_ANNOTATION,
    OWN_API,
    PLAN_ANNOTATION,
    REPORT_ANNOTATION,
    SCALE_UP_DELAY,
    TIMERS_ANNOTATION,
    WAITING_ANNOTATION,
)
from extender.objects.needs import Needs
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.scheduling.execution import record
from extender.scheduling.reasons import signed
from extender.scheduling.scheduler import Effort
from extender.scheduling.writes import (
    Annotate,
    Bind,
    Delete,
    Event,
    Lend,
    Mark,
    Result,
    SetCondition,
)
from extender.simulation.driver import Driver
from extender.translate.kinds import NODE, OWN_GROUP, POD
from solver.search import solve

GPU = "nvidia.com/gpu"


def gpus(pod):
    return dict(pod.needs.requests).get(GPU, 0)


def _records(value):
    return value if value is None or isinstance(value, tuple) else (value,)


class World(Driver):
    made: ClassVar = []  # by the test that is running, which ends with `ending.judge` for each

    def __init__(self, *sizes, **policy):
        self.made.append(self)
        self.policy = Policy(**{"keeps_usage": False} | policy)
        self.now = 1000.0
        self.objects = {POD: {}, NODE: {}, OWN_GROUP: {}}
        self.pods, self.nodes, self.groups = self.objects.values()
        self.events = {kind: deque() for kind in self.objects}
        self.at_barrier = {}  # pod name: node, as the scheduler's cache has it
        self.passed = set()  # UIDs that have ever passed the filters
        self.late = set()  # UIDs that were bound when the eviction of their group had begun
        self.overran = set()  # groups and lone pods that stayed on lent room for too long
        self.awake = set()  # the scheduler tries no other pod
        self.refuses = set()  # nodes that the scheduler rejects for a reason of its own
        self.sample = None  # the most nodes that the scheduler offers, going round the cluster
        self.next_node = 0
        self.whole = set()  # ids of the plans whose whole record has been on a pod
        self.others = set()  # names of pods that are another scheduler's
        self.unbindable = set()  # names of pods whose binds admission refuses
        self.explains = False  # whether messages carry the solver's numbers, which take time
        self.expects_errors = False
        self.loses_events = False
        self.reasons = {}
        self.too_full = {}  # the nodes that did not take each lone pod when it was last tried
        self.written = []
        self.evicted = []
        self.log = []
        self.solves = 0
        self.created = 0
        for index, size in enumerate(sizes):
            self.add_node(f"n{index}", size)
        self.restart()

    # What users and controllers do.

    def add_node(self, name, size):
        self.store(NODE, name, Node(name, {}, ((GPU, size), ("pods", 100))))
        self._room_came_free()

    def add_pod(self, name, size=1, priority=0, group="", **fields):
        self.created += 1
        key = GroupKey(OWN_API, "ns", group) if group else None
        needs = Needs(((GPU, size), ("pods", 1)))
        pod = Pod("ns", name, f"uid-{self.created}", needs, created=self.now, group=key)
        fields = {"scheduler": "gangsat", "priority": priority} | fields
        self.store(POD, name, replace(pod, **fields))
        self.awake.add(name)

    def add_gang(self, name, count, size=1, priority=0, minimum=None, whole=False, **fields):
        ref = Ref(f"{OWN_API}/v1alpha1", "PodGroup", "ns", name, f"uid-{name}")
        key = GroupKey(OWN_API, "ns", name)
        self.now += 0.001
        self.store(
            OWN_GROUP, name, PodGroup(key, ref, self.now, None, minimum or count, True, whole)
        )
        for index in range(count):
            self.add_pod(f"{name}-{index}", size, priority, name, **fields)

    def change(self, kind, name, **fields):
        self.store(kind, name, replace(self.objects[kind][name], **fields))

    def remove(self, name):
        if node := self.at_barrier.pop(name, None) or self.pods[name].node:
            self._room_came_free(node)
        self.store(POD, name, None)

    def store(self, kind, name, value):
        if value is None:
            del self.objects[kind][name]
        else:
            self.objects[kind][name] = value
        self.events[kind].append((name, value))

    # gangsat's process.

    def listed(self):
        """The cluster as one who lists everything now would have it."""
        cluster = Cluster()
        for kind, objects in self.objects.items():
            for name, value in objects.items():
                cluster.put(kind, self._name(kind, name), _records(value))
        return cluster

    def restart(self):
        """Kill it. The next one lists everything, and the scheduler's calls fail."""
        cluster = self.listed()
        for events in self.events.values():
            events.clear()
        for name in list(self.at_barrier):
            self._answered(name, "the connection was reset")
        self.writes, self.replies, self.solving = [], [], {}
        self.take_over(cluster)
        self.step()

    def step(self):
        self.next_at = self.scheduler.step()
        for effort in Effort:
            if effort not in self.solving and (started := self.scheduler.start_solve(effort)):
                self.solving[effort] = started
        self.writes += self.scheduler.take_writes()

    def deliver(self, kind, *, lost=False):
        """An event that is `lost` changes the cluster's state, and nothing hears of that."""
        name, value = self.events[kind].popleft()
        changes = self.cluster.put(kind, self._name(kind, name), _records(value))
        if lost:
            self.loses_events = True
            self.cluster.freed.take()
        else:
            self.scheduler.observe(changes)
        self.step()

    def catch_up(self):
        """Deliver every event. No solve ends and no write lands meanwhile."""
        for kind in reversed(self.events):
            while self.events[kind]:
                self.deliver(kind)
        self.now += 0.1
        self.step()

    def solve(self, asked):
        self.solves += not asked.swept
        return solve(asked.question.problem, 30, explain=self.explains and asked.question.explain)

    def finish_solve(self, effort):
        if not self.answer(self.solving[effort]):
            del self.solving[effort]
        self.step()

    def land(self, index=0, fault=""):
        """Let a write reach the API. Those to one pod stay in order, as the edge keeps them."""
        target = getattr(self.writes[index][0], "pod", None)
        index = next(i for i, (w, _) in enumerate(self.writes) if getattr(w, "pod", None) == target)
        write, done = outgoing = self.writes.pop(index)
        if done is None:  # the edge repeats it until it lands
            self._apply(write)
        elif fault in ("down", "refused"):
            self.replies.append((outgoing, Result(503 if fault == "down" else 403, fault)))
        else:
            result = self._apply(write)
            self.replies.append((outgoing, Result(0, "lost") if fault else result))

    def reply(self, index=0):
        self.scheduler.written(*self.replies.pop(index))
        self.step()

    # The scheduler.

    def schedule(self, name):
        self.awake.discard(name)
        pod = self.pods.get(name)
        if pod is None or pod.node or name in self.at_barrier or name in self.others:
            return
        fitting = [n for n in self.nodes if self.takes_pods(n) and self.free(n) >= gpus(pod)]
        self.too_full[name] = () if pod.group else self.nodes.keys() - fitting
        fitting = self._sampled(pod, fitting)
        known = self.cluster.pods.get(pod.uid, pod)
        refused = self.scheduler.verbs.filter(known, fitting) if fitting else {}
        if not (passing := [node for node in fitting if node not in refused]):
            self.reasons[name] = next((signed(why) for why in refused.values()), "no room")
            if pod.nominated or not pod.unschedulable:
                self.store(POD, name, replace(pod, nominated="", unschedulable=True))
        elif pod.uid not in self.cluster.pods:  # `bind` would wait for the watch
            self.awake.add(name)
        else:
            self.at_barrier[name] = passing[0]
            self.passed.add(pod.uid)
            self.scheduler.verbs.bind(known, passing[0], lambda error: self._answered(name, error))
            if not pod.group and not known.node and self.cluster.pods[pod.uid].node:
                self._judge_holds(pod, passing[0])
        self.step()

    def preempt(self, name, then=lambda victims: None, **offers):
        """Offer these victims by node. The list that is returned gets the answer."""
        answers = []
        uids = {node: [self.pods[each].uid for each in names] for node, names in offers.items()}

        def answer(victims):
            answers.append(victims)
            then(victims)

        self.scheduler.verbs.preempt(self.pods[name], uids, answer)
        self.step()
        return answers

    def takes_pods(self, node):
        return node not in self.refuses and not self.nodes[node].taints

    def allows(self, namespace, more):
        """Whether no limit keeps a namespace from so many more GPUs."""
        return True

    def exits(self):
        """The pods whose deletion a kubelet is about to finish."""
        dead = {name for name, node in self.nodes.items() if node.silent_since}
        return [p.name for p in self.pods.values() if p.terminating and p.node not in dead]

    def reconcile(self):
        """Let a controller take one step. False if none has anything to do."""
        return False

    def free(self, node):
        there = [p for p in self.pods.values() if (p.node or self.at_barrier.get(p.name)) == node]
        return dict(self.nodes[node].allocatable)[GPU] - sum(map(gpus, there))

    def _sampled(self, pod, fitting):
        if not (self.sample and pod.group) or len(fitting) <= self.sample:
            return fitting
        if pod.nominated in fitting:
            return [pod.nominated]
        start, self.next_node = self.next_node % len(fitting), self.next_node + self.sample
        return (fitting * 2)[start : start + self.sample]

    def _answered(self, name, error):
        if (node := self.at_barrier.pop(name, None)) and error:
            self.awake.add(name)
            self._room_came_free(node)

    def _room_came_free(self, node=None):
        """A pod has left or its bind has failed, so the scheduler tries those that lacked room."""
        self.awake |= {name for name in self.pods if self.reasons.get(name) == "no room"}
        self.awake |= {name for name in self.pods if node in self.too_full.get(name, ())}

    # Letting things run.

    def run(self, seconds=0.0, *, exits=True):
        """Everything happens promptly, for this long."""
        end = self.now + seconds
        for _ in range(50_000):
            if self.once(exits=exits):
                continue
            if self.now >= end:
                return
            self.now = min(end, self.next_at)
            self.step()
        raise AssertionError("it never comes to rest")

    def once(self, *, exits=True):
        """The next thing happens. False if nothing will until time has passed."""
        if kinds := [kind for kind, events in self.events.items() if events]:
            self.deliver(kinds[-1])
        elif self.replies:
            self.reply()
        elif self.writes:
            self.land()
        elif self.solving:
            self.finish_solve(next(iter(self.solving)))
        elif exits and (leaving := self.exits()):
            self.remove(leaving[0])
        elif self.reconcile():
            pass
        elif self.next_at <= self.now + 0.01:
            self.now = max(self.now, self.next_at)
            self.step()
        elif self.awake:
            self.schedule(min(self.awake))
        else:
            return False
        return True

    def bound(self, prefix=""):
        pods = (p for p in self.pods.values() if p.node and not p.terminating)
        return {pod.name: pod.node for pod in pods if pod.name.startswith(prefix)}

    def members(self, group):
        return [pod for pod in self.pods.values() if pod.group and pod.group.name == group]

    # The API server, and the judge.

    def _apply(self, write):
        self.written.append(write)
        if isinstance(write, SetCondition) and (group := self.groups.get(write.group.name)):
            self.store(OWN_GROUP, group.key.name, replace(group, condition=write.condition))
        if not isinstance(write, Annotate | Mark | Lend | Delete | Bind):
            return Result()
        pod = self.pods.get(write.pod.name)
        if pod is None or pod.uid != write.pod.uid:
            return Result(410, "gone")
        if isinstance(write, Annotate):
            notes = write.annotations
            pod = replace(
                pod,
                record=notes.get(PLAN_ANNOTATION, pod.record) or "",
                report=notes.get(REPORT_ANNOTATION, pod.report) or "",
                timers=notes.get(TIMERS_ANNOTATION, pod.timers) or "",
                waiting=notes.get(WAITING_ANNOTATION, pod.waiting) or "",
                nominated=pod.nominated if write.nominate is None else write.nominate,
            )
            delay = notes.get(SCALE_UP_DELAY, pod.scale_up[0]) or ""
            pod = replace(pod, scale_up=(delay, notes.get(CONSUMES_REQUEST, pod.scale_up[1]) or ""))
            if MOVED_ANNOTATION in notes:
                pod = replace(pod, wishes=pod.wishes._replace(moved_at=self.now))
            self._note_record(pod)
            if self.reasons.get(pod.name) != "no room":
                self.awake.add(pod.name)
        elif isinstance(write, Mark):
            pod = replace(pod, disruption=write.message)
        elif isinstance(write, Lend):
            pod = replace(pod, loan=write.loan)
        elif isinstance(write, Delete):
            if not pod.terminating:
                self._judge_eviction(pod)
                self.evicted.append(pod.name)
            pod = replace(pod, deadline=pod.deadline or self.now + 30)
        elif pod.name in self.unbindable:
            return Result(403, "not today")
        elif pod.node not in ("", write.node):
            return Result(409, "bound elsewhere")
        else:
            pod = replace(pod, record=write.record or pod.record)
            self._note_record(pod)
            self._judge_bind(pod, write.node, bool(write.record))
            if pod.group and any(other.disruption for other in self.members(pod.group.name)):
                self.late.add(pod.uid)
            pod = replace(pod, node=write.node)
            if pod.max_runtime < math.inf:
                pod = replace(pod, started=pod.started or self.now)
        self.store(POD, pod.name, pod)
        return Result()

    def _note_record(self, pod):
        if recorded := record.plan_on(pod):
            self.whole.add(recorded.id)

    def _judge_eviction(self, pod):
        assert pod.disruption, f"{pod.name} is deleted without its condition"
        if "could not be completed" in pod.disruption or "is requeued" in pod.disruption:
            assert pod.controller, f"the bare pod {pod.name} is released"
        else:
            priority = int(pod.disruption.partition("(priority ")[2].partition(")")[0])
            unit = self.members(pod.group.name) if pod.group else [pod]
            self.overran |= {
                p.group or p.uid for p in unit if p.loan and self.now > p.started + p.loan.seconds
            }
            overran = (pod.group or pod.uid) in self.overran
            assert priority > pod.priority or overran
            if pod.group and self.groups[pod.group.name].disrupt_all:
                for other in self.members(pod.group.name):
                    whole = not other.node or other.disruption or other.uid in self.late
                    assert whole or other.terminating, f"{pod.name} goes without {other.name}"

    def _judge_bind(self, pod, node, at_bind):
        if node in self.nodes and not pod.node:
            there = [other for other in self.pods.values() if other.node == node]
            room = dict(self.nodes[node].allocatable)[GPU] - sum(map(gpus, there))
            assert room >= gpus(pod), f"{pod.name} overfills {node}"
        if pod.group:
            head = record.head_of(pod)
            assert head, f"{pod.name} is bound without a record"
            assert head.node == node
            assert head.id in self.whole, f"{pod.name} is bound before its plan is on record"
            listed = recorded.members if (recorded := record.plan_on(pod)) and at_bind else ()
            for other in self.members(pod.group.name):
                theirs = record.head_of(other)
                if (theirs and theirs.id == head.id) or (record.digest(other.uid) in listed):
                    assert other.uid in self.passed, f"{pod.name} binds before {other.name} passed"

    def _judge_holds(self, pod, node):
        """A lone pod has just been let in. As far as gangsat knows, plans still have their room."""
        held = []
        for entry, plans in self.scheduler._plans.by_entry.items():
            for plan in plans if entry.rights.priority >= pod.priority else ():
                if assignments := sum(
                    gpus(assignment.pod)
                    for assignment in plan.assignments()
                    if assignment.node == node
                ):
                    freeing = sum(gpus(p) for p in plan.victims.values() if p.node == node)
                    held.append(max(0, assignments - freeing))
        if held and gpus(pod) and node in self.cluster.nodes.by_name:
            used = sum(gpus(other) for other in self.cluster.pods.values() if other.node == node)
            size = dict(self.cluster.nodes.by_name[node].allocatable)[GPU]
            assert used + sum(held) <= size, f"{pod.name} takes held room on {node}"

    def clock(self):
        self.now += 1e-6  # like a real one, it never reads the same twice
        return self.now

    def journal(self, event, /, **fields):
        if event == "error" and not self.expects_errors:
            raise fields["exc_info"]
        assert event != "swept" or self.loses_events, f"only the sweep started {fields['group']}"
        self.log.append((event, fields))

    def queue(self):
        return {each.tree.root.name: each for each in self.scheduler.view().queue}

    def events_of(self, name):
        return [w for w in self.written if isinstance(w, Event) and w.about.name == name]

    def logged(self, event):
        return [fields for name, fields in self.log if name == event]

    @staticmethod
    def _name(kind, name):
        return ("ns" if kind.namespaced else "", name)
