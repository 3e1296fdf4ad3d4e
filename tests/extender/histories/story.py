"""A seeded history of a whole cluster, as a list of acts from which any may be left out."""

import random

from extender.objects.names import NODE_TYPE_LABEL, SUSPENDED_LABEL
from extender.translate.kinds import NODE, OWN_GROUP, POD
from tests.extender.histories import checks
from tests.extender.histories.jobs_world import JobsWorld
from tests.extender.scheduling import ending
from tests.extender.scheduling.world import GPU

TYPED = {"nodeTypes": {"even": {"guaranteed": {GPU: 4}}, "odd": {"limit": {GPU: 4}}}}
TERMS = [{}, {}, TYPED, {"reclaimAfter": "1m"}, {"maxRuntime": "1h"}]
WISHES = [("user", "ann"), ("user", "bob"), ("hold", "true"), ("evictable", "false")]


def story(seed):
    """Each act is a method's name with its arguments. An index counts round what exists."""
    rng = random.Random(seed)
    pick, some = rng.choice, rng.randrange
    acts = [("begin", [pick([2, 4, 4, 8]) for _ in range(some(2, 6))], pick([1, 120, 10**6]))]
    if rng.random() < 0.3:
        acts.append(("types",))
    if rng.random() < 0.6:
        acts += [
            ("team", name, some(9), pick([None, None, 8]), pick(TERMS))
            for name in "abc"[: some(1, 4)]
        ]
    faulty, losing = rng.random() < 0.3, rng.random() < 0.2
    for number in range(some(8, 30)):
        name, size, priority = f"{pick('abcd')}{number}", pick([1, 1, 2, 4]), pick([0, 0, 5, 10])
        count = some(1, 5)
        acts += rng.choices(
            *zip(
                (("pod", name, size, priority), 5),
                (("gang", name, count, size, priority, pick([True, False])), 3),
                (("job", name, count, size, priority, pick([None, None, 1]), pick([1, 1, 0])), 6),
                (("nominee", name, size, some(9)), 1),
                (("end", some(99)), 4),
                (("suspend", some(99)), 1),
                (("annotate", some(99), *pick(WISHES)), 2),
                (("kill", some(9)), 1),
                (("service", name, count, pick([1, 1, 2]), pick([None, None, 1])), 2),
                (("drain", some(9), pick([0, 100])), 0.5),
                (("hand_over",), 1),
                strict=True,
            )
        )
        if rng.random() < 0.5:
            acts.append(("jitter", some(10**6), some(1, 80), faulty, losing))
        elif rng.random() < 0.7:
            acts.append(("wait", pick([0, 2, 2, 200])))
    return acts


def play(acts, watch=lambda world: None):
    """Raises if a promise is broken. `watch` sees the world after each act."""
    actor = Actor()
    for name, *arguments in acts:
        getattr(actor, name)(*arguments)
        watch(actor.world)
    actor.finish()
    return actor.world


def failure_of(acts):
    try:
        play(acts)
    except Exception as error:
        return error
    finally:
        JobsWorld.made.clear()
    return None


def shrunk(acts):
    """Without every act that the failure does not need."""
    for index in reversed(range(1, len(acts))):
        if failure_of(fewer := acts[:index] + acts[index + 1 :]):
            acts = fewer
    return acts


def _at(names, index):
    return sorted(names)[index % len(names)] if names else None


