"""The map: blocks of racks of nodes, each node a bar of who has its room."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from extender.scheduling.viewing.node_states import NodeState
from extender.simulation.planner import Planned
from extender.ui.overview import Occupant, Overview
from extender.ui.templating import TEMPLATES
from extender.views.names import labels_of
from extender.views.racks import LABEL, SMALL, PodRole, Share
from extender.views.text import amount

COLOURS = 10  # as in app.css
_MEDIUM = 800  # nodes, above which each is a small square
_RACK_LABEL = {"large": 20, "medium": 13, "small": 10}  # characters
_NAMED = 4  # jobs in a node's tooltip
_NOW = tuple(PodRole)
_AFTER = PodRole.RUNNING, PodRole.PLACED, PodRole.HELD, PodRole.VICTIM, PodRole.LEAVING


class Palette:
    """Gives each name the colour that is least in use, which it keeps for as long as it lasts."""

    def __init__(self) -> None:
        self._colours: dict[str, int] = {}

    def update(self, names: Collection[str]) -> None:
        self._colours = {name: each for name, each in self._colours.items() if name in names}
        uses = Counter(dict.fromkeys(range(COLOURS), 0))
        uses.update(self._colours.values())
        for name in sorted(name for name in names if name not in self._colours):
            self._colours[name] = colour = min(uses, key=uses.__getitem__)
            uses[colour] += 1

    def style(self, name: str) -> str:
        return f"c{self._colours[name]}" if name in self._colours else ""


class Tile(NamedTuple):
    node: str
    label: str
    capacity: int
    shares: tuple[Share, ...]
    condition: str
    style: str
    summary: str


class DrawnRack(NamedTuple):
    html: str
    used: int
    capacity: int


class Emphasis:
    """What stands out from the rest: some jobs, some nodes, and whatever some plans touch."""

    def __init__(
        self,
        overview: Overview,
        jobs: Iterable[str] = (),
        nodes: Iterable[str] = (),
        plans: Sequence[Planned] = (),
    ) -> None:
        self.jobs, self.nodes = overview.jobs.keys() & jobs, overview.nodes.keys() & nodes
        victims = [pod for plan in plans for pod in plan.decision.victim_pods]
        self.victims = {pod.uid for pod in victims}
        self.placed: dict[str, list[Occupant]] = defaultdict(list)
        paid: set[Hashable] = set()
        for plan in plans:
            for pod, _, node in plan.decision.assignments:
                size, job = overview.measure.size(pod, paid), str(plan.tree.root)
                self.placed[node].append(Occupant(pod, node, job, PodRole.PLACED, size))
        self.touched = {each.node for job in self.jobs for each in overview.jobs[job].occupants}
        self.touched.update(self.nodes, self.placed, (pod.node for pod in victims))


class Painter:
    """Of one overview. A rack in which nothing stands out is drawn once, for every link."""

    def __init__(self, overview: Overview, palette: Palette, *, by_team: bool) -> None:
        count = len(overview.nodes)
        self.size = "large" if count <= SMALL else "medium" if count <= _MEDIUM else "small"
        self.palette, self._overview = palette, overview
        owners = {name: job.team if by_team else name for name, job in overview.jobs.items()}
        uses = Counter[str]()
        for name, job in overview.jobs.items():
            if job.running:
                uses[owners[name]] += job.running
        self.largest = uses.most_common()
        palette.update({*uses, *(team.name for team in overview.teams if by_team)} - {""})
        self._styles = {name: palette.style(owner) for name, owner in owners.items()}
        self._labels = labels_of(overview.nodes, LABEL) if self.size == "large" else {}
        racks = (rack for racks in overview.blocks.values() for rack in racks)
        self._rack_labels = labels_of(racks, _RACK_LABEL[self.size])
        self._plain: dict[tuple[str, str], DrawnRack] = {}

    def blocks(self, emphasis: Emphasis) -> Iterator[tuple[str, list[DrawnRack]]]:
        for block, racks in self._overview.blocks.items():
            drawn = []
            for name, nodes in racks.items():
                kept = self._plain if emphasis.touched.isdisjoint(nodes) else {}
                if (block, name) not in kept:
                    kept[block, name] = self._rack(name, nodes, emphasis)
                drawn.append(kept[block, name])
            yield block, drawn

    def _rack(self, name: str, nodes: list[str], emphasis: Emphasis) -> DrawnRack:
        overview, labelled = self._overview, self.size == "large"
        tiles = [_drawn(self.tile(node, emphasis, labelled=labelled), labelled) for node in nodes]
        there = (each for node in nodes for each in overview.on_node.get(node, ()))
        used = sum(each.amount for each in there if each.role is not PodRole.HELD)
        capacity = sum(overview.capacity[node] for node in nodes)
        heading = name, self._rack_labels[name], overview.keys[1]
        html = _macros().rack(*heading, tiles, overview.resource, used, capacity)
        return DrawnRack(html, used, capacity)

    def tile(self, node: str, emphasis: Emphasis, *, labelled: bool) -> Tile:
        overview, lit = self._overview, node in emphasis.nodes
        roles: dict[PodRole, dict[str, int]] = defaultdict(dict)
        occupants = *overview.on_node.get(node, ()), *emphasis.placed.get(node, ())
        for pod, _, job, role, size, _ in occupants:
            role = PodRole.VICTIM if pod.uid in emphasis.victims else role
            if size or role is not PodRole.RUNNING:
                roles[role][job] = roles[role].get(job, 0) + size
        capacity, state = overview.capacity[node], overview.states[node]
        closed = "" if state is NodeState.READY else str(state)
        marks = [f"has-{role}" for role in roles if role is not PodRole.RUNNING]
        marks += ["closed"] * bool(closed) + ["on"] * (node in emphasis.touched)
        parts = [
            f"{job} {amount(overview.resource, size)}"
            + ("" if role is PodRole.RUNNING else f" ({role})")
            for role, jobs in roles.items()
            for job, size in sorted(jobs.items())
        ]
        more = f" and {len(parts) - _NAMED} more" if len(parts) > _NAMED else ""
        summary = f"{node}{closed and f' ({closed})'}: {', '.join(parts[:_NAMED]) or 'free'}{more}"
        shares = self._shares(roles, capacity, emphasis, labelled, lit)
        return Tile(
            node, self._labels.get(node, ""), capacity, shares, closed, " ".join(marks), summary
        )

    def _shares(
        self,
        roles: dict[PodRole, dict[str, int]],
        room: int,
        emphasis: Emphasis,
        labelled: bool,
        lit: bool,
    ) -> tuple[Share, ...]:
        """Those who come and those who go may share room. A pasted plan shows who comes; else the
        bar shows who is there now, and the node's outline that more is held."""
        merged: dict[tuple[PodRole, str, str], int] = {}
        for role in _AFTER if PodRole.PLACED in roles else _NOW:
            for job, size in sorted(roles[role].items()) if role in roles else ():
                if (size := min(size, room)) <= 0:
                    continue
                room -= size
                planned = role is PodRole.PLACED or (role is PodRole.VICTIM and emphasis.victims)
                on = " on" if lit or planned or job in emphasis.jobs else ""
                key = role, self._styles.get(job, "") + on, job if labelled else ""
                merged[key] = merged.get(key, 0) + size
        resource = self._overview.resource
        return tuple(
            Share(
                job.partition("/")[2],
                role,
                size,
                job and f"{job}: {amount(resource, size)} {resource}, {role}",
                "" if role is PodRole.PLACED else job,
                style,
            )
            for (role, style, job), size in merged.items()
        )


def _macros() -> Any:
    return TEMPLATES.get_template("rack.html").module


@lru_cache(16384)
def _drawn(tile: Tile, labelled: bool) -> Any:
    """Few nodes change from one overview to the next."""
    return _macros().tile(tile, labelled)
