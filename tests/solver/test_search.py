"""Plans for small problems whose best answer is known, level by level of the objective."""

import subprocess
import sys
from dataclasses import replace

import pytest

from solver.plan import Cost, Outcome
from solver.problem import MAX_AMOUNT, Group
from solver.search import InvalidPlanError, solve, solve_greedy
from tests.solver.builders import (
    HIGH,
    LOW,
    MIDDLE,
    NO_HURRY,
    Running,
    evicted,
    gang,
    nodes_of,
    parent,
    plan_for,
    pods_by_group,
    problem,
    shape,
    topology,
)

RACKS = topology("rack", [0, 0, 1, 1])


def test_extra_pods_of_one_group_never_stand_in_for_another():
    plan = plan_for([5], parent(gang(6, name="a", minimum=2), gang(2, name="b")))
    assert pods_by_group(plan) == {"a": 3, "b": 2}
    assert (plan.outcome, plan.message) == (Outcome.PLACED, "5 of 8 pods fit")


@pytest.mark.parametrize("cpus", [(4, 3), (3, 4)])
@pytest.mark.parametrize("order", [1, -1])
def test_the_leader_shares_the_smaller_node_in_any_order(cpus, order):
    groups = (gang(1, name="leader"), gang(3, shape=1))[::order]
    plan = plan_for([(0, n) for n in cpus], parent(*groups), shapes=[(0, 1), (0, 2)])
    small, large = cpus.index(3), cpus.index(4)
    assert nodes_of(plan, "leader") == [small]
    assert nodes_of(plan, "workers") == sorted([small, large, large])


def test_a_packing_that_the_greedy_misses_is_found():
    tree = parent(gang(2, name="large"), gang(4, name="small", shape=1))
    tight = problem([7, 7], tree, shapes=[3, 2])
    assert solve_greedy(tight).outcome is Outcome.TIMED_OUT
    assert nodes_of(solve(tight, NO_HURRY), "large") == [0, 1]


def test_one_victim_is_enough_on_a_node_full_of_one_group():
    running = [Running(0, (0, 1), gang=0)] * 11
    plan = plan_for([(0, 11)], gang(1), shapes=[(0, 1)], running=running, surplus=[10])
    assert (plan.outcome, plan.proven) == (Outcome.PREEMPTING, True)
    assert plan.cost == plan.bound == Cost(0, ((LOW, 1),))


@pytest.mark.parametrize("priority", [HIGH, HIGH + 1])
def test_nothing_is_evicted_for_a_gang_that_still_cannot_start(priority):
    plan = plan_for([1, 1], gang(2), running=[Running(0), Running(1, priority=priority)])
    assert (plan.outcome, plan.victims, plan.placements) == (Outcome.UNSCHEDULABLE, (), ())


@pytest.mark.parametrize(("unit", "victims"), [("all", 3), (None, 1)])
def test_a_unit_goes_whole(unit, victims):
    plan = plan_for([5], gang(3), running=[Running(0, unit=unit)] * 3)
    assert plan.cost == Cost(0, ((LOW, victims),))


def test_a_budget_is_kept_while_other_victims_will_do():
    running = [Running(0, budget=0), Running(1, budget=0), Running(2), Running(3)]
    plan = plan_for([1] * 4, gang(3), running=running, budgets=[1])
    assert evicted(plan) in ([0, 2, 3], [1, 2, 3])
    assert plan.cost == Cost(0, ((LOW, 3),))


def test_a_budget_outweighs_priority():
    running = [Running(0, budget=0), Running(1, priority=MIDDLE)]
    assert evicted(plan_for([1, 1], gang(1), running=running, budgets=[0])) == [1]


def test_any_number_of_low_pods_go_to_spare_a_higher_one():
    running = [Running(0, 8, MIDDLE), Running(1, 8, unit="group")]
    running += [Running(2, 0, unit="group")] * 255
    assert plan_for([8, 8, 8], gang(2), shapes=[8], running=running).cost == Cost(0, ((LOW, 256),))


def test_the_cap_on_victims_can_force_a_higher_priority():
    running = [Running(0, 2, MIDDLE), Running(1), Running(1)]
    full = problem([2, 2], gang(1), shapes=[2], running=running)
    assert evicted(solve(full, NO_HURRY)) == [1, 2]
    capped = solve(replace(full, max_victims=1), NO_HURRY)
    assert (evicted(capped), capped.proven) == ([0], True)


