"""The rules between pods, each where it decides the plan."""

import numpy as np
import pytest

from solver.plan import Outcome
from solver.problem import Affinity, Repulsion, Spread, Together
from tests.solver.builders import (
    HIGH,
    Running,
    evicted,
    gang,
    hosts,
    matches,
    nodes_of,
    parent,
    plan_for,
    topology,
)

ZONES = topology("zone", [0, 0, 1, 1])
LEADER_AND_WORKERS = parent(gang(1, name="leader", shape=1), gang(2))


def spread(others, min_domains=1):
    return Spread(0, ZONES, np.ones(4, dtype=np.bool_), others, 1, min_domains, "zone spread")


def test_members_that_repel_each_other_take_a_node_each():
    rule = Repulsion(0, hosts(3), matches(3, 0), "host port 80")
    assert nodes_of(plan_for([8] * 3, gang(3), rules=(rule,))) == [0, 1, 2]


def test_evicting_a_pod_cures_a_repulsion():
    rule = Repulsion(0, ZONES, matches(4, running=[0], fixed=[2]), "anti-affinity to db")
    plan = plan_for([0, 1, 1, 1], gang(1), running=[Running(0, 0)], rules=(rule,))
    assert (nodes_of(plan), evicted(plan)) == ([1], [0])
    assert str(plan.victims[0].grounds[0]) == "stands in the way of anti-affinity to db"


def test_the_leader_goes_where_its_workers_fit_too():
    rule = Affinity(0, (ZONES,), matches(4, 1), "affinity to the leader")
    plan = plan_for([1, 1, 2, 1], LEADER_AND_WORKERS, shapes=[1, 1], rules=(rule,))
    assert nodes_of(plan) == [2, 2, 3]


def test_the_pod_that_an_affinity_needs_is_no_victim():
    rule = Affinity(0, (hosts(1),), matches(1, running=[0]), "affinity to the cache")
    running = [Running(0, 2), Running(0), Running(0)]
    assert evicted(plan_for([4], gang(2), running=running, rules=(rule,))) == [1, 2]


def test_the_first_pod_of_a_group_that_attracts_itself_arrives_alone():
    rule = Affinity(0, (ZONES,), matches(4, 0), "affinity to itself")
    assert nodes_of(plan_for([1, 0, 1, 1], gang(2), rules=(rule,))) == [2, 3]


def test_pods_that_wait_for_each_other_never_start():
    rules = tuple(Affinity(s, (ZONES,), matches(4, 1 - s), f"affinity {s}") for s in (0, 1))
    plan = plan_for([8] * 4, LEADER_AND_WORKERS, shapes=[1, 1], rules=rules)
    assert plan.outcome is Outcome.UNSCHEDULABLE


def test_spread_fills_the_emptier_zone_first():
    plan = plan_for([8, 0, 8, 0], gang(4), rules=(spread(matches(4, 0, fixed=[0, 1])),))
    assert nodes_of(plan) == [0, 2, 2, 2]


def test_evicting_from_the_fuller_zone_cures_a_skew():
    running = [Running(0, 0), Running(2, priority=HIGH)]
    rule = spread(matches(4, 0, running=[0]))
    assert evicted(plan_for([1, 0, 1, 0], gang(1), running=running, rules=(rule,))) == [0]


@pytest.mark.parametrize(("min_domains", "pods"), [(2, 4), (3, 2)])
def test_too_few_domains_make_the_emptiest_zero(min_domains, pods):
    rule = spread(matches(4, 0), min_domains)
    assert len(nodes_of(plan_for([8] * 4, gang(4, minimum=1), rules=(rule,)))) == pods


def test_users_of_one_claim_share_a_domain_even_at_a_cost():
    rule = Together((0, 1), ZONES, "claim link")
    plan = plan_for(
        [1, 1, 2, 1], LEADER_AND_WORKERS, shapes=[1, 1], running=[Running(3)], rules=(rule,)
    )
    assert (nodes_of(plan), evicted(plan)) == ([2, 2, 3], [0])
