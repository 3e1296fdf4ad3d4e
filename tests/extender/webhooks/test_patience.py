"""How long a `filter` call waits for a plan, on an injected clock."""

import pytest

from extender.cluster.intake import cluster_of, take_in
from extender.objects.policy import Policy
from extender.sandbox.builders import members, node, pod, pod_group
from extender.simulation.driver import Driver
from extender.translate.kinds import kind_of
from extender.webhooks import patience

STEP = 0.01


class Stepper(Driver):
    """A leader whose every step takes 10 ms, and first shows one more of the `coming` objects."""

    def __init__(self, *present, coming=()):
        policy = Policy(time_limit=60, quick_limit=60, keeps_usage=False)
        super().__init__(cluster_of([]), policy, 1000.0)
        self.closed, self.waits_repaid_at, self.coming, self.written = False, 0.0, list(coming), []
        for item in present:
            self.show(item)

    def show(self, item):
        item["metadata"] |= {"namespace": "ns", "uid": item["metadata"]["name"]}
        self.scheduler.observe(take_in(self.cluster, kind_of(item), item))

    def poke_if_needed(self):
        pass

    def land(self, outgoing):
        self.written.append(outgoing.write)
        super().land(outgoing)

    async def next_step(self, timeout):
        self.now += STEP
        if self.coming:
            self.show(self.coming.pop(0))
        if turn := self.next_solve():
            while self.answer(turn):
                pass


@pytest.fixture
def waited(monkeypatch):
    async def waited(leader, name, nodes=("a",)):
        monkeypatch.setattr(patience, "clock", lambda: leader.now)
        began = leader.now
        await patience.wait_for_plan(leader, leader.cluster.pods[name], nodes)
        return leader.now - began

    return waited


async def test_a_member_waits_for_its_last_siblings_and_their_plan(waited):
    first, *rest = members("job", 4)
    leader = Stepper(node("a"), pod_group("job", 4), first, coming=rest)

    assert await waited(leader, "job-0") < patience.BUDGET
    assert [len(held.placements) for held in leader.scheduler.view().holds] == [4]


async def test_a_member_whose_node_was_not_sampled_waits_until_its_siblings_are_nominated(waited):
    leader = Stepper(node("a"), node("b", 0), pod_group("job", 2), *members("job", 2))

    await waited(leader, "job-0", nodes=["b"])

    assert [(w.pod.name, w.nominate) for w in leader.written[:2]] == [
        ("job-0", "a"),
        ("job-1", "a"),
    ]


async def test_an_ungrouped_pod_never_waits(waited):
    assert await waited(Stepper(node("a"), pod("lone")), "lone") == 0


@pytest.mark.parametrize(
    ("minimum", "gpus"),
    [pytest.param(3, 8, id="a tree that has stopped growing"), pytest.param(2, 1, id="no room")],
)
async def test_only_the_first_call_waits_for_a_plan_that_does_not_come(waited, minimum, gpus):
    leader = Stepper(node("a", gpus), pod_group("job", minimum), *members("job", 2))

    assert 0 < await waited(leader, "job-0") <= patience.GROWING + STEP
    assert await waited(leader, "job-1") == 0


async def test_a_tree_that_grows_for_ever_takes_a_bounded_share_of_the_schedulers_time(waited):
    first, *rest = members("job", 1000)
    leader = Stepper(node("a"), pod_group("job", 2000), first, coming=rest)
    began, waits = leader.now, []
    while leader.coming:
        waits.append(await waited(leader, "job-0"))
        await leader.next_step(0)

    assert max(waits) == pytest.approx(patience.BUDGET, abs=1.5 * STEP)
    assert sum(waits) <= patience.WASTED_BURST + patience.WASTED_SHARE * (leader.now - began)
