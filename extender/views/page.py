"""The pages of `plan` and `simulate`, which have no script and no outside resource."""

from collections.abc import Sequence
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from extender.cluster.state import Cluster
from extender.planning.decision import counted
from extender.simulation.planner import Planned
from extender.views import plots
from extender.views.plans import assignments_of, proof_of, victims_of
from extender.views.racks import PodRole, picture_of
from extender.views.simulation import HEADER, Simulated
from extender.views.text import amount, printable

_LEGEND = {
    PodRole.RUNNING: "keeps running",
    PodRole.VICTIM: "victim",
    PodRole.PLACED: "placed",
    PodRole.LEAVING: "leaving anyway",
    PodRole.HELD: "held for a tree ahead",
}
_TEMPLATES = Environment(
    loader=PackageLoader(__package__, ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    # What a macro returns is markup already.
    finalize=lambda value: value if hasattr(value, "__html__") else printable(str(value)),
)


def page(cluster: Cluster, results: Sequence[Planned]) -> str:
    picture = picture_of(cluster, results)
    rows = [row for rack in picture.racks for row in rack.rows]
    roles = {share.role for row in rows for share in (*row.before, *row.after)}
    return _TEMPLATES.get_template("page.html").render(
        results=results,
        picture=picture,
        rows=rows,
        legend=[(role, words) for role, words in _LEGEND.items() if role in roles],
        amount=partial(amount, picture.resource),
        counted=counted,
        proof_of=proof_of,
        victims_of=victims_of,
        assignments_of=assignments_of,
    )


def simulation_page(result: Simulated) -> str:
    size = {"width": plots.WIDTH, "height": plots.HEIGHT}
    template = _TEMPLATES.get_template("simulation.html")
    return template.render(result=result, header=HEADER, plots=plots.plots_of(result), **size)
