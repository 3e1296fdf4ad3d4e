"""Amounts as messages and a Team's status show them."""

from collections.abc import Mapping

from extender.objects.resources import is_accelerator
from solver.explain.words import amount
from solver.problem import Resource

_BYTES = ("memory", "ephemeral-storage", "hugepages-")


def resource(name: str) -> Resource:
    if name == "cpu":
        return Resource(name, "milli")
    return Resource(name, "bytes" if name.startswith(_BYTES) else "count", is_accelerator(name))


def quantity(name: str, value: int) -> str:
    return amount(resource(name), value)


def number(name: str, value: int) -> str:
    """Without the resource's name."""
    return quantity(name, value).partition(" ")[0]


def quantities(amounts: Mapping[str, int]) -> str:
    """Accelerators first."""
    names = sorted(amounts, key=lambda name: (not is_accelerator(name), name))
    return ", ".join(quantity(name, amounts[name]) for name in names)
