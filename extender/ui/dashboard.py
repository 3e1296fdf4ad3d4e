"""The page for a link, drawn from the latest overview."""

import secrets
import time
from collections.abc import Iterable
from functools import partial

from extender.cluster.state import Cluster
from extender.objects.kind import Json
from extender.planning.trees.tree import Tree
from extender.planning.trees.waiting import as_queued
from extender.scheduling.viewing.recorded import recorded_view
from extender.ui.focus import Focus, Query
from extender.ui.map import Emphasis, Painter, Palette
from extender.ui.mirror import Contact, Mirror
from extender.ui.overview import JobUse, Overview
from extender.ui.templating import TEMPLATES, number, unit_of
from extender.ui.trial import Trials
from extender.views.racks import PodRole
from extender.views.remedies import with_remedies
from extender.views.target import parse_target, trees_named
from extender.views.text import natural

_AGES_AFTER = 5.0  # seconds, after which the times on the page are due even if nothing has changed
_REST = 2  # times as long as an overview took to draw, before the next: watches need their share
_REMEMBERED = 16  # pages that a browser may still show

_Racks = dict[tuple[tuple[str, str], int, int], str]  # by the map's keys, block and rack


class Dashboard:
    def __init__(self, mirror: Mirror, trials: Trials) -> None:
        self._mirror, self._trials = mirror, trials
        self._palettes = {"team": Palette(), "job": Palette()}
        self._overviews: dict[str, Overview] = {}  # by resource
        self._painters: dict[tuple[Overview, str], Painter] = {}
        self._sent: dict[str, _Racks] = {}  # by tag
        self._edition = ""
        self._changes, self._made_at, self._took = -1, 0.0, 0.0

    def page(self, query: Query, shown: str = "") -> tuple[str, str | None]:
        """A tag and the page, or None if `shown` is that tag. Nothing is computed until now.

        The racks that are as in the page `shown` are left out, which is most of a large one.
        """
        mirror, began = self._mirror, time.monotonic()
        age = began - self._made_at
        aged = age >= _AGES_AFTER and mirror.contact is Contact.LIVE
        if (aged or mirror.changes != self._changes) and age >= (1 + _REST) * self._took:
            self._overviews, self._painters = {}, {}
            self._changes, self._made_at = mirror.changes, began
            self._edition = secrets.token_hex(8)
        tag = f'"{self._edition}{hash((query, mirror.contact, mirror.problem)):+x}"'
        if tag == shown:
            return tag, None
        facts: Json = {"mirror": mirror, "query": query, "tag": tag, "overview": None}
        if mirror.contact is not Contact.READING:
            facts |= self._facts(query, shown, tag)
        html = TEMPLATES.get_template("page.html").render(facts)
        if self._made_at == began:
            self._took = time.monotonic() - began
        return tag, html

    def _overview(self, resource: str) -> Overview:
        mirror = self._mirror
        for overview in self._overviews.values():
            resource = resource if resource in overview.resources else overview.resources[0]
        if (known := self._overviews.get(resource)) is None:
            known = Overview(mirror.cluster, mirror.now(), resource, mirror.levels(), mirror.pool())
            self._overviews[known.resource] = known
        return known

    def _painter(self, overview: Overview, colour: str) -> Painter:
        if (overview, colour) not in self._painters:
            painter = Painter(overview, self._palettes[colour], by_team=colour == "team")
            self._painters[overview, colour] = painter
        return self._painters[overview, colour]

    def _facts(self, query: Query, shown: str, tag: str) -> Json:
        overview = self._overview(query.resource)
        focus, trial = Focus(overview, query), self._trials.kept.get(query.plan)
        usual = "team" if overview.teams else "job"
        colour = query.colour if query.colour in self._palettes else usual
        plans = (
            [each for each in trial.answer.results if each.decision.assignments] if trial else []
        )
        chosen = bool(query.job or query.node or plans)
        job = self._job(overview, query.job) if query.job else None
        jobs: Iterable[str] = [job["name"] if job else ""] if chosen else focus.jobs
        emphasis = Emphasis(overview, jobs, [query.node] if chosen else focus.nodes, plans)
        painter = self._painter(overview, colour)
        blocks = list(painter.blocks(emphasis))
        before = self._sent.get(shown, {})
        self._sent[tag] = racks = {
            (overview.keys, i, j): rack.html
            for i, (_, block) in enumerate(blocks)
            for j, rack in enumerate(block)
        }
        if len(self._sent) > _REMEMBERED:
            del self._sent[next(iter(self._sent))]
        return {
            "overview": overview,
            "focus": focus,
            "colour_by": colour,
            "painter": painter,
            "emphasis": emphasis,
            "blocks": blocks,
            "unchanged": {place[1:] for place, html in racks.items() if before.get(place) == html},
            "trial": trial,
            "job": job,
            "size": partial(number, overview.resource),
            "unit": unit_of(overview.resource),
        }

    def _job(self, overview: Overview, name: str) -> Json | None:
        """By any name that `explain` takes. Of a deleted job, its history may be left."""
        cluster, use = self._mirror.cluster, overview.jobs.get(name)
        queued = use.queued if use else None
        if queued is None and (tree := _tree_named(cluster, name, use)):
            use = overview.by_root.get(tree.root)
            queued = (use and use.queued) or recorded_view(cluster, overview.now, [tree]).queue[0]
            name = use.name if use else str(tree.root)
        root = queued and queued.tree.groups.get(queued.tree.root)
        # A name outlasts its job, so it counts only where there is no UID to go by.
        history = [
            each
            for each in overview.history
            if (each.about == root.ref.uid if root and root.ref.uid else each.subject == name)
        ]
        if not (use or queued or history):
            return None
        born = cluster.controllers.jobs.get(root.ref.uid, root).created if root else 0.0
        tree_root = queued.tree.root if queued else None
        bound = (each for each in (use.occupants if use else ()) if each.role is not PodRole.HELD)
        return {
            "name": name,
            "use": use,
            "queued": queued and with_remedies(cluster, overview.view, queued, overview.pool),
            "history": history,
            "holds": [held for held in overview.view.holds if held.root == tree_root],
            "pods": sorted(bound, key=lambda each: natural(each.pod.name)),
            "mentions": [e for e in overview.history if e.at >= born and name in e.message.split()],
        }


def _tree_named(cluster: Cluster, name: str, use: JobUse | None) -> Tree | None:
    if use and use.root.api:
        return as_queued(cluster, use.root)
    namespace, _, rest = name.partition("/")
    trees = trees_named(cluster, parse_target(rest), namespace)
    return min(trees, key=lambda tree: str(tree.root) != name, default=None)
