"""`plan --html`: one page with no script and no outside resource.

It is built as a tree of elements, so the serialiser escapes every name and message.
"""

from collections.abc import Iterable, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement, tostring

from extender.cluster.state import Cluster
from extender.planning.decision import counted
from extender.simulation.planner import Planned
from extender.views.plans import assignments_of, proof_of, victims_of
from extender.views.racks import Picture, PodRole, Rack, Row, Share, picture_of
from extender.views.text import amount, printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LEGEND = {
    PodRole.RUNNING: "keeps running",
    PodRole.VICTIM: "victim",
    PodRole.PLACED: "placed",
    PodRole.LEAVING: "leaving anyway",
    PodRole.HELD: "held for a tree ahead",
}
_OPEN_ROWS = 12  # a longer table starts folded


def page(cluster: Cluster, results: Sequence[Planned]) -> str:
    html = Element("html", lang="en")
    head = _add(html, "head")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    _add(head, "title", "gangsat plan")
    _add(head, "style").text = files(__package__).joinpath("page.css").read_text("utf-8")
    body = _add(html, "body")
    _add(body, "h1", "gangsat plan")
    if not results:
        _add(body, "p", "No tree is pending.")
    for result in results:
        _summary(_add(body, "section", css="plan"), result)
    _picture(_add(body, "section"), picture_of(cluster, results))
    for result in results:
        _tables(body, result)
    return f"<!DOCTYPE html>\n{tostring(html, encoding='unicode', method='html')}\n"


def _add(parent: Element, tag: str, text: object = "", css: str = "", **more: str) -> Element:
    attributes = {
        name: printable(value) for name, value in ({"class": css} | more).items() if value
    }
    element = SubElement(parent, tag, attributes)
    element.text = printable(str(text))
    return element


def _summary(section: Element, result: Planned) -> None:
    decision = result.decision
    title = _add(section, "h2", result.tree.root)
    _add(
        title, "span", decision.outcome, "outcome " + ("fits" if decision.assignments else "waits")
    )
    _add(section, "p", " ".join(filter(None, (f"{decision.message}.", proof_of(decision)))))
    if decision.remedies:
        _add(section, "p", "What would let it start:")
        remedies = _add(section, "ul")
        for remedy in decision.remedies:
            _add(remedies, "li", remedy)


def _picture(section: Element, picture: Picture) -> None:
    rows = [row for rack in picture.racks for row in rack.rows]
    if not rows:
        _add(section, "p", f"No plan touches any of the {picture.all_nodes} nodes.", "aside")
        return
    legend = _add(section, "p", css="legend")
    roles = {share.role for row in rows for share in (*row.before, *row.after)}
    for role, words in _LEGEND.items():
        if role in roles:
            _add(legend, "span", words, f"pod {role}")
    _add(legend, "span", "free", "pod free")
    scope = f"Each bar is a node's {picture.resource}."
    if len(rows) < picture.all_nodes:
        scope += f" Only what the plans touch is shown: {len(rows)} of {picture.all_nodes} nodes"
        scope += f", in {len(picture.racks)} of {picture.all_racks} racks." if picture.key else "."
    _add(legend, "span", scope, "aside")
    for rack in picture.racks:
        _rack(_add(section, "div", css="rack"), rack, picture)


def _rack(grid: Element, rack: Rack, picture: Picture) -> None:
    title = _add(grid, "h3", rack.name or ("Other nodes" if picture.key else "Nodes"))
    label = [picture.key] if rack.name else []
    part = [f"{len(rack.rows)} of {rack.size} nodes"] if len(rack.rows) < rack.size else []
    _add(title, "span", ", ".join(label + part), "aside")
    _add(grid, "div", "Before", "when before")
    _add(grid, "div", "After", "when")
    for row in rack.rows:
        _add(grid, "div", row.node, "node", title=row.node)
        for shares in (row.before, row.after):
            _bar(grid, row, shares, picture.resource)


def _bar(grid: Element, row: Row, shares: list[Share], resource: str) -> None:
    bar = _add(grid, "div", css="bar")
    used = sum(share.amount for share in shares)
    scale = max(row.capacity, used, 1)
    for pod, role, size in shares:
        about = f"{pod.key}: {amount(resource, size)} {resource}, priority {pod.priority}"
        # A marked pod that takes none of this resource still has to be seen.
        width = f"flex:{1000 * size / scale:.4g} 1 0" if size else "flex:0 1 auto"
        _add(bar, "span", pod.name, f"pod {role}", title=about, style=width)
    if used < scale:
        _add(bar, "span", css="rest", style=f"flex:{1000 * (scale - used) / scale:.4g} 1 0")
    _add(grid, "div", f"{amount(resource, used)}/{amount(resource, row.capacity)}", "used")


def _tables(body: Element, result: Planned) -> None:
    decision, root = result.decision, result.tree.root
    if victims := [(pod.key, pod.node, pod.priority, why) for pod, why in victims_of(decision)]:
        title = f"{counted(len(victims), 'victim')} of {root}"
        _table(body, title, ("Victim", "Node", "Priority", "Reason"), victims)
    if assignments := [
        (pod.name, group.name, node) for pod, group, node in assignments_of(decision)
    ]:
        title = f"{counted(len(assignments), 'placement')} of {root}"
        _table(body, title, ("Pod", "Group", "Node"), assignments)


def _table(
    body: Element, title: str, header: Iterable[str], rows: Sequence[Sequence[object]]
) -> None:
    details = _add(body, "details", open="open" if len(rows) <= _OPEN_ROWS else "")
    _add(details, "summary", title)
    table = _add(details, "table")
    for tag, cells in (("th", header), *(("td", row) for row in rows)):
        line = _add(table, "tr")
        for cell in cells:
            _add(line, tag, cell)
