"""The pages of `plan` and `simulate`, and the drawing that `gangsat ui` shares with them."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from extender.objects.kind import Json
from extender.simulation.planner import Planned
from extender.views import plots
from extender.views.plans import assignments_of, proof_of, victims_of
from extender.views.racks import Picture
from extender.views.removal import Removal, destination
from extender.views.simulation import Comparison
from extender.views.text import amount, duration, printable, stamp
from solver.amounts import counted

# Widths are classes, since the live page allows no inline style.
STEPS = 64


def width(size: int, whole: int) -> str:
    """The class of a part of a bar. Whatever takes room at all can be seen."""
    return f"w{min(STEPS, max(1, round(STEPS * size / max(whole, 1))))}" if size > 0 else "w0"


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    # What a macro returns is markup already.
    finalize=lambda value: value if hasattr(value, "__html__") else printable(str(value)),
)
TEMPLATES.globals.update(
    STEPS=STEPS,
    amount=amount,
    assignments_of=assignments_of,
    counted=counted,
    duration=duration,
    proof_of=proof_of,
    stamp=stamp,
    victims_of=victims_of,
    width=width,
)


def drawing(results: Sequence[Planned], picture: Picture) -> str:
    """The outcomes, the racks before and after, and the tables, as markup."""
    macros: Any = TEMPLATES.get_template("drawing.html").module
    markup: str = macros.plans(results, picture)
    return markup


def page(
    results: Sequence[Planned], picture: Picture, gone: Removal, displaced: Sequence[Json]
) -> str:
    """`plan --html`: one file, with no script and no outside resource."""
    facts = {"gone": gone, "displaced": displaced, "destination": destination}
    return TEMPLATES.get_template("plan.html").render(facts, drawing=drawing(results, picture))


def simulation_page(result: Comparison) -> str:
    size = {"width": plots.WIDTH, "height": plots.HEIGHT}
    template = TEMPLATES.get_template("simulation.html")
    return template.render(result=result, plots_of=plots.plots_of, **size)
