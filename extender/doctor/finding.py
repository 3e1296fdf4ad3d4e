"""What a check reports."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Literal, TypeAlias

from extender.objects.kind import Json


@dataclass(frozen=True, slots=True)
class Finding:
    """An error breaks scheduling or one of its promises. A warning may, or was not checked."""

    level: Literal["ok", "warning", "error"]
    check: str
    message: str
    fix: str = ""


Findings: TypeAlias = Iterator[Finding]
error, warning, ok = partial(Finding, "error"), partial(Finding, "warning"), partial(Finding, "ok")


def unless_any(problems: Iterable[Finding], check: str, message: str) -> list[Finding]:
    return list(problems) or [ok(check, message)]


def some(names: Iterable[str], most: int = 3) -> str:
    listed = sorted(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def document(findings: Sequence[Finding]) -> Json:
    return {"findings": [asdict(each) for each in findings]}


def lines(findings: Sequence[Finding]) -> Iterator[str]:
    for each in findings:
        yield f"{each.level:<9}{each.check:<11}{each.message}"
        if each.fix:
            yield f"{'':<20}Fix: {each.fix}"
