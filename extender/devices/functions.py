"""The functions that Kubernetes adds to CEL, as far as device selectors use them."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from celpy import celtypes
from semver import Version

from extender.translate.quantity import parse_quantity


@dataclass(frozen=True, slots=True)
class Opaque:
    """A quantity or a version. It equals only its own kind, and CEL's operators do not order it."""

    value: Fraction | Version

    def __eq__(self, other: object) -> bool:
        return _compare(self, other) == 0


def _compare(left: Any, right: Any) -> int:
    a, b = left.value, right.value
    if type(a) is not type(b):
        raise TypeError
    return int(a > b) - int(a < b)


def _quantity(opaque: Opaque | int) -> Fraction:
    value = opaque.value if isinstance(opaque, Opaque) else opaque
    if not isinstance(value, Fraction | celtypes.IntType):
        raise TypeError
    return value if isinstance(value, Fraction) else Fraction(int(value))


def _whole(opaque: Opaque) -> celtypes.IntType:
    if _quantity(opaque).denominator != 1:
        raise ValueError
    return celtypes.IntType(int(_quantity(opaque)))


def _parses(parse: Callable[[str], object]) -> Callable[[str], celtypes.BoolType]:
    def test(text: str) -> celtypes.BoolType:
        try:
            parse(str.__str__(text))
        except ValueError:
            return celtypes.BoolType(False)
        return celtypes.BoolType(True)

    return test


def _ascii(change: Callable[[bytes], bytes]) -> Callable[[str], celtypes.StringType]:
    return lambda text: celtypes.StringType(change(text.encode()).decode())


def _split(text: str, separator: str) -> celtypes.ListType:
    return celtypes.ListType(map(celtypes.StringType, str.split(text, separator)))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "quantity": lambda text: Opaque(parse_quantity(str.__str__(text))),
    "isQuantity": _parses(parse_quantity),
    "semver": lambda text: Opaque(Version.parse(str.__str__(text))),
    "isSemver": _parses(Version.parse),
    "compareTo": lambda a, b: celtypes.IntType(_compare(a, b)),
    "isGreaterThan": lambda a, b: celtypes.BoolType(_compare(a, b) > 0),
    "isLessThan": lambda a, b: celtypes.BoolType(_compare(a, b) < 0),
    "add": lambda a, b: Opaque(_quantity(a) + _quantity(b)),
    "sub": lambda a, b: Opaque(_quantity(a) - _quantity(b)),
    "sign": lambda a: celtypes.IntType((_quantity(a) > 0) - (_quantity(a) < 0)),
    "isInteger": lambda a: celtypes.BoolType(_quantity(a).denominator == 1),
    "asInteger": _whole,
    "asApproximateFloat": lambda a: celtypes.DoubleType(float(_quantity(a))),
    "major": lambda a: celtypes.IntType(a.value.major),
    "minor": lambda a: celtypes.IntType(a.value.minor),
    "patch": lambda a: celtypes.IntType(a.value.patch),
    "lowerAscii": _ascii(bytes.lower),
    "upperAscii": _ascii(bytes.upper),
    "trim": lambda text: celtypes.StringType(str.strip(text)),
    "split": _split,
}
