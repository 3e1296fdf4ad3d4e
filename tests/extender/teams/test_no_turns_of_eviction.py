"""Random teams, and jobs that come back whenever they are evicted: the cluster comes to rest.

`GANGSAT_SEEDS=5000` runs a thousand.
"""

import math
import os
import re
from collections import Counter
from functools import lru_cache
from random import Random

import pytest

from extender.teams.accounts import Accounts, accounts_of
from extender.translate.kinds import OWN_GROUP
from tests.extender.scheduling.world import gpus
from tests.extender.teams.teams_world import TeamsWorld

SEEDS = int(os.environ.get("GANGSAT_SEEDS", "100")) // 5


class Contest(TeamsWorld):
    def __init__(self, seed):
        self.random = random = Random(seed)
        sizes = [random.choice((2, 4, 4, 8)) for _ in range(random.randint(1, 3))]
        super().__init__(*sizes, reserve_after=random.choice((0, 120, math.inf, math.inf)))
        self.explains, self.jobs, self.guaranteed = False, {}, {"d": 0}
        nested = random.random() < 0.3
        for name in "abc":  # in all they may be promised more than there is; `d` is in no team
            self.guaranteed[name] = least = random.randint(0, sum(sizes) * 2 // 3)
            limit = least + random.randint(0, 6) if random.random() < 0.3 else None
            self.add_team(name, least, limit, **({"parent": "p"} if nested and name < "c" else {}))
        if nested:
            self.add_team("p", self.guaranteed["a"] + self.guaranteed["b"] + random.randint(0, 3))
        self.blows = {}  # (evictor, victim) jobs: whether that was a reclaim

    def journal(self, event, /, **fields):
        """At each victim's priority and above, a team is past its guarantee until the last."""
        super().journal(event, **fields)
        assert _totals(accounts_of(self.cluster)) == _totals(Accounts(self.cluster))
        lost = {team: Counter() for team in "abcd"}
        for key in fields["victims"] if event == "decision" else ():
            lost[key[0]][key[2:].partition("-")[0]] += gpus(self.pods[key[2:]])
        for team, jobs in lost.items():
            for priority in {self.jobs[job][2] for job in jobs if team != fields["group"][0]}:
                sizes = [size for job, size in jobs.items() if self.jobs[job][2] == priority]
                pods = (self.pods[name] for name in self.bound(team))
                use = sum(gpus(pod) for pod in pods if pod.priority >= priority)
                assert use - sum(sizes) + max(sizes) > self.guaranteed[team]

    def _judge_eviction(self, pod):
        super()._judge_eviction(pod)
        by = re.search("evicted for ./([a-d][0-9])", pod.disruption)[1]
        self.blows[by, pod.name.partition("-")[0]] = "was borrowed" in pod.disruption

    def submit(self, name):
        random = self.random
        shape = random.randint(0, 3), random.choice((1, 1, 2, 4)), random.choice((0, 0, 5, 10))
        pods, size, priority = self.jobs.setdefault(name, shape)
        if pods:
            self.add_gang(name, pods, size, priority, whole=True)
        else:
            self.add_pod(f"{name}-0", size, priority)

    def end_one(self):
        if running := sorted({name.partition("-")[0] for name in self.bound()}):
            job = self.random.choice(running)
            for name in self.bound(f"{job}-"):
                self.remove(name)
            if self.jobs.pop(job)[0]:
                self.store(OWN_GROUP, job, None)

    def assert_nothing_was_missed(self):
        """A new leader looks at every job afresh. It would also drop reservations for a while."""
        if self.policy.reserve_after == math.inf:
            self.run(10)
            before = self.bound()
            self.restart()
            self.run(1)
            assert self.bound() == before

    def settle(self):
        self.blows.clear()
        for _ in range(30):
            self.run(self.random.choice((1, 1, 1, 130)))
            if not (lost := [job for job in self.jobs if f"{job}-0" not in self.pods]):
                return
            for job in lost:
                self.submit(job)
        raise AssertionError("the evictions never end")


def _totals(accounts):
    return [(+a.staying, +a.held, +a.leaving, a.below(6)) for a in accounts.teams.accounts]


@lru_cache(maxsize=20)
def contest(seed):
    """Among borrowers, priority may pass down a chain, which ends as it strictly falls."""
    world = Contest(seed)
    for index in range(10):
        if world.random.random() < 0.3:
            world.end_one()
            world.settle()
        world.submit(f"{world.random.choice('abcd')}{index}")
        if world.random.random() < 0.1:
            world.restart()
        world.settle()
        teams = {(by[0], job[0]) for by, job in world.blows}
        for (by, job), reclaimed in world.blows.items():
            assert (job, by) not in world.blows
            assert not (reclaimed and (job[0], by[0]) in teams), world.blows
        if index % 3 == 0:
            world.assert_nothing_was_missed()
    return world.evictions


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_two_teams_evict_each_other_in_turn(seed):
    contest(seed)


def test_the_contests_have_both_kinds_of_eviction():
    reasons = [pod.disruption for seed in range(20) for _, pod, _ in contest(seed)]
    assert 5 <= sum("was borrowed" in reason for reason in reasons) <= len(reasons) - 5


class Standoff(Contest):
    """Each team has a job that its guarantee just covers, and less important ones beside it."""

    def __init__(self, seed):
        self.random = random = Random(f"standoff-{seed}")
        size, nodes = random.choice((4, 8)), random.randint(2, 4)
        TeamsWorld.__init__(self, *[size] * nodes, reserve_after=random.choice((120, math.inf)))
        self.explains, self.jobs, self.blows, self.guaranteed = False, {}, {}, {"c": 0, "d": 0}
        self.waiting = []
        for name in "ab":
            pods, each = random.randint(nodes // 2, nodes - 1), random.randint(size // 2 + 1, size)
            self.guaranteed[name] = pods * each + random.randint(0, 1)
            self.add_team(name, self.guaranteed[name])
            self.waiting.append((f"{name}0", (pods, each, random.choice((5, 10)))))
            for index in range(1, random.randint(2, 3)):
                shape = random.randint(0, 1), random.randint(2, size // 2), random.choice((0, 1))
                self.waiting.append((f"{name}{index}", shape))
        random.shuffle(self.waiting)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_teams_important_job_is_not_given_up_for_its_unimportant_ones(seed):
    world = Standoff(seed)
    for name, shape in world.waiting:
        world.jobs[name] = shape
        world.submit(name)
        world.settle()
    assert not [pod.name for _, pod, _ in world.evictions if pod.name[1] == "0"]
