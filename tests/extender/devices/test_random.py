"""Random claims on one node, against a plain allocator that serves pods first come, first fit."""

import itertools
import random

import pytest

from tests.extender.devices.builders import (
    BIG,
    SAME_NUMA,
    SMALL,
    ask,
    builders,
    device,
    each,
    holder,
    machine,
    plan,
    pod,
    template,
    victims_of,
)  # fmt: skip

SELECTORS = {"any": (), "big": (BIG,), "small": (SMALL,)}


def allocations(claim, items, free):
    """Every set of free devices that serves the claim, in the order that the scheduler tries."""
    requests, same_numa = claim

    def extend(rest, taken):
        if not rest:
            if not same_numa or len({items[d][1] for d in taken}) == 1:
                yield frozenset(taken)
            return
        for count, model in rest[0]:
            matching = [d for d, item in enumerate(items) if model in ("any", item[0])]
            usable = [d for d in matching if d in free and d not in taken]
            for chosen in itertools.combinations(
                usable, len(matching) if count == "all" else count
            ):
                if chosen:
                    yield from extend(rest[1:], (*taken, *chosen))

    return extend(requests, ())


def served(claims, items, free, tries=None):
    """Whether the claims can all be served; with `tries=1`, by the first fit of each in turn."""
    return not claims or any(
        served(claims[1:], items, free - chosen, tries)
        for chosen in itertools.islice(allocations(claims[0], items, free), tries)
    )


def random_claim(rng):
    def alternative():
        return rng.choice([1, 1, 1, 2, 2, "all"]), rng.choice(["any", "any", "big", "small"])

    sizes = rng.choice([[1], [1], [1], [2], [1, 1]])
    return [[alternative() for _ in range(size)] for size in sizes], rng.random() < 0.3


def as_template(name, claim):
    requests, same_numa = claim
    asks = [[ask(count, *SELECTORS[model]) for count, model in request] for request in requests]
    asks = [options if len(options) > 1 else options[0] for options in asks]
    return template(name, *asks, constraints=[SAME_NUMA] * same_numa)


def check(seed):
    rng = random.Random(seed)
    items = [(rng.choice(["big", "small"]), rng.randrange(2)) for _ in range(rng.randint(4, 8))]
    owners = [rng.randrange(-3, 4) for _ in items]  # free if negative
    held = {f"v{v}": {d for d, o in enumerate(owners) if o == v} for v in set(owners) if v >= 0}
    kinds = [random_claim(rng) for _ in range(rng.randint(1, 2))]
    members = [rng.randrange(len(kinds)) for _ in range(rng.randint(1, 3))]
    claims = [kinds[kind] for kind in members]

    decision = plan(
        machine("a", [device(*item) for item in items]),
        [holder(name, "a", sorted(numbers)) for name, numbers in sorted(held.items())],
        [as_template(f"t{i}", kind) for i, kind in enumerate(kinds)],
        builders.pod_group("g", len(members)),
        [pod(f"p{i}", each(f"t{k}"), group="g", priority="high") for i, k in enumerate(members)],
    )

    def free_without(victims):
        return {d for d, o in enumerate(owners) if o < 0}.union(*map(held.get, victims))

    victims = victims_of(decision)
    if decision.assignments:
        assert served(claims, items, free_without(victims))
    for order in itertools.permutations(claims) if victims else ():
        assert served(order, items, free_without(victims), tries=1)
    if decision.proven and (victims or not decision.assignments):
        fewer = len(victims) - 1 if victims else len(held)
        for cheaper in itertools.combinations(held, fewer):
            assert not served(claims, items, free_without(cheaper), tries=1)
    return decision.outcome


@pytest.mark.parametrize("first", [0, 40])
def test_plans_can_be_served_and_evictions_pay_off_in_any_order(first):
    assert len({check(seed) for seed in range(first, first + 40)}) == 3
