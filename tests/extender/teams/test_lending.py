"""Lending, reclaiming, limits and turns, on the scheduler with a cluster in memory."""

import pytest

from extender.scheduling.scheduler import Effort
from extender.scheduling.teams.status import TEAM_PAUSE, WRITES_A_SECOND
from extender.scheduling.writes import SetTeamStatus
from extender.translate.kinds import POD, TEAM
from tests.extender.scheduling.world import GPU
from tests.extender.teams.teams_world import TeamsWorld


def shared(*sizes, **guarantees):
    world = TeamsWorld(*sizes)
    for name, gpus in guarantees.items():
        world.add_team(name, gpus)
    world.run()
    return world


def submit(world, kind, name, pods, size=1, priority=0):
    if kind == "gang":
        world.add_gang(name, pods, size, priority)
    else:
        for index in range(pods):
            world.add_pod(f"{name}-{index}", size, priority)
    world.run(5)


kinds = pytest.mark.parametrize("kind", ["gang", "lone pods"])


@kinds
def test_idle_room_is_lent_and_taken_back_at_any_priority(kind):
    world = shared(8, 8, a=8, b=8)
    world.fill("b", 4, 4, priority=1000)
    submit(world, kind, "a-job", 2, 4)
    assert (world.use("a"), world.use("b"), len(world.evicted)) == (8, 8, 2)
    told = world.evictions[0][1].disruption
    assert "its room was borrowed, as team b uses 16 GPUs with 8 guaranteed; frees 4" in told


def test_the_cheapest_victims_are_those_that_the_balances_allow():
    world = shared(4, 4, 4, a=4, b=7, c=0)
    for node in ("n0", "n1"):
        world.add_pod(f"b-{node}-0", 2, node=node)
        world.add_pod(f"b-{node}-1", 2, node=node)
    for index in range(4):
        world.add_pod(f"c{index}", 1, node="n2")
    submit(world, "gang", "a-job", 1, 4)
    assert sorted(world.evicted) == ["c0", "c1", "c2", "c3"]  # b could lose only one pod
    assert world.logged("decision")[-1]["proven"]


def test_only_the_last_victim_takes_a_team_below_its_guarantee():
    world = shared(8, a=8, b=3)
    world.fill("b", 4, 2)
    submit(world, "gang", "a-big", 1, 8)
    assert not world.evicted
    assert "take team b below its guarantee of 3 GPUs" in world.why("a-big")
    submit(world, "gang", "a-job", 1, 6)
    assert (world.use("a"), world.use("b")) == (6, 2)


@kinds
def test_priority_never_takes_guaranteed_room_but_orders_borrowers(kind):
    world = shared(8, a=0, b=5)
    world.fill("b", 4, 2)
    submit(world, kind, "a-big", 1, 4, priority=100)
    if kind != "gang":
        answers = world.preempt("a-big-0", n0=["b0", "b1"])
        world.run(5)
        assert answers == [{}]
    assert not world.evicted
    submit(world, "gang", "a-job", 1, 2, priority=100)
    assert (world.use("a"), world.use("b")) == (2, 6)


def test_a_borrower_says_which_guarantee_it_is_past():
    world = shared(8, a=4, b=4)
    world.fill("a", 1, 2)
    world.fill("b", 3, 2)
    submit(world, "gang", "a-job", 2, 2)
    assert not world.evicted
    assert "guaranteed 4 GPUs and uses 2 GPUs. The job's 4 GPUs would go past" in world.why("a-job")
    world.remove("a0")
    world.run(5)
    assert world.use("a") == 4


def test_a_namespace_in_no_team_only_borrows():
    world = shared(8, a=4)
    world.fill("x", 2, 4, priority=100)
    submit(world, "gang", "y-job", 1, 4)
    assert "Its namespace is in no team" in world.why("y-job")
    submit(world, "gang", "a-job", 1, 4)
    assert (world.use("a"), world.use("x")) == (4, 4)


def test_protected_pods_stay_and_a_pod_slot_is_reclaimed_with_the_gpus():
    world = TeamsWorld(4, protected_namespaces=frozenset("k"))
    world.add_team("a", 4)
    world.fill("k", 1, 4)
    world.fill("x", 99, 0)  # the node's other pod slots
    submit(world, "gang", "a-job", 1, 4)
    assert not world.evicted
    world.remove("k0")
    world.fill("y", 1, 0, priority=1, node="n0")
    world.run(5)
    assert (len(world.evicted), world.use("a")) == (1, 4)


def test_a_guarantee_takes_a_borrowers_hold_and_no_priority_takes_its_own():
    world = shared(8, a=8, b=0)
    world.fill("x", 1, 8)
    world.add_gang("b-job", 1, 8, priority=100)
    world.run(1, exits=False)
    world.add_gang("a-job", 1, 8)
    world.run(1, exits=False)
    world.add_gang("c-job", 1, 8, priority=1000)
    world.add_pod("c-pod", 8, priority=1000)
    world.run(5)
    assert (list(world.bound()), world.evicted) == (["a-job-0"], ["x0"])


