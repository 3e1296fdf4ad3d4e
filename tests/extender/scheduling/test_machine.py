"""The scheduler under late events, reordered and lost writes, and kills at any instant."""

import math
import os
from dataclasses import replace

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from extender.cluster.holds import HoldKind
from extender.cluster.running import State
from extender.translate.kinds import NODE, OWN_GROUP, POD
from tests.extender.scheduling import ending
from tests.extender.scheduling.world import GPU, World, gpus

index = st.integers(0, 30)
runtimes = st.sampled_from([math.inf, 3, 900])
priorities = st.sampled_from([0, 5, 10])


def pick(items, at):
    items = sorted(items)
    return items[at % len(items)]


class LifeCycle(RuleBasedStateMachine):
    @initialize(
        reserve_after=st.sampled_from([10**6, 1]),
        rate=st.sampled_from([1000, 6]),
        sample=st.sampled_from([None, 1, 2]),
        runtime=runtimes,
    )
    def begin(self, reserve_after, rate, sample, runtime):
        policy = {"reserve_after": reserve_after, "evictions_per_minute": rate, "max_backoff": 8}
        policy |= {"sweep_interval": 690, "explains": False}
        World.made.clear()  # it judges its own
        self.world = world = World(2, 2, 4, *[2, 2, 2] * bool(sample), **policy)
        world.sample = sample
        self.names = (f"x{number}" for number in range(10**6))
        self.harmed = set()  # groups that lost a member to someone other than gangsat
        world.add_gang("old", 3, whole=True, controller="Job", max_runtime=runtime)
        world.add_pod("busy", 2, max_runtime=runtime)
        world.run()

    @rule(count=st.integers(1, 4), size=st.integers(1, 2), priority=priorities, data=st.data())
    def submit_gang(self, count, size, priority, data):
        minimum = data.draw(st.integers(1, count))
        whole = data.draw(st.booleans())
        fields = {"controller": "Job", "max_runtime": data.draw(runtimes)}
        self.world.add_gang(next(self.names), count, size, priority, minimum, whole, **fields)

    @rule(size=st.integers(1, 2), priority=priorities, runtime=runtimes)
    def submit_pod(self, size, priority, runtime):
        self.world.add_pod(next(self.names), size, priority, max_runtime=runtime)

    @rule(at=index, minimum=st.integers(1, 4))
    def change_minimum(self, at, minimum):
        name = pick(self.world.groups, at)
        if minimum > self.world.groups[name].minimum:
            self.harmed.add(name)
        self.world.change(OWN_GROUP, name, minimum=minimum)

    @rule(at=index)
    def preempt_for_a_lone_pod(self, at):
        world = self.world
        pods = world.pods.values()
        if names := [pod.name for pod in pods if not (pod.node or pod.group)]:
            world.preempt(pick(names, at), self.evict_as_told, **dict.fromkeys(world.nodes, ()))

    def evict_as_told(self, victims):
        world = self.world
        for pod in list(world.pods.values()):
            if pod.uid in victims.get(pod.node, ()) and not pod.terminating:
                world.evicted.append(pod.name)
                world.store(POD, pod.name, replace(pod, deadline=world.now + 30))

    @precondition(lambda self: self.world.pods)
    @rule(at=index)
    def delete_pod(self, at):
        pod = self.world.pods[pick(self.world.pods, at)]
        if pod.group and not pod.terminating:
            self.harmed.add(pod.group.name)
        self.world.remove(pod.name)

    @precondition(lambda self: len(self.world.nodes) > 1)
    @rule(at=index)
    def replace_node(self, at):
        world, name = self.world, pick(self.world.nodes, at)
        for pod in [pod for pod in world.pods.values() if pod.node == name]:
            self.harmed.add(pod.group and pod.group.name)
            world.remove(pod.name)
        world.store(NODE, name, None)
        world.add_node(next(self.names), 2)

    @rule(rng=st.randoms(use_true_random=True), count=st.integers(1, 60), faulty=st.booleans())
    def let_things_happen(self, rng, count, faulty):
        world = self.world
        for _ in range(count):
            fault = rng.choice(["", "", "", "lost", "down"]) if faulty else ""
            moves = [(world.deliver, kind) for kind, events in world.events.items() if events]
            moves += [(world.finish_solve, effort) for effort in world.solving]
            moves += [(world.land, i, fault) for i in range(len(world.writes))]
            moves += [(world.reply, i) for i in range(len(world.replies))]
            moves += [(world.schedule, name) for name in sorted(world.awake)]
            moves += [(world.remove, p.name) for p in world.pods.values() if p.terminating][:1]
            move, *arguments = rng.choice([*moves, (self.pass_time, 0.05)])
            move(*arguments)

    @rule(seconds=st.sampled_from([0.1, 1, 4]))
    def pass_time(self, seconds):
        self.world.now += seconds
        self.world.step()

    @rule(seconds=st.sampled_from([0, 2]), exits=st.booleans())
    def catch_breath(self, seconds, exits):
        self.world.run(seconds, exits=exits)

    @rule()
    def kill(self):
        self.world.restart()

    @rule(
        count=st.integers(1, 6),
        gangs=st.integers(1, 2),
        binds=st.integers(0, 6),
        rng=st.randoms(use_true_random=True),
    )
    def kill_between_binds(self, count, gangs, binds, rng):
        """Of gangs whose members are all awake, and so get their record with their Binding."""
        world = self.world
        for _ in range(gangs):
            world.add_gang(next(self.names), count, controller="Job")
        world.catch_up()
        for _ in range(8):
            if world.solving:
                world.finish_solve(next(iter(world.solving)))
        for name in rng.sample(sorted(world.awake), len(world.awake)):
            world.schedule(name)
        for _ in range(binds):
            if world.writes:
                world.land(rng.randrange(len(world.writes)))
            if world.replies and rng.random() < 0.5:
                world.reply()
        world.restart()

    @invariant()
    def members_are_where_their_hold_is(self):
        plans = self.world.scheduler._plans
        for member in plans.members.values():
            assert member.plan.hold.pods.get(member.pod.uid, (0, member.node))[1] == member.node

    @invariant()
    def holds_belong_to_plans(self):
        scheduler = self.world.scheduler
        plans, kept = scheduler._plans.by_entry, scheduler._kept.by_entry
        owned = {plan.hold for each in plans.values() for plan in each} | set(kept.values())
        assert self.world.cluster.holds.all == owned
        assert {*plans, *kept} <= set(scheduler._queue.entries.values())

    @invariant()
    def every_hold_expires(self):
        assert all(hold.expires < math.inf for hold in self.world.cluster.holds)

    @invariant()
    def the_barrier_counts_right(self):
        for plans in self.world.scheduler._plans.by_entry.values():
            for plan in plans:
                assert plan.absent == sum(not plan.members[uid].waiting for uid in plan.hold.pods)

    def teardown(self):
        if (world := getattr(self, "world", None)) is None:
            return
        self.judge_at_rest()
        for name in sorted(world.bound())[:2]:  # room that comes free on a quiet cluster is used
            if pod := world.pods.get(name):
                self.harmed.add(pod.group and pod.group.name)
                world.remove(name)
                self.judge_at_rest()
        ending.judge(world)

    def judge_at_rest(self):
        world = self.world
        world.run(700)
        assert not world.at_barrier
        assert not world.scheduler._plans.members
        assert not world.scheduler._evictor.evictions
        running = world.cluster.running
        assert all(running.state(uid) is State.LIVE for uid in running.rows), "an override leaked"
        assert all(hold.kind is HoldKind.RESERVATION for hold in world.cluster.holds)
        assert not [pod.name for pod in world.pods.values() if pod.disruption]
        assert not [pod.name for pod in world.pods.values() if pod.nominated and not pod.node]
        for name, group in world.groups.items():
            self.judge_gang(name, group)

    def judge_gang(self, name, group):
        world = self.world
        members = world.members(name)
        bound = [pod for pod in members if pod.node]
        waiting = [pod for pod in members if not pod.node]
        lost_one = name in self.harmed or any(pod.startswith(f"{name}-") for pod in world.evicted)
        assert lost_one or not 0 < len(bound) < group.minimum, f"{name} runs in part"
        assert all(pod.waiting for pod in waiting), f"{name} waits without a reason"
        for hold in world.cluster.holds:
            if hold.root.name == name:
                short = any(world.free(node) < held[GPU] for node, held in hold.amounts.items())
                assert short or len(world.cluster.holds.all) > 1, f"{name} sits on free room"
        if waiting and len(members) >= group.minimum and not world.cluster.holds.all:
            size, priority = gpus(waiting[0]), waiting[0].priority
            places = 0
            for node in world.nodes.values():
                there = [p for p in world.pods.values() if p.node == node.name]
                staying = sum(gpus(pod) for pod in there if pod.priority >= priority)
                places += (dict(node.allocatable)[GPU] - staying) // size
            assert places < max(1, group.minimum - len(bound)), f"{name} could start, yet waits"
        if name == "old" and lost_one and name not in self.harmed:
            assert not bound, "a unit was evicted in part"


TestLifeCycle = LifeCycle.TestCase
TestLifeCycle.settings = settings(
    max_examples=int(os.environ.get("GANGSAT_SEEDS", "100")),
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
