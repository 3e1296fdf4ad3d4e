"""A measurement next to what it is compared with."""

from dataclasses import dataclass, field

from extender.objects.kind import Json


class WrongResult(Exception):
    """The work was not done, or done wrongly, so its speed means nothing."""


@dataclass
class Row:
    work: str
    against: str
    unit: str
    ours: float
    theirs: float
    details: Json = field(default_factory=dict)

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if self.theirs else float("inf")

    def line(self) -> str:
        ours, theirs = (f"{_figure(value)} {self.unit}" for value in (self.ours, self.theirs))
        cells = (
            self.work,
            ours,
            self.against,
            theirs,
            f"{self.ratio:.2f}x" if self.theirs else "-",
        )
        return f"| {' | '.join(cells)} |"


def table(rows: list[Row]) -> str:
    head = ["| Work | Figure | Against | Its figure | Ratio |", "|---" * 5 + "|"]
    return "\n".join([*head, *(row.line() for row in rows)])


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
