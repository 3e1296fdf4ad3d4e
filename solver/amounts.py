"""Resources, and their amounts as people read them."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

_BYTES = ("", "Ki", "Mi", "Gi", "Ti", "Pi")


@dataclass(frozen=True)
class Resource:
    """A column of the amount arrays. `unit` says how messages print it."""

    name: str
    unit: Literal["count", "milli", "bytes"] = "count"
    accelerator: bool = False


class Quantity(NamedTuple):
    resource: Resource
    value: int

    @property
    def number(self) -> str:
        """As kubectl would write it, never rounded down."""
        value = self.value
        if self.resource.unit == "milli":
            return f"{value}m" if value % 1000 else str(value // 1000)
        if self.resource.unit == "bytes":
            power = min(len(_BYTES) - 1, max(0, (value.bit_length() - 1) // 10))
            whole, tenths = divmod(-(-value * 10 // 1024**power), 10)
            return f"{whole}{f'.{tenths}' if tenths else ''}{_BYTES[power]}"
        return str(value)

    def __str__(self) -> str:
        name, _, node_type = self.resource.name.partition("@")
        if node_type:
            return f"{Quantity(replace(self.resource, name=name), self.value)} of type {node_type}"
        noun = "GPU" if name.endswith("/gpu") else {"cpu": "CPU", "pods": "pod slot"}.get(name)
        if noun:
            number = f"{self.value / 1000:.10g}" if self.resource.unit == "milli" else self.number
            return f"{number} {noun}{'' if number == '1' else 's'}"
        return f"{self.number} {'of ' if self.resource.unit == 'bytes' else ''}{name}"


def positive(resources: tuple[Resource, ...], values: list[int]) -> tuple[Quantity, ...]:
    """Those above zero, accelerators first."""
    found = (Quantity(*pair) for pair in zip(resources, values, strict=True) if pair[1] > 0)
    return tuple(sorted(found, key=lambda each: not each.resource.accelerator))


def counted(number: int, noun: str) -> str:
    """As in "1 pod" and "2 pods"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"
