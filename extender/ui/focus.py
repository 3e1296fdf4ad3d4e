"""What a link asks for, and the jobs and nodes that it picks out. The address holds all state."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from extender.ui.overview import JobUse, Overview

_LONGEST = 520  # a namespace, a slash and a name fit
_NUMBERED = re.compile(r"(.*[-_./])?[a-z]*[0-9]+")


class Query(NamedTuple):
    job: str = ""
    node: str = ""
    team: str = ""
    namespace: str = ""
    plan: str = ""  # the token of a pasted manifest's plan, or "new"
    q: str = ""
    colour: str = ""
    resource: str = ""

    @staticmethod
    def of(parameters: Mapping[str, str]) -> "Query":
        return Query(*(parameters.get(name, "").strip()[:_LONGEST] for name in Query._fields))


class Focus:
    """`jobs` and `nodes` are what the search, team or namespace finds. `finds` says if any does."""

    def __init__(self, overview: Overview, query: Query) -> None:
        self._overview, self._query, words = overview, query, query.q.lower().split()
        # A number is matched whole, so that block-1 is not block-10.
        self._patterns = [
            re.compile(re.escape(word) + ("(?![0-9])" if _NUMBERED.fullmatch(word) else ""))
            for word in words
        ]
        self.finds = bool(words or query.team or query.namespace)
        self.jobs: dict[str, JobUse] = {}
        self.nodes: list[str] = []
        if self.finds:
            self.jobs = {name: job for name, job in overview.jobs.items() if self._finds(job)}
        if words and not (query.team or query.namespace):
            self.nodes = self._nodes(set(words))
        self.queue = [
            each
            for each in overview.view.queue
            if not self.finds or overview.by_root[each.tree.root].name in self.jobs
        ]
        self.history = [
            each
            for each in overview.history
            if self._within(each.subject.partition("/")[0])
            and self._says(each.subject, each.message)
        ]

    def _nodes(self, words: set[str]) -> list[str]:
        """A word that is the whole name of a node, rack or block finds that one alone."""
        places = [
            (node, (node.lower(), rack.lower(), block.lower()))
            for block, racks in self._overview.blocks.items()
            for rack, nodes in racks.items()
            for node in nodes
        ]
        exact = words.intersection(name for _, names in places for name in names)
        return [
            node
            for node, names in places
            if exact.issubset(names) and self._says(*names, self._overview.states[node])
        ]

    def _says(self, *texts: str) -> bool:
        """Whether each word of the search is in one of these."""
        text = " ".join(texts).lower()
        return all(pattern.search(text) for pattern in self._patterns)

    def _within(self, namespace: str) -> bool:
        team, only = self._query.team, self._query.namespace
        return only in ("", namespace) and (not team or team in self._overview.owners_of(namespace))

    def _finds(self, job: JobUse) -> bool:
        if not (within := self._within(job.root.namespace)) or not self._patterns:
            return within
        pods = [each.pod.name for each in job.occupants]
        if job.queued:
            pods += [pod.name for pod in job.queued.tree.unbound()]
        return self._says(job.name, job.team, self._overview.state_of(job), *pods)
