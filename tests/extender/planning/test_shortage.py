"""Counting never calls a tree short that the solver can place."""

from random import Random

from extender.objects.group import GroupKey
from extender.objects.names import OWN_API
from extender.objects.needs import Needs, NodeRules
from extender.objects.selectors import Requirement, Selector
from extender.translate.kinds import NODE, OWN_GROUP
from tests.extender.scheduling.world import GPU, World

IN_RACK_A = NodeRules(Selector((Requirement("rack", "In", frozenset({"a"})),)))


class Counted(World):
    placed = short = 0

    def solve(self, solving):
        plan, demand = super().solve(solving), solving.demand
        if solving.question.problem.free is solving.question.problem.capacity:
            return plan  # whether it would fit an empty cluster
        wanted = demand.to_reserve()[:-1] if solving.decision else demand.thresholds
        short = self.scheduler._parked.headroom().shortage(wanted, solving.entry.rights.place)
        assert not (short and plan.placements), f"{solving.root} fits, but is short of {short}"
        self.placed += bool(plan.placements)
        self.short += bool(short)
        return plan


def add_tree(world, rng, name):
    priority, top = rng.choice([0, 5]), GroupKey(OWN_API, "ns", name, composite=True)
    leaves = [f"{name}{index}" for index in range(rng.randint(1, 3))]
    for leaf in leaves:
        count = rng.randint(1, 3)
        world.add_gang(leaf, 0, minimum=rng.randint(1, count))
        world.change(OWN_GROUP, leaf, parent=top)
        for index in range(count):
            rules = rng.choice([NodeRules(), NodeRules(), IN_RACK_A])
            needs = Needs(((GPU, rng.randint(1, 3)), ("pods", 1)), rules)
            world.add_pod(f"{leaf}-{index}", priority=priority, group=leaf, needs=needs)
    world.add_gang(name, 0, minimum=rng.randint(1, len(leaves)))
    world.change(OWN_GROUP, name, key=top, topology=rng.choice(["", "rack"]))


def test_no_tree_that_fits_is_short():
    placed = short = 0
    for seed in range(16):
        rng = Random(seed)
        world = Counted(*(rng.randint(2, 4) for _ in range(4)), reserve_after=rng.choice([0, 999]))
        for name in list(world.nodes):
            world.change(NODE, name, labels={"rack": rng.choice("ab")})
            world.add_pod(f"on-{name}", rng.randint(1, 2), rng.choice([0, 5]), node=name)
        for name in "pqr":
            add_tree(world, rng, name)
            world.restart()
            world.run(1, exits=rng.random() < 0.5)
        placed, short = placed + world.placed, short + world.short

    assert min(placed, short) > 20