def test_an_elastic_gang_reclaims_up_to_its_guarantee_and_borrows_the_rest():
    world = shared(8, a=4, b=0)
    world.fill("b", 8)
    world.add_gang("a-job", 8, minimum=2)
    world.run(5)
    assert (world.use("a"), world.use("b")) == (4, 4)
    for name in world.bound("b"):
        world.remove(name)
    world.run(5)
    assert world.use("a") == 8


def test_a_team_can_make_way_for_its_own_priority_and_reclaim_in_one_plan():
    world = shared(8, a=8, b=0)
    world.fill("a", 1, 4)
    world.fill("b", 1, 4, priority=1000)
    submit(world, "gang", "a-job", 1, 8, priority=10)
    assert list(world.bound()) == ["a-job-0"]


def test_lowering_a_guarantee_evicts_nothing_by_itself_and_raising_one_is_heard():
    world = shared(8, a=0, b=8)
    world.fill("b", 2, 4)
    submit(world, "gang", "a-job", 1, 4)
    world.add_team("b", 0)
    world.run(600)
    assert not world.evicted
    world.add_team("a", 4)
    world.run(5)
    assert (world.use("a"), world.use("b")) == (4, 4)


def test_a_waiting_guarantee_hears_that_another_team_has_begun_to_borrow():
    world = shared(4, 1, a=4, b=4)
    world.fill("b", 1, 4)
    submit(world, "gang", "a-job", 1, 4)
    assert not world.evicted
    world.fill("b-more", 1, 1)
    world.run(5)
    assert world.evicted == ["b0"]


def test_a_teams_min_runtime_delays_reclaim():
    world = shared(4, a=4)
    world.add_team("b-parent", minRuntime="10m", namespaces=[])
    world.add_team("b", parent="b-parent")
    world.fill("b", 1, 4, started=world.now)
    submit(world, "gang", "a-job", 1, 4)
    assert "1 pod that a team's minRuntime spares" in world.why("a-job")
    world.run(590)
    assert not world.evicted
    world.run(10)
    assert world.use("a") == 4


@pytest.mark.parametrize(
    ("spec", "reason", "message"),
    [
        ({"minRuntime": "soon"}, "Malformed", "spec.minRuntime: must be a duration"),
        ({"limit": 2}, "Malformed", f"spec.guaranteed.{GPU}: is above its limit"),
        ({"namespaces": ["a", "p"]}, "Overlap", "namespace p is also in team p"),
        ({"parent": "a"}, "Cycle", "a -> a"),
        ({"parent": "q"}, "ParentNotFound", "its parent q does not exist"),
        ({"parent": "p"}, "OverPromised", "guaranteed 4 GPUs, but its parent p has 2"),
    ],
)
def test_a_team_that_is_not_valid_says_so_and_evicts_nobody(spec, reason, message):
    world = shared(8, b=4, p=2)
    world.add_team("a", 4, **spec)
    world.fill("x", 2, 4)
    submit(world, "gang", "a-job", 1, 2)
    submit(world, "lone pods", "a-pod", 1, 2)
    assert not world.evicted
    assert (world.status("a").reason, message in world.status("a").message) == (reason, True)


def test_a_typo_does_not_expose_a_teams_pods():
    world = shared(8, a=4, b=4)
    world.fill("a", 2, 4)
    world.add_team("a", guaranteed={GPU: "four"})
    submit(world, "gang", "b-job", 1, 4)
    assert not world.evicted
    world.add_team("a", 4)
    world.run(10)
    assert (world.use("b"), world.status("a").reason) == (4, "Valid")


# Nesting


def nested(*sizes, limit=None):
    world = shared(*sizes, c=8)
    world.add_team("p", 8, limit)
    world.add_team("a", 4, parent="p")
    world.add_team("b", parent="p")
    return world


def test_a_child_reclaims_its_parents_idle_guarantee_and_gives_way_to_its_sibling():
    world = nested(8, 8)
    world.fill("c", 4, 4)
    submit(world, "gang", "b-job", 2, 4)
    assert (world.use("b"), world.use("c")) == (8, 8)
    submit(world, "gang", "a-job", 1, 4)
    assert (world.use("a"), world.use("b"), world.use("c")) == (4, 4, 8)


def test_what_a_child_borrows_within_its_parents_guarantee_is_safe_from_outsiders():
    world = nested(8)
    world.fill("b", 2, 4)
    submit(world, "gang", "c-job", 1, 4, priority=100)
    assert not world.evicted


@kinds
def test_a_guarantee_is_reclaimed_from_a_sibling_when_the_parent_is_at_its_limit(kind):
    world = nested(8, 8, limit=8)
    world.fill("b", 3, 4)
    assert world.use("b") == 8
    submit(world, kind, "a-job", 1, 4)
    assert (world.use("a"), world.use("b")) == (4, 4)


# Limits


