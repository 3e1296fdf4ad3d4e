"""The one job of a live cluster that a command is to change."""

from dataclasses import replace

from extender.cluster.intake import cluster_of
from extender.objects.group import PodGroup, Ref
from extender.objects.job_state import JobState
from extender.objects.pod import Pod
from extender.objects.team import Team
from extender.planning.teams.rights import bump_uid
from extender.planning.trees.health import job_of
from extender.teams.accounts import accounts_of
from extender.translate.errors import BadInput, show
from extender.translate.kinds import APPS, TEAM
from extender.views.live import Live
from extender.views.source import TREE_KINDS
from extender.views.target import Target, trees_named
from solver.causes import listing


class NamedJob:
    """Raises `BadInput`, as its methods do."""

    def __init__(self, live: Live, target: Target, namespace: str) -> None:
        self.live = live
        owners = (replace(kind, extra=True) for kind in APPS)
        self._objects = live.objects((*TREE_KINDS, *owners), namespace)
        self._cluster = cluster = cluster_of(self._objects)
        self._trees = trees_named(cluster, target, namespace)
        owners_found = {
            owner.ref: tree
            for tree in self._trees
            if (owner := job_of(cluster, tree) or tree.groups.get(tree.root))
        }
        if not owners_found:
            raise BadInput("", f"there is no job {show(target.name)} in namespace {namespace}")
        if len(owners_found) > 1:
            names = listing([f"{ref.kind.lower()}/{ref.name}" for ref in owners_found])
            raise BadInput("", f"{show(target.name)} could be {names}; say which")
        [(self.ref, tree)] = owners_found.items()
        self.uid = bump_uid(cluster, tree)

    def __str__(self) -> str:
        return f"{self.ref.kind} {self.ref.namespace}/{self.ref.name}"

    def must_wait(self) -> None:
        job = self._cluster.controllers.jobs.get(self.ref.uid)
        if job and job.ended:
            raise BadInput("status", "it is not waiting: it has ended", str(self))
        runs = any(any(tree.running()) for tree in self._trees)
        if runs and not any(tree.unbound() for tree in self._trees):
            raise BadInput("status", "it is not waiting: all of its pods run", str(self))

    def holders(self) -> list[Ref]:
        """Every part of it that has the annotation."""
        cluster = self._cluster
        pods = [pod for tree in self._trees for pod in tree.unbound()]
        parts: list[Pod | PodGroup | JobState] = [*pods]
        parts += (group for tree in self._trees for group in tree.groups.values())
        parts += (job for pod in pods for job in cluster.controllers.above(pod))
        parts += filter(None, [cluster.controllers.jobs.get(self.ref.uid)])
        if not (held := list(dict.fromkeys(each.ref for each in parts if each.wishes.held))):
            if (job := cluster.controllers.jobs.get(self.ref.uid)) and job.suspended:
                problem = "it is suspended, and not held. Set this to false to start it"
                raise BadInput("spec.suspend", problem, str(self))
            raise BadInput("metadata.annotations", "it has no gangsat.io/hold", str(self))
        return held

    def team(self) -> tuple[Team, str]:
        """Its Team, or any if it is in none, with that object's version."""
        if (accounts := accounts_of(self._cluster)) is None:
            problem = "a bump is kept on a Team, and there is none that you may read"
            raise BadInput("", problem, str(self))
        name = accounts.teams.of(self.ref.namespace).name or min(accounts.teams.by_name)
        versions = {
            raw["metadata"]["name"]: raw["metadata"]["resourceVersion"]
            for raw in self._objects
            if raw["kind"] == TEAM.name
        }
        return self._cluster.table(Team)["", name], versions[name]
