"""What a link asks for, and the jobs and nodes that it picks out. The address holds all state."""

from collections.abc import Mapping
from typing import NamedTuple

from extender.ui.overview import JobUse, Overview, condition

_LONGEST = 520  # a namespace, a slash and a name fit


class Query(NamedTuple):
    job: str = ""
    node: str = ""
    team: str = ""
    plan: str = ""  # the token of a pasted manifest's plan, or "new"
    q: str = ""
    colour: str = ""
    resource: str = ""

    @staticmethod
    def of(parameters: Mapping[str, str]) -> "Query":
        return Query(*(parameters.get(name, "").strip()[:_LONGEST] for name in Query._fields))


class Focus:
    """`jobs` and `nodes` are what the search or the team finds. `finds` says if there is either."""

    def __init__(self, overview: Overview, query: Query) -> None:
        self._overview, self._team, self._words = overview, query.team, query.q.lower().split()
        self.finds = bool(self._words or self._team)
        self.jobs: dict[str, JobUse] = {}
        self.nodes: list[str] = []
        if self.finds:
            self.jobs = {name: job for name, job in overview.jobs.items() if self._finds(job)}
        if self._words and not self._team:
            self.nodes = [
                node
                for block, racks in overview.blocks.items()
                for rack, nodes in racks.items()
                for node in nodes
                if self._says(node, rack, block, condition(overview.nodes[node]))
            ]
        self.queue = [
            each
            for each in overview.view.queue
            if not self.finds or str(each.tree.root) in self.jobs
        ]
        self.history = [
            each
            for each in overview.history
            if self._within(each.subject.partition("/")[0])
            and self._says(each.subject, each.message)
        ]

    def _says(self, *texts: str) -> bool:
        """Whether each word of the search is in one of these."""
        text = " ".join(texts).lower()
        return all(word in text for word in self._words)

    def _within(self, namespace: str) -> bool:
        return not self._team or self._team in self._overview.owners_of(namespace)

    def _finds(self, job: JobUse) -> bool:
        state = job.queued.report.status if job.queued else "running"
        return self._within(job.namespace) and (
            not self._words
            or self._says(job.name, job.team, state, *(each.pod.name for each in job.occupants))
        )