class Actor:
    def begin(self, sizes, reserve_after):
        self.world = JobsWorld(*sizes, reserve_after=reserve_after, sweep_interval=330)
        JobsWorld.made.remove(self.world)  # it is judged here
        self.world.promised = {}  # each Team's guarantee, or -1 if its node types have terms too
        self.world.owed = 0  # jobs whose guarantee has been put to the test
        self.faults = False  # after which a job may have to wait for the sweep, or back off

    def types(self):
        for index, name in enumerate(list(self.world.nodes)):
            self.world.change(NODE, name, labels={NODE_TYPE_LABEL: ("even", "odd")[index % 2]})

    def annotate(self, index, key, value):
        if name := _at(self.world.jobs, index):
            self.world.jobs[name]["metadata"]["annotations"][f"gangsat.io/{key}"] = value
            self.world.save(name)

    def team(self, name, guaranteed, limit, terms):
        self.world.add_team(name, guaranteed, limit, **terms)
        self.world.promised[name] = -1 if terms == TYPED else guaranteed
        self.world.run()

    def pod(self, name, size, priority):
        self.world.add_pod(name, size, priority)

    def gang(self, name, count, size, priority, whole):
        self.world.add_gang(name, count, size, priority, whole=whole)
        whole_second = float(int(self.world.now))  # as the API has it
        self.world.change(OWN_GROUP, name, created=whole_second)

    def job(self, name, count, size, priority, minimum, gang):
        self.world.add_job(name, count, size, priority, minimum, gang)

    def nominee(self, name, size, index):
        """Another scheduler's pod, which is nominated and never bound."""
        world = self.world
        world.add_pod(name, size, 10, scheduler="other", nominated=_at(world.nodes, index))
        world.awake.discard(name)
        world.others.add(name)

    def end(self, index):
        world = self.world
        bare = [name for name, pod in world.pods.items() if not pod.made_by]
        if (name := _at([*world.jobs, *bare], index)) in world.jobs:
            world.delete_job(name)
        elif name:
            world.remove(name)

    def suspend(self, index):
        if name := _at(self.world.jobs, index):
            self.world.suspend(name, not self.world.jobs[name]["spec"].get("suspend"))

    def kill(self, index):
        """Or revive. One node always lives, as a cluster that is all silent is left alone."""
        world, name = self.world, _at(self.world.nodes, index)
        if world.nodes[name].maintenance:
            return
        if world.nodes[name].silent_since:
            world.revive(name)
        elif not any(node.silent_since for node in world.nodes.values()):
            world.kill(name)

    def service(self, name, count, size, budget):
        self.world.add_service(name, size, *[""] * count, budget=budget)

    def drain(self, index, after):
        name = _at(self.world.nodes, index)
        if not self.world.nodes[name].silent_since:
            self.world.change(NODE, name, maintenance=self.world.now + after)

    def hand_over(self):
        self.world.restart()

    def wait(self, seconds):
        self.world.catch_up()
        if seconds and not self.faults:
            self.world.owed += checks.guarantees_are_kept(self.world)
        self.world.run(seconds)
        checks.totals_add_up(self.world)
        checks.pages_agree_with_kubectl(self.world)

    def jitter(self, seed, count, faulty, losing):
        """Let things happen in any order."""
        world, rng = self.world, random.Random(seed)
        self.faults |= faulty or losing
        for _ in range(count):
            fault = rng.choice(["", "", "", "lost", "down"]) if faulty else ""
            lost = losing and rng.random() < 0.1
            moves = [(self._deliver, kind, lost) for kind, each in world.events.items() if each]
            moves += [(world.finish_solve, effort) for effort in world.solving]
            moves += [(world.land, index, fault) for index in range(len(world.writes))]
            moves += [(world.reply, index) for index in range(len(world.replies))]
            moves += [(world.schedule, name) for name in sorted(world.awake)]
            moves += [(world.remove, name) for name in world.exits()[:1]]
            move, *arguments = rng.choice([*moves, (world.reconcile,), (self._tick,)])
            move(*arguments)
        world.step()
        checks.totals_add_up(world)
        checks.pages_agree_with_kubectl(world)

    def finish(self):
        world = self.world
        world.catch_up()
        if not self.faults:
            world.owed += checks.guarantees_are_kept(world)
        world.run(10)
        for name in world.others & world.pods.keys():
            world.remove(name)
        ending.judge(world)
        for name, job in world.jobs.items():
            assert SUSPENDED_LABEL not in job["metadata"]["labels"], f"{name} stays suspended"
            stuck = [p for p in world.pods_of(name) if p.node and world.nodes[p.node].taints]
            assert not stuck, f"{name} stays on a dead node, or a drained one"

    def _deliver(self, kind, lost):
        self.world.deliver(kind, lost=lost and kind is POD)

    def _tick(self):
        self.world.now += 0.05
        self.world.step()