def test_lone_pods_that_bind_at_once_stop_at_the_limit_and_go_on_as_others_end():
    world = shared(8, 8)
    world.add_team("a", limit=3)
    for index in range(8):
        world.add_pod(f"a{index}")
    world.catch_up()
    answers = []
    for pod in world.pods.values():  # all have passed `filter`, and no write has landed
        assert world.scheduler.verbs.filter(pod, ["n0"]) == {}
    for pod in list(world.pods.values()):
        world.scheduler.verbs.bind(pod, "n0", answers.append)
    limit = "Needs 1 GPU, but team a has a limit of 3 GPUs and uses 3 GPUs."
    assert list(map(str, answers)) == [limit] * 5
    world.step()
    world.run(5)
    while world.pods:
        assert world.use("a") == min(3, len(world.pods))
        world.remove(next(iter(world.bound())))
        world.run()


def test_gangs_that_are_solved_at_once_stop_at_the_limit():
    world = TeamsWorld(8, 8, 8)
    world.add_team("a", limit=12)
    for name in ("a-one", "a-two", "a-three"):
        world.add_gang(name, 2, 4)
    world.add_pod("a-pod", 8)
    world.catch_up()
    world.finish_solve(Effort.QUICK)  # its hold counts from here on
    world.run(300)
    assert list(world.bound()) == ["a-one-0", "a-one-1"]
    assert world.why("a-two") == (
        "Needs 8 GPUs, but team a has a limit of 12 GPUs and uses 8 GPUs."
    )
    assert not world.scheduler.view().holds
    solves = world.solves
    world.fill("x", 1)
    world.remove("x0")
    world.run()
    assert world.solves == solves  # freed room is no use to them
    world.store(TEAM, "a", None)
    world.run(5)
    assert world.use("a") == 24


@kinds
def test_at_its_limit_a_team_evicts_its_own_lower_priority_and_waits_for_it_to_exit(kind):
    world = shared(8, 8)
    world.add_team("a", limit=8)
    world.fill("a", 2, 4)
    if kind == "gang":
        world.add_gang("a-job", 1, 4, priority=10)
    else:
        world.add_pod("a-job-0", 4, priority=10)
    world.run(5, exits=False)
    assert (len(world.evicted), world.bound("a-job")) == (1, {})
    assert "makes room under the limit of team a" in world.evictions[0][1].disruption
    world.restart()
    world.run(5, exits=False)
    world.run(5)
    assert (len(world.evicted), len(world.bound("a-job"))) == (1, 1)


def test_a_pod_that_is_slow_to_terminate_still_counts_against_the_limit():
    world = shared(8, 8)
    world.add_team("a", limit=8)
    world.fill("a", 1, 8)
    world.change(POD, "a0", deadline=world.now + 3600)
    world.add_gang("a-job", 1, 4)
    world.add_pod("a-pod", 4)
    world.run(60, exits=False)
    assert world.bound() == {}
    world.run(5)
    assert world.use("a") == 8


# Turns and status


@pytest.mark.parametrize(("weight", "first"), [(1, "b"), (10, "a")])
def test_the_borrower_with_least_recent_use_for_its_weight_goes_first(weight, first):
    world = shared(8)
    world.add_team("a", weight=weight)
    world.add_team("b")
    world.fill("a", 1, 6)
    world.fill("b", 1, 2)
    world.run(3600)
    world.remove("a0")
    world.remove("b0")
    world.fill("x", 1, 8)
    world.run(10)
    world.restart()  # all that it knows of the past is in the Teams
    for name in ("a-job", "b-job") if first == "b" else ("b-job", "a-job"):
        world.add_gang(name, 1, 8)
    world.run(10)
    world.remove("x0")
    world.run(5)
    assert list(world.bound()) == [f"{first}-job-0"]


def test_a_burst_of_jobs_is_shared_by_weight():
    world = shared(12)
    world.add_team("a", weight=2)
    world.add_team("b")
    for name in "ab":
        for index in range(12):
            world.add_gang(f"{name}-{index}", 1)
    world.catch_up()
    world.run(5)
    assert (world.use("a"), world.use("b")) == (8, 4)


def test_the_status_has_the_figures_and_is_written_at_a_bounded_rate():
    world = shared(8, a=2)
    world.fill("a", 2, 4)
    submit(world, "gang", "a-job", 2)
    submit(world, "lone pods", "a-pod", 1)
    assert world.status("a")[:6] == (f"2 {GPU}", "", f"8 {GPU}", f"6 {GPU}", 2, "Valid")
    [use] = world.scheduler.view().teams
    assert (use.used, use.borrowed, use.waiting) == ({GPU: 8}, {GPU: 6}, 2)

    def writes(act):
        world.written.clear()
        act()
        return sum(isinstance(write, SetTeamStatus) for write in world.written)

    def churn():
        for _ in range(100):
            world.remove(next(iter(world.bound())))
            world.add_pod(f"a-{world.created}", 1 + world.created % 3)
            world.run(0.2)

    def many_teams():
        for index in range(40):
            world.add_team(f"t{index}")
        world.run(1.5)

    assert writes(lambda: world.run(3600)) == 0
    assert 2 <= writes(churn) <= 20 / TEAM_PAUSE + 1
    world.run(10)
    assert writes(many_teams) <= 2 * WRITES_A_SECOND
    world.run(10)
    assert all(team.status.reason == "Valid" for team in world.teams.values())
