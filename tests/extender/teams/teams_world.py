"""The scheduler's test cluster with Teams. A name's first letter is its namespace."""

import math
from collections import deque
from dataclasses import replace

from extender.objects.group import GroupKey
from extender.objects.pod import Pod
from extender.sandbox.builders import team
from extender.scheduling.writes import Result, SetTeamStatus
from extender.translate.kinds import OWN_GROUP, POD, PROVISIONING, TEAM
from extender.translate.team import read_team, status_json
from tests.extender.scheduling.world import GPU, World, gpus


class TeamsWorld(World):
    """Each bind is judged against the limits as it lands."""

    def __init__(self, *sizes, **policy):
        self.teams, self.evictions = {}, []  # the latter as (evictor, victim, use by namespace)
        super().__init__(*sizes, **policy)
        self.objects[TEAM], self.events[TEAM] = self.teams, deque()
        self.explains = True

    def add_team(self, name, *amounts, **spec):
        raw = team(name, *amounts, **spec)
        old = self.teams.get(name)
        record = replace(read_team(raw), created=old.created if old else len(self.teams))
        self.store(TEAM, name, replace(record, status=old.status) if old else record)

    def store(self, kind, name, value):
        if value is not None and kind is POD:
            group = value.group and value.group._replace(namespace=name[0])
            value = replace(value, namespace=name[0], group=group)
            if value.node and not value.started and self.cluster.run_times.terms:
                value = replace(value, started=self.now)
        elif value is not None and kind is OWN_GROUP:
            key = GroupKey(value.key.api, name[0], name)
            value = replace(value, key=key, ref=value.ref._replace(namespace=name[0]))
        super().store(kind, name, value)

    def fill(self, prefix, count, size=1, priority=0, **fields):
        """Lone pods that start as kube-scheduler finds room."""
        for index in range(count):
            self.add_pod(f"{prefix}{index}", size, priority, **fields)
        self.run()

    def use(self, *namespaces):
        return sum(gpus(self.pods[name]) for name in self.bound() if name[0] in namespaces)

    def allows(self, namespace, more):
        limited = any(each.spec.limit or each.spec.parent for each in self.teams.values())
        if any("@" in name for each in self.teams.values() for name, _ in each.spec.limit):
            return False  # plain counting cannot tell
        own = self.teams.get(namespace)
        if own is None or own.spec.parent:
            return not limited
        return self.use(namespace) + more <= dict(own.spec.limit).get(GPU, math.inf)

    def why(self, name):
        return str(self.queue()[name].report)

    def status(self, name):
        return self.teams[name].status

    def _apply(self, write):
        if not isinstance(write, SetTeamStatus):
            return super()._apply(write)
        self.written.append(write)
        if (name := write.team.name) in self.teams:
            stored = read_team(team(name) | {"status": status_json(write.status)})
            self.change(TEAM, name, status=stored.status)
        return Result()

    def _judge_eviction(self, pod: Pod):
        if "was borrowed" not in pod.disruption and "maxRuntime" not in pod.disruption:
            super()._judge_eviction(pod)
        evictor = pod.disruption.partition("evicted for ")[2][0]
        self.evictions.append((evictor, pod, {name: self.use(name) for name in "abcd"}))

    def _judge_bind(self, pod, *more):
        super()._judge_bind(pod, *more)
        taken = sum(gpus(p) for p in self.pods.values() if p.node and p.namespace == pod.namespace)
        own = self.teams.get(pod.namespace)
        if own and not pod.node and GPU in (limit := dict(own.spec.limit)):
            assert taken + gpus(pod) <= limit[GPU], f"{pod.name} passes its limit"

    def _judge_holds(self, pod, node):
        """A guarantee takes a borrower's hold at any priority."""

    @staticmethod
    def _name(kind, name):
        namespace = "a" if kind is PROVISIONING else name[0]
        return (namespace if kind.namespaced else "", name)
