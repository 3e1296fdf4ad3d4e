"""The checker passes valid plans and names each kind of fault."""

from dataclasses import replace

import numpy as np
import pytest

from solver.amounts import Resource
from solver.check import check, cost
from solver.plan import Cost, Placement
from solver.problem import (
    MAX_AMOUNT,
    Affinity,
    Candidates,
    Group,
    Matches,
    Problem,
    Repulsion,
    Shape,
    Spread,
    Together,
    Topology,
)


def ints(*values):
    return np.array(values, dtype=np.int64)


ANYWHERE = np.ones(4, dtype=bool)
HOST = Topology("host", ints(0, 1, 2, 3), ("a", "b", "c", "d"))
RACK = Topology("rack", ints(0, 0, 1, -1), ("r0", "r1"))
CPU, GPU = Shape(ints(1, 0), ANYWHERE), Shape(ints(1, 1), ANYWHERE)
GANG = Group("g", 1, pending=((0, 4), (1, 4)))
# Unit 0 spans nodes a and b, unit 1 is on c, and unit 2 is as important as the tree.
BASE = Problem(
    nodes=HOST.names,
    resources=(Resource("cpu"), Resource("gpu")),
    capacity=np.full((4, 2), 8),
    free=ints([4, 0], [4, 1], [4, -1], [4, 1]),
    shapes=(CPU, GPU),
    root=GANG,
    priority=10,
    candidates=Candidates(
        node=ints(0, 2, 1, 3),
        requests=ints([1, 1], [1, 1], [1, 1], [1, 1]),
        unit=ints(0, 1, 0, 2),
        priority=ints(-5, 3, -5, 10),
        budget_pod=ints(0, 2, 1, 0),
        budget=ints(0, 0, 0, 1),
        allowed=ints(1, 0),
    ),
)


def put(node, count=1, shape=0, group="g"):
    return Placement(group, shape, node, count)


def pods(shapes=(), candidates=(), fixed=(0, 0, 0, 0)):
    return Matches(shapes, ints(*candidates), ints(*fixed))


def tree(minimum, **changes):
    leaves = Group("x", 2, pending=((0, 2),)), Group("y", 1, pending=((0, 1),))
    return Group("top", minimum, children=leaves, **changes)


def spread(others, counted=ANYWHERE, min_domains=1):
    return Spread(0, RACK, np.array(counted, dtype=bool), others, 1, min_domains, "spread")


def near(shape, others, topologies=(RACK,)):
    return Affinity(shape, topologies, others, "near")


def case(name, placements, fault=None, units=(), **changes):
    return pytest.param(replace(BASE, **changes), placements, units, fault, id=name)


X, Y = put(0, 2, group="x"), put(2, group="y")
NO_ORDER = "no order of arrival"
CASES = [
    case("a pod in free room", [put(0)]),
    case("nothing placed", [], "places no pod", root=replace(GANG, running=1)),
    case("unknown group", [put(0, group="z")], "not a leaf"),
    case("a composite holds no pods", [put(0, group="top")], "not a leaf", root=tree(1)),
    case("more pods than pending", [put(0, 3), put(1, 2)], "places 5 pods of shape 0"),
    case("another group's shape", [put(1, shape=1, group="y")], "has 0 pending", root=tree(1)),
    case("a unit twice", [put(0)], "listed twice", [0, 0]),
    case("no candidates at all", [put(0)], candidates=Candidates()),
    case("ineligible", [put(0)], "may not run on node a", shapes=(Shape(ints(1, 0), ~ANYWHERE),)),
    case("no room", [put(0, shape=1)], "node a needs 1 gpu, but has 0"),
    case("shapes add up", [put(1, 4), put(1, shape=1)], "needs 5 cpu"),
    case("a unit frees all its nodes", [put(0, shape=1), put(1, 2, shape=1)], None, [0]),
    case("a zero request fits in negative room", [put(2)]),
    case("a victim pays the debt first", [put(2, shape=1)], "but has 0", [1]),
    case(
        "requests by node",
        [put(0), put(1)],
        "node b needs 5 cpu",
        shapes=(Shape(ints([1, 0], [5, 0], [1, 0], [1, 0]), ANYWHERE),),
    ),
    case(
        "sums do not wrap",
        [put(0, 2048)],
        f"needs {2**64} cpu",
        shapes=(Shape(ints(MAX_AMOUNT, 0), ANYWHERE),),
        root=Group("g", 1, pending=((0, 2048),)),
    ),
    case("equal priority", [put(0)], "unit 2 has priority 10", [2]),
    case("victims at the limit", [put(0)], None, [0], max_victims=2),
    case("victims are counted in pods", [put(0)], "evicts 2 pods", [0], max_victims=1),
    case("below the minimum", [put(0)], "has 1 members", root=replace(GANG, minimum=2)),
    case("running members count", [put(0)], root=replace(GANG, minimum=2, running=1)),
    case("an optional child is left out", [X], root=tree(1)),
    case("too few children", [X], "top has 1 satisfied children", root=tree(2)),
    case("half an optional child", [put(0, group="x"), Y], "x has 1 members", root=tree(1)),
    case("one rack", [put(0), put(1)], root=replace(GANG, topology=RACK)),
    case("two racks", [X, Y], "top spans 2 values of rack", root=tree(2, topology=RACK)),
    case("no rack", [put(3)], "lacks the label rack", root=replace(GANG, topology=RACK)),
    case(
        "running members pin the rack",
        [put(0)],
        "spans 2",
        root=replace(GANG, topology=RACK, running=1, running_on=(2,)),
    ),
    case("together", [put(0), put(1, shape=1)], rules=(Together((0, 1), RACK, "claim"),)),
    case(
        "apart", [put(2), put(1, shape=1)], "claim spans", rules=(Together((0, 1), RACK, "claim"),)
    ),
]
AVOID = "must avoid"
for name, placements, fault, units, others in [
    ("a pod does not repel itself", [put(0), put(2)], None, [], pods((0,))),
    ("twins repel each other", [put(0, 2)], AVOID, [], pods((0,))),
    ("unlabelled nodes repel nothing", [put(3, 2)], None, [], pods((0,))),
    ("another shape repels", [put(0), put(1, shape=1)], AVOID, [], pods((1,))),
    ("a pod that stays repels", [put(0)], AVOID, [0], pods(fixed=(0, 1, 0, 0))),
    ("a candidate repels", [put(0)], AVOID, [], pods(candidates=(2,))),
    ("eviction cures repulsion", [put(0)], None, [0], pods(candidates=(2,))),
]:
    CASES.append(case(name, placements, fault, units, rules=(Repulsion(0, RACK, others, "far"),)))
