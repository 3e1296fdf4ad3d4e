"""What evictions would free of partitionable devices."""

from dataclasses import replace

import numpy as np

from extender.devices.sites import FREE, TAKEN
from extender.devices.tenure import Tenure
from extender.planning.problem.draft import Draft
from extender.planning.rules.device_rules import stricter
from solver.problem import Ints, Mask


def free_partitions(draft: Draft, tenure: Tenure, wanted: Mask, state: Ints) -> None:
    """Gives each wanted partition its state: free, taken, or the candidate that frees it.

    Where one needs several candidates to go, those become one unit.
    """
    for whole in tenure.inventory.partitions.wholes(np.flatnonzero(wanted).tolist()):
        # Of what is taken, the partitions that no eviction frees are drawn on last.
        taken = sorted(
            (n for n in whole.parts if tenure.taken[n] and state[n] != FREE),
            key=lambda number: state[number] == TAKEN,
        )
        slots = sorted(
            (n for n in whole.parts if wanted[n] and n not in taken),
            key=lambda number: state[number] != FREE,
        )
        # A wanted one that is taken serves as it is, once its holder has gone.
        in_use = [number for number in taken if wanted[number]]
        others = replace(whole, capacity=whole.left(in_use))
        blockers = others.in_the_way(slots, [number for number in taken if number not in in_use])
        for number, given_up in zip(slots, list(blockers), strict=True):
            holders = state[sorted(given_up)]
            if not given_up:
                state[number] = FREE
            elif (holders >= 0).all() and _join(draft, holders):
                state[number] = holders[0]
            else:
                state[number] = TAKEN


def _join(draft: Draft, positions: Ints) -> bool:
    """Make one unit of these candidates. False if they are not evictable on the same grounds."""
    choice = draft.choice
    joined = np.isin(choice.unit, choice.unit[positions])
    if len(np.unique(choice.unit[positions])) == 1:
        return True
    stricter(draft, "pods whose partitions of a device are needed together go together")
    for grounds in (choice.borrowed, choice.guarded):
        if grounds is not None and len(np.unique(grounds[joined])) > 1:
            return False
    unit = np.where(joined, choice.unit[positions[0]], choice.unit)
    priority = np.where(joined, choice.priority[joined].max(), choice.priority)
    draft.choice = replace(choice, unit=np.unique(unit, return_inverse=True)[1], priority=priority)
    return True
