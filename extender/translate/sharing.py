"""Bounded caches that let records share equal values.

`sys.intern` would not do: some versions of Python never free what it holds.
"""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar, cast

import orjson

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)

_SMALL = 4096  # bytes of JSON; larger values go to a much shorter cache


def pool(size: int) -> Callable[[H], H]:
    """A function that returns the recently seen equal of its argument, if there is one."""
    return cast(Callable[[H], H], lru_cache(maxsize=size, typed=True)(lambda value: value))


_texts: Callable[[str], str] = pool(1 << 15)


def share(text: str) -> str:
    return _texts(text) if len(text) < 320 else text


def by_content(size: int) -> Callable[[Callable[[Any], T]], Callable[[Any], T]]:
    """Caches a pure function of a JSON value by that value's serialised form."""

    def decorate(function: Callable[[Any], T]) -> Callable[[Any], T]:
        def decoded(blob: bytes) -> T:
            return function(orjson.loads(blob))

        small, large = lru_cache(maxsize=size)(decoded), lru_cache(maxsize=32)(decoded)

        def cached(value: Any) -> T:
            try:
                blob = orjson.dumps(value)
            except TypeError:
                return function(value)
            # Adding a byte copies the text out of orjson's much larger buffer.
            return (small if len(blob) <= _SMALL else large)(blob + b" ")

        return cached

    return decorate
