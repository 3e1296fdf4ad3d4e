"""Durations as Kubernetes writes them, such as `90s` or `1h30m`, and days as in `3d`."""

import math
import re

from extender.objects.names import MAX_RUNTIME_ANNOTATION
from extender.translate.errors import show
from extender.translate.fields import Fields

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9]{1,18}(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d)"


def parse_duration(text: str) -> float | None:
    """Seconds, or None if `text` is no duration or a negative one."""
    if text != "0" and not re.fullmatch(f"({_PART})+", text):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))


def read_max_runtime(annotations: Fields) -> tuple[float, tuple[str, ...]]:
    """Seconds or infinity, with a note if it cannot be read: without it nothing is borrowed."""
    if (value := annotations.raw.get(MAX_RUNTIME_ANNOTATION)) is None:
        return math.inf, ()
    if seconds := parse_duration("".join(str(value)[:100].lower().split())):
        return seconds, ()
    problem = f"{show(value)} is not a duration such as 90s or 1h30m"
    return math.inf, (f"{MAX_RUNTIME_ANNOTATION} is ignored: {problem}",)
