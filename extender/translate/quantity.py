"""Kubernetes quantities, such as `500m`, `1.5Gi` and `12e6`, read exactly."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from extender.translate.errors import show

_QUANTITY = re.compile(
    r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]+)|([KMGTPE]i)|([numkMGTPE]?))"
)
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_LONGEST = 100
_NANO = 10**9


class Overflow(ValueError):
    """A well-formed quantity that does not fit 64 bits."""


def parse_quantity(value: object) -> Fraction:
    """The value in whole units, rounded away from zero to nine places as Kubernetes does.

    Takes a string or a JSON number. Raises `ValueError`, or its subclass `Overflow`.
    """
    if isinstance(value, int) and abs(value) >= 2**63:
        raise Overflow(f"{show(value)} does not fit 64 bits")
    if isinstance(value, str | int | float) and len(text := str(value).strip()) <= _LONGEST:
        return _parse(text)
    raise _malformed(value)


def millis(value: object) -> int:
    """Thousandths, rounded up: the precision at which the API server stores resources."""
    quantity = parse_quantity(value)
    if quantity.numerator < 0:
        raise ValueError(f"{show(value)} is negative")
    return -(-quantity.numerator * 1000 // quantity.denominator)


@lru_cache(maxsize=4096)
def _parse(text: str) -> Fraction:
    found = _QUANTITY.fullmatch(text)
    if not found or not (found[2] or found[3]):
        raise _malformed(text)
    sign, whole, places, exponent, binary, decimal = found.groups("")
    power = int(exponent) if exponent else _DECIMAL[decimal]
    # Any exponent past this overflows or rounds to the least value, so the power stays cheap.
    power = max(-3 * _LONGEST, min(3 * _LONGEST, power)) - len(places)
    size = int(whole + places) * Fraction(10) ** power * (1 << _BINARY.get(binary, 0))
    if size > 2**63 - 1:
        raise Overflow(f"{show(text)} does not fit 64 bits")
    size = Fraction(math.ceil(size * _NANO), _NANO)
    return -size if sign == "-" else size


def _malformed(value: object) -> ValueError:
    return ValueError(f"{show(value)} is not a quantity; write it like 2, 500m, 1.5Gi or 4G")
