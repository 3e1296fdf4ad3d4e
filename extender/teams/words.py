"""Amounts as messages and a Team's status show them, and what a team means for a job."""

from collections.abc import Mapping
from enum import unique

from extender.objects.resources import is_accelerator
from solver.amounts import Quantity, Resource
from solver.causes import Wording

_BYTES = ("memory", "ephemeral-storage", "hugepages-")


@unique
class ByTeam(Wording):
    OVER_LIMIT = "Needs {needs}, but team {team} has a limit of {most} and uses {used}."
    PAST_GUARANTEE = "Needs {needs}, but team {team} is guaranteed {most} and uses {used}."
    WITHIN_GUARANTEE = (
        "Team {team} is guaranteed {most} and uses {used}{above:? at priority # and above}, "
        "so this job may take back what others have borrowed."
    )
    WOULD_BORROW = (
        "Team {team} is guaranteed {most} and uses {used}{above:? at priority # and above}. "
        "The job's {needs} would go past that, so it can only borrow."
    )
    NOTHING_GUARANTEED = "Team {team} is guaranteed nothing that it needs, so it can only borrow."
    ONLY_WITHIN = (
        "It has gangsat.io/evictable: false, so it runs only within its own team's guarantee, "
        "which does not cover it."
    )
    NO_TEAM = "Its namespace is in no team, so it can only borrow."
    TEAM_NOT_VALID = "It can only borrow, because team {team} is not valid: {problem}"
    VICTIMS_GUARANTEED = (
        "Evicting enough for it would take team {team} below its guarantee of {most}."
    )


def resource(name: str) -> Resource:
    if name == "cpu":
        return Resource(name, "milli")
    return Resource(name, "bytes" if name.startswith(_BYTES) else "count", is_accelerator(name))


def quantity(name: str, value: int) -> Quantity:
    return Quantity(resource(name), value)


def quantities(amounts: Mapping[str, int]) -> str:
    """By the resources' own names, accelerators first."""
    names = sorted(amounts, key=lambda name: (not is_accelerator(name), name))
    parts = (f"{quantity(name, amounts[name]).number} {name}" for name in names)
    return ", ".join(parts).replace("@", " on ")
