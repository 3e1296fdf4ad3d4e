"""What a Team's spec means, and what counts as its use."""

import pytest

from extender.cluster.intake import take_in
from extender.objects.team import DEVICES_PREFIX, DEVICES_SUFFIX
from extender.sandbox import builders
from extender.sandbox.builders import GPU, namespace, node, team
from extender.scheduling.viewing.recorded import recorded_view
from extender.teams.accounts import accounts_of
from extender.translate.kinds import NAMESPACE, POD, TEAM
from solver.plan import Outcome
from tests.extender.devices import builders as dra
from tests.extender.devices.builders import ask, cluster, each, named, plan, template, victims_of

DEVICES = dra.GPU + DEVICES_SUFFIX


def uses(*objects):
    return {use.name: use for use in recorded_view(cluster(*objects), 0.0).teams}


def within(name, *objects):
    flat = [item for each in objects for item in (each if isinstance(each, list) else [each])]
    return [item | {"metadata": item["metadata"] | {"namespace": name}} for item in flat]


def test_without_a_team_nothing_is_counted_or_noted():
    state = cluster(node("n"), builders.pod("p", node="n"))
    assert (accounts_of(state), state.recount.pods) == (None, set())


def test_a_replica_that_never_counts_stops_taking_notes(monkeypatch):
    monkeypatch.setattr("extender.cluster.recount._MOST_NOTED", 2)
    state = cluster(node("n"), team("default"))
    accounts_of(state)
    for raw in dra.stored(*(builders.pod(f"p{index}", node="n") for index in range(8))):
        take_in(state, POD, raw)
    assert len(state.recount.pods) == 3
    assert accounts_of(state).teams.of("default").used(GPU) == 8


def test_a_tenants_labels_and_annotations_choose_nothing():
    claim = {"gangsat.io/team": "a", "team": "a"}
    pod = builders.pod("p", 2, node="n", labels=claim, annotations=claim, scheduler="other")
    selecting = team("a", 8, namespaceSelector={"matchLabels": {"team": "a"}})
    found = uses(node("n"), namespace("b"), selecting, team("b"), within("b", pod))
    assert (found["a"].used, found["b"].used) == ({GPU: 0}, {GPU: 2})


def test_use_follows_namespaces_pods_and_teams_as_they_change():
    selecting = team("a", 1, namespaceSelector={"matchLabels": {"team": "a"}}, parent="p")
    state = cluster(node("n"), selecting, team("p"), within("x", builders.pod("p", 3, node="n")))

    def used():
        return [use.used[GPU] for use in recorded_view(state, 0.0).teams]

    assert used() == [0, 0]
    take_in(state, NAMESPACE, {"metadata": {"name": "x", "labels": {"team": "a"}}})
    assert (used(), recorded_view(state, 0.0).team_of("x")) == ([3, 3], "a")
    state.put(TEAM, ("", "a"), None)
    state.put(TEAM, ("", "p"), None)
    state.put(POD, ("x", "p"), None)
    take_in(state, TEAM, selecting)
    assert used() == [0]


@pytest.mark.parametrize(
    ("teams", "problems"),
    [
        ([team("p", 8), team("a", 4, parent="p"), team("b", 4, parent="p")], ""),
        ([team("p", 8), team("a", 5, parent="p"), team("b", 4, parent="p")], "ab"),
        ([team("p", 8), team("a", 9, parent="p"), team("b", 4, parent="p")], "a"),
        ([team("p"), team("a", 9, parent="p"), team("b", 4, parent="p")], ""),
        ([team("p", limit=8), team("a", 9, parent="p")], "a"),
        ([team("a", parent="b"), team("b", parent="a"), team("c", parent="a"), team("d")], "abc"),
        ([team("a"), team("b", namespaces=["a"]), team("c")], "ab"),
        ([team("a", guaranteed={"gpu": 1}), team("b", guaranteed={f"requests.{GPU}": 1})], "a"),
        ([team("a", weight=0), team("b", -1), team("c", namespaces="c"), team("d", 0)], "abc"),
    ],
)
def test_which_teams_are_not_valid(teams, problems):
    assert "".join(sorted(name for name, use in uses(*teams).items() if use.problem)) == problems


def test_cpu_comes_with_a_guarantee_of_gpus_but_gpus_never_come_with_one_of_cpu():
    def reclaims(guaranteed):
        borrower = within("b", builders.pod("b", 8, node="n", cpu=4))
        job = within("a", builders.gang("job", 1, 8, cpu=4))
        others = team("c", guaranteed={GPU: 1, "cpu": 1})
        return victims_of(plan(node("n"), team("a", guaranteed=guaranteed), others, borrower, job))

    assert (reclaims({GPU: 8}), reclaims({"cpu": 64})) == (["b"], [])
    assert (reclaims({GPU: 8, "cpu": "4"}), reclaims({GPU: 8, "cpu": "3500m"})) == (["b"], ["b"])


# DRA devices


def running(name, numbers):
    pod = dra.pod(name, named(name), node="n")
    return [pod, dra.allocated(name, "n", numbers, pods=[name])]


@pytest.mark.parametrize("name", [DEVICES, DEVICES_PREFIX + dra.GPU])
def test_borrowed_devices_are_reclaimed_by_class(name):
    teams = team("a", guaranteed={name: 2}), team("b", guaranteed={name: 2})
    borrowers = within("b", running("one", [0, 1]), running("two", [2, 3]))

    def decide(devices):
        job = within("a", template("t", ask(devices)), dra.gang("job", 1, each("t")))
        return plan(dra.machine("n", dra.devices(4)), *teams, borrowers, job)

    [victim] = decide(2).victims
    assert f"team b uses 4 {DEVICES} with 2 guaranteed" in victim.reason
    assert decide(3).outcome is Outcome.UNSCHEDULABLE


def test_a_limit_on_devices_counts_a_shared_claim_once_and_a_template_for_each_pod():
    def decide(*objects):
        limited = team("a") | {"spec": {"namespaces": ["a"], "limit": {DEVICES: 3}}}
        return plan(dra.machine("n", dra.devices(8)), limited, within("a", *objects))

    assert len(decide(dra.claim("c", ask(3)), dra.gang("job", 4, named("c"))).assignments) == 4
    assert (
        len(decide(template("t", ask(1)), dra.gang("j", 8, each("t"), minimum=1)).assignments) == 3
    )
    refused = decide(running("one", [0, 1]), template("t", ask(1)), dra.gang("job", 2, each("t")))
    assert refused.message.endswith(f"has a limit of 3 {DEVICES} and uses 2 {DEVICES}.")


def test_a_claim_cannot_get_round_a_limit_on_the_extended_resource_of_its_class():
    provided = dra.device_class(dra.GPU, extendedResourceName=GPU)
    found = uses(provided, node("n"), team("a", limit=4), within("a", running("one", [0, 1])))
    assert found["a"].used == {GPU: 2}