for name, placements, fault, units, rule in [
    ("even spread", [put(0, 2), put(2)], None, [], spread(pods((0,)))),
    ("uneven spread", [put(0, 2)], "skew of 2", [], spread(pods((0,)))),
    ("spread needs the label", [put(3)], "lacks the label", [], spread(pods((0,)))),
    ("an uncounted rack is not empty", [put(0, 2)], None, [], spread(pods((0,)), (1, 1, 0, 0))),
    ("too few domains", [put(0, 2), put(2)], "skew of 2", [], spread(pods((0,)), min_domains=3)),
    ("a survivor evens the spread", [put(0, 2)], None, [], spread(pods((0,), (1,)))),
    ("a victim does not", [put(0, 2)], "skew of 2", [1], spread(pods((0,), (1,)))),
    ("old skew elsewhere", [put(2)], None, [], spread(pods((0,), fixed=(9, 0, 0, 0)))),
]:
    CASES.append(case(name, placements, fault, units, rules=(rule,)))
PAIR = [put(0), put(1, shape=1)]
for name, placements, fault, units, rules in [
    ("near a survivor", [put(0)], None, [], [near(0, pods(candidates=(2,)))]),
    ("near a victim", [put(0)], NO_ORDER, [0], [near(0, pods(candidates=(2,)))]),
    ("the leader arrives first", PAIR, None, [], [near(0, pods((1,)))]),
    ("every topology counts", PAIR, NO_ORDER, [], [near(0, pods((1,)), (RACK, HOST))]),
    ("each waits for the other", PAIR, NO_ORDER, [], [near(0, pods((1,))), near(1, pods((0,)))]),
    ("the first of its kind", [put(0), put(1)], None, [], [near(0, pods((0,)))]),
    ("only one is first", [put(0), put(2)], NO_ORDER, [], [near(0, pods((0,)))]),
    ("the first needs the label", [put(3)], "lacks the label", [], [near(0, pods((0,)))]),
    ("not first after a survivor", [put(0)], NO_ORDER, [], [near(0, pods((0,), (1,)))]),
    ("first after its eviction", [put(0)], None, [1], [near(0, pods((0,), (1,)))]),
    ("an unlabelled survivor is unseen", [put(0)], None, [], [near(0, pods((0,), (3,)))]),
    ("a free pod must wait", [put(2), put(1, shape=1)], None, [], [near(1, pods((0, 1)))]),
]:
    CASES.append(case(name, placements, fault, units, rules=tuple(rules)))


@pytest.mark.parametrize(("problem", "placements", "units", "fault"), CASES)
def test_a_plan_has_exactly_its_fault(problem, placements, units, fault):
    faults = check(problem, placements, units)
    assert len(faults) == (fault is not None), faults
    assert fault is None or fault in faults[0]


@pytest.mark.parametrize("nonsense", [-1, 99, 2**80, 0.5, "0", None, True, [0]])
@pytest.mark.parametrize("field", ["group", "shape", "node", "count", "unit"])
def test_nonsense_is_a_fault_and_never_raises(field, nonsense):
    if field == "unit":
        assert check(BASE, [put(0)], [nonsense]) == [f"there is no unit {nonsense!r}"]
        assert cost(BASE, [nonsense]) == Cost()
    else:
        assert len(check(BASE, [replace(put(0), **{field: nonsense})], [])) == 1


@pytest.mark.parametrize(
    ("units", "want"),
    [
        ([], Cost()),
        ([1], Cost(0, ((3, 1),))),
        ([0], Cost(2, ((-5, 2),))),
        ([0, 1], Cost(3, ((3, 1), (-5, 2)))),
    ],
)
def test_cost_sums_violations_by_budget_and_pods_by_priority(units, want):
    assert cost(BASE, units) == want