def test_the_last_byte_of_the_largest_amount_counts():
    running = [Running(0, MAX_AMOUNT // 2), Running(0, MAX_AMOUNT // 2 - 1), Running(0, 1)]
    plan = plan_for([MAX_AMOUNT], gang(1), shapes=[MAX_AMOUNT // 2], running=running)
    assert evicted(plan) == [0]


def test_running_members_count_and_pin_the_domain():
    tree = gang(1, minimum=2, running=1, running_on=(2,), topology=RACKS)
    plan = plan_for([1] * 4, tree, running=[Running(2, priority=HIGH), Running(3)])
    assert (nodes_of(plan), evicted(plan)) == ([3], [1])


def test_a_satisfied_tree_preempts_for_one_more_member_only():
    tree = gang(2, minimum=1, running=1)
    assert len(plan_for([2], tree, running=[Running(0), Running(0)]).victims) == 1


def test_the_cheaper_of_two_optional_children_starts():
    tree = parent(gang(2, name="two"), gang(1, name="one"), minimum=1)
    assert pods_by_group(plan_for([2], tree, running=[Running(0), Running(0)])) == {"one": 1}


def test_of_equal_victims_the_one_that_lets_in_more_members_goes():
    plan = plan_for([1, 3], gang(3, minimum=1), running=[Running(0), Running(1, 3)])
    assert (evicted(plan), nodes_of(plan)) == ([1], [1, 1, 1])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param(Running(0, 2, gang=1), Running(1, 1, gang=0), id="a gang keeps its minimum"),
        pytest.param(Running(0, 1), Running(1, 2, started=9), id="fewer GPUs go"),
        pytest.param(Running(0, started=9), Running(1, started=1), id="the younger goes"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_preferences_choose_between_equal_victims(first, second, order):
    running = [first, second][::order]
    plan = plan_for([first.size, second.size], gang(1), running=running, surplus=[0, 1])
    assert evicted(plan) == [running.index(first)]


def test_whole_nodes_stay_free():
    assert nodes_of(plan_for([8] * 3, gang(2), running=[Running(1, 5)])) == [1, 1]


def test_whole_racks_stay_free():
    plan = plan_for([2] * 4, gang(3, topology=RACKS), running=[Running(3)])
    assert nodes_of(plan) == [2, 2, 3]


def test_a_preferred_node_beats_packing_but_costs_no_victim():
    liked = shape(1, 2, preference=[0, 5])
    assert nodes_of(plan_for([2, 2], gang(1), shapes=[liked], running=[Running(0)])) == [1]
    assert nodes_of(plan_for([2, 2], gang(1), shapes=[liked], running=[Running(1, 2)])) == [0]


@pytest.mark.parametrize(
    ("sizes", "nodes"),
    [
        pytest.param([1, 0, 1, 0, 1, 1], [4, 5], id="one rack"),
        pytest.param([0, 1, 0, 0, 0, 1, 1, 0], [5, 6], id="else one block"),
        pytest.param([1, 0, 0, 0, 1, 0], [0, 4], id="else anywhere"),
    ],
)
def test_the_tightest_preferred_topology_that_fits_is_used(sizes, nodes):
    levels = [topology(str(size), [n // size for n in range(len(sizes))]) for size in (2, 4)]
    assert nodes_of(plan_for(sizes, gang(2, preferred=tuple(levels)))) == nodes


@pytest.mark.parametrize(("priority", "nodes"), [(LOW, [2, 3]), (MIDDLE, [0, 2])])
def test_a_preferred_topology_may_change_the_victims_but_not_the_cost(priority, nodes):
    running = [Running(0, started=9), Running(1, priority=HIGH), Running(3, priority=priority)]
    assert nodes_of(plan_for([1] * 4, gang(2, preferred=(RACKS,)), running=running)) == nodes


def test_many_equal_leaves_each_get_their_own_pods():
    tree = parent(*[gang(3, name=f"g{index}", minimum=2) for index in range(50)])
    placed = pods_by_group(plan_for([7] * 15, tree))
    assert (len(placed), min(placed.values()), placed.total()) == (50, 2, 105)


@pytest.mark.parametrize(
    ("nodes", "tree"),
    [
        pytest.param([], gang(1), id="no nodes"),
        pytest.param([], gang(1, topology=replace(RACKS, domain=RACKS.domain[:0])), id="no racks"),
        pytest.param([1], Group("workers", 1), id="no pods"),
        pytest.param([1], Group("workers", 1, running=1), id="no pending pods"),
    ],
)
def test_an_empty_problem_is_unschedulable(nodes, tree):
    assert plan_for(nodes, tree).outcome is Outcome.UNSCHEDULABLE


def test_a_plan_that_the_checker_refuses_is_never_returned(monkeypatch):
    monkeypatch.setattr("solver.search.check", lambda *_: ["node n0 is too small"])
    with pytest.raises(InvalidPlanError, match="n0 is too small"):
        plan_for([1], gang(1))


def test_a_tree_that_simply_fits_does_not_load_or_tools():
    script = (
        "import sys; from tests.solver.builders import *;"
        "print(plan_for([2], gang(2)).message, 'ortools' in sys.modules)"
    )
    root = __file__.rsplit("tests", 1)[0]
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=root)
    assert result.stdout == b"2 of 2 pods fit False\n"
