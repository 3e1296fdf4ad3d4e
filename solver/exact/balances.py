"""The rows for balances and ceilings. `evict` has a boolean for each unit that may go."""

from collections import defaultdict

from solver.exact.groups import Counts
from solver.exact.program import LinearBuilder, Terms, total
from solver.prepare.balances import UnitBalance, UnitCeiling


def add_ceiling(
    program: LinearBuilder, each: UnitCeiling, counts: Counts, evict: dict[int, int]
) -> None:
    """The placed pods ask for no more than the headroom and what the victims free."""
    asks, headroom = each.ceiling.asks.tolist(), each.ceiling.headroom
    terms = {v: asks[s] for s, zones in counts.items() if asks[s] for v in zones.values()}
    if not terms:
        return
    lack = program.most(terms) - headroom
    when = [program.any_of(list(terms))] if headroom < 0 else []  # else no debt is due
    for unit, frees in zip(each.units.tolist(), each.frees.tolist(), strict=True):
        if unit in evict and lack > 0:
            terms[evict[unit]] = -min(frees, lack)
    program.at_most(terms, headroom, when)


def add_balance(program: LinearBuilder, each: UnitBalance, evict: dict[int, int]) -> None:
    """Each victim has a resource of which the victims take no more than is borrowed."""
    rows = zip(each.units.tolist(), each.amounts.tolist(), strict=True)
    victims = {evict[unit]: amounts for unit, amounts in rows if unit in evict}
    surplus = {k: amount for k, amount in enumerate(each.balance.surplus.tolist()) if amount > 0}
    # With one resource, the row needs no switch, and so counts in the linear relaxation.
    switches = {k: [program.variable()] if len(surplus) > 1 else [] for k in surplus}
    for variable, amounts in victims.items():
        own = [switches[k] for k in surplus if amounts[k]]
        if all(own):
            program.at_most({variable: 1} | total((each[0] for each in own), -1), 0)
    for k, most in surplus.items():
        terms = {variable: amounts[k] for variable, amounts in victims.items() if amounts[k]}
        if not each.balance.last_may_cross:
            program.at_most(terms, most, switches[k])
        elif program.most(terms) > most:
            program.at_most(terms | _last(program, terms), most - 1, switches[k])


def _last(program: LinearBuilder, terms: Terms) -> Terms:
    """Takes off the amount of one victim: a boolean for each amount that a victim has."""
    alike: dict[int, list[int]] = defaultdict(list)
    for variable, amount in terms.items():
        alike[amount].append(variable)
    last = {program.variable(): amount for amount in alike}
    for flag, amount in last.items():
        program.at_most({flag: 1} | total(alike[amount], -1), 0)
    program.at_most(total(last), 1)
    return {flag: -amount for flag, amount in last.items()}
