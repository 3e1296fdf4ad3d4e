"""What a plan says: its message, its remedies and the reasons for its victims."""

from dataclasses import replace

import pytest

from solver.amounts import Quantity, Resource
from solver.causes import sentences
from solver.explain.words import summary
from solver.plan import Cost, Outcome
from solver.problem import Repulsion
from solver.search import solve
from tests.solver.builders import (
    HIGH,
    NO_HURRY,
    Running,
    gang,
    hosts,
    matches,
    parent,
    plan_for,
    problem,
    shape,
    topology,
)

RACKS = topology("example.com/rack", [0, 0, 1, 1])


@pytest.fixture(autouse=True)
def _no_hurry_to_explain(monkeypatch):
    monkeypatch.setattr("solver.search._EXPLAIN_SECONDS", NO_HURRY)


@pytest.mark.parametrize(
    ("stuck", "message", "remedies"),
    [
        pytest.param(
            problem([(0, 1)], gang(2), shapes=[(0, 1)]),
            "Needs room for 2 pods of 1 CPU, and there is room for 1. "
            "The nodes that it may use are short of 1 CPU.",
            ["lower minCount of workers from 2 to 1", "add 1 node like n0"],
            id="the cluster is too small",
        ),
        pytest.param(
            problem(
                [8, 8, 8, 16],
                parent(gang(1, name="driver", shape=1), gang(4, topology=RACKS)),
                shapes=[8, 0],
                running=[Running(2, 8)],
            ),
            "Needs room for 4 pods of 8 GPUs in one rack for workers, and there is room for "
            "3. The best rack, r1, is short of 8 GPUs. That counts the room of every pod that"
            " it may evict.",
            [
                "lower minCount of workers from 4 to 3",
                "lower minGroupCount of train from 2 to 1",
                "drop the topology key example.com/rack from workers",
                "add 1 node like n3, with example.com/rack=r1",
            ],
            id="no rack is large enough",
        ),
        pytest.param(
            problem([4, 4], gang(1), shapes=[3], running=[Running(n, 2 + n, HIGH) for n in (0, 1)]),
            "Needs room for 1 pod of 3 GPUs, and there is room for 0. That leaves 3 GPUs "
            "free, but too little on any one node. The closest node, n0, is short of 1 GPU.",
            ["add 1 node like n0"],
            id="the room is in pieces",
        ),
        pytest.param(
            problem([3, 0, 3, 0], parent(*[gang(2, name=n, topology=RACKS) for n in "abc"])),
            "Needs room for 6 pods of 1 GPU, and there is room for 5. Only 2 of 3 groups fit "
            "at once, each in one rack.",
            [
                "lower minGroupCount of train from 3 to 2",
                "lower minCount of a from 2 to 1",
                "lower minCount of b from 2 to 1",
                "lower minCount of c from 2 to 1",
                "drop the topology key example.com/rack from a, b and c",
                "add 1 node like n0, with example.com/rack=r0",
            ],
            id="the groups do not divide the racks",
        ),
        pytest.param(
            problem([8, 8], gang(1), shapes=[shape(1, 2, only=[])]),
            "No node out of 2 matches the selectors and tolerations of a pod of workers.",
            [],
            id="no node is eligible",
        ),
        pytest.param(
            problem([8], gang(1, topology=replace(hosts(1), domain=hosts(1).domain - 1))),
            "Needs nodes with the label kubernetes.io/hostname, and no node that it may use "
            "has it.",
            ["drop the topology key kubernetes.io/hostname from workers"],
            id="no node has the label",
        ),
        pytest.param(
            problem([8, 8], gang(4), rules=(Repulsion(0, hosts(2), matches(2, 0), "port 80"),)),
            "Needs room for 4 pods of 1 GPU, and there is room for 2. No more pods can "
            "satisfy port 80.",
            ["lower minCount of workers from 4 to 2", "add 2 nodes like n0"],
            id="a rule blocks",
        ),
        pytest.param(
            problem([3], gang(3), running=[Running(0)] * 3, max_victims=2),
            "It would have to evict more pods than the 2 that --max-victims allows, namely 3.",
            ["raise --max-victims from 2 to 3"],
            id="too many victims",
        ),
        pytest.param(
            problem([8] * 4, gang(1, minimum=3, running=2, running_on=(0, 2), topology=RACKS)),
            "The pods of workers must share one value of example.com/rack, but run in r0 and r1.",
            ["drop the topology key example.com/rack from workers"],
            id="running members span two racks",
        ),
        pytest.param(
            problem([8], gang(2, minimum=3)),
            "workers has 2 of the 3 pods that it needs.",
            ["lower minCount of workers from 3 to 2"],
            id="a member is missing",
        ),
    ],
)
def test_an_unschedulable_tree_says_what_blocks_it(stuck, message, remedies):
    plan = solve(stuck, NO_HURRY)
    assert (plan.outcome, plan.message) == (Outcome.UNSCHEDULABLE, message)
    assert list(map(str, plan.remedies)) == remedies


def test_explaining_can_be_skipped():
    plan = solve(problem([1], gang(2)), NO_HURRY, explain=False)
    assert (plan.message, plan.remedies) == ("Needs room for 2 pods, and there is not enough.", ())


def test_a_proof_stands_when_there_is_no_time_to_explain_it():
    plan = solve(problem([1], gang(2)), 0)
    assert (plan.outcome, plan.remedies) == (Outcome.UNSCHEDULABLE, ())
    assert plan.message.endswith(
        "there is room for 1. The nodes that it may use are short of 1 GPU."
    )


def test_each_victim_has_its_reason():
    running = [Running(0, (1, 2), unit="a"), Running(1, unit="a"), Running(2, (0, 4), budget=0)]
    plan = plan_for([(1, 4)] * 3, gang(3), shapes=[(1, 1)], running=running, budgets=[0])
    assert plan.message.endswith("after 3 evictions. 1 eviction goes beyond a disruption budget.")
    assert ["; ".join(map(str, victim.grounds)) for victim in plan.victims] == [
        "frees 1 GPU on n0 and 1 GPU on n1; priority 0 is below 100;"
        " its 2 pods can only go together",
        "frees 4 CPUs on n2; priority 0 is below 100; its disruption budget is exceeded",
    ]


def test_an_unproven_plan_states_its_bound_at_the_first_open_level():
    cost, bound = Cost(0, ((9, 1), (5, 7))), Cost(0, ((9, 1), (5, 4)))
    assert sentences(summary(2, 2, cost, bound, 8)) == (
        "2 of 2 pods fit after 8 evictions. A better plan is not ruled out:"
        " the lower bound is 4 of its 7 victims at priority 5."
    )


@pytest.mark.parametrize(
    ("resource", "value", "text"),
    [
        (Resource("cpu", "milli"), 1500, "1.5 CPUs"),
        (Resource("memory", "bytes"), 3 * 2**30, "3Gi of memory"),
        (Resource("memory", "bytes"), 2**20 + 1, "1.1Mi of memory"),
        (Resource("memory", "bytes"), 12, "12 of memory"),
        (Resource("pods"), 2, "2 pod slots"),
    ],
)
def test_amounts_read_as_in_kubectl(resource, value, text):
    assert str(Quantity(resource, value)) == text
