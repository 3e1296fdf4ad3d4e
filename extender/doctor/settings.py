"""How gangsat and its scheduler are started, as far as their pod specs tell."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from extender.objects.kind import Json
from extender.objects.policy import Policy


@dataclass(frozen=True, slots=True)
class Serving:
    """The flags of `gangsat serve` that a scheduler's configuration has to agree with."""

    schedulers: frozenset[str] | None = None  # None: unknown
    pool: str = ""
    bind_timeout: float = Policy().bind_timeout


def serving(words: Sequence[str]) -> Serving:
    timeout = Serving().bind_timeout
    for text in values(words, "--bind-timeout"):
        try:
            timeout = float(text)
        except ValueError:
            timeout = math.inf
    return Serving(
        frozenset(values(words, "--scheduler-name") or ["gangsat"]),
        ["", *values(words, "--node-selector")][-1],
        timeout,
    )


def command_of(container: Json) -> list[str]:
    """Also takes apart a command that is wrapped in `sh -c`."""
    words = [*container.get("command", ()), *container.get("args", ())]
    return " ".join(words).split() if "-c" in words[:2] else words


def values(words: Sequence[str], flag: str) -> list[str]:
    """From both `--flag=value` and `--flag value`."""
    pairs = zip(words, [*words[1:], ""], strict=False)
    return [
        after if word == flag else word.removeprefix(f"{flag}=")
        for word, after in pairs
        if word == flag or word.startswith(f"{flag}=")
    ]


def gates_on(words: Sequence[str]) -> dict[str, bool]:
    pairs = (
        pair.partition("=") for text in values(words, "--feature-gates") for pair in text.split(",")
    )
    return {
        name.strip().removeprefix("kube:"): value.strip().lower() in ("1", "t", "true")
        for name, _, value in pairs
    }


def minor_of(text: str) -> int | None:
    """The 34 of a version such as v1.34.3-gke.1, or of an image with such a tag."""
    found = re.search(r"(?:^|:)v?1\.(\d{1,3})\b", text)
    return int(found[1]) if found else None
