"""The replays of one `gangsat simulate`. All are prepared first, so bad input costs no work."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from extender.cli.options import reading, say
from extender.cli.setups import Setup
from extender.cluster.intake import cluster_of
from extender.cluster.state import Cluster
from extender.files import load, yaml_writer
from extender.files.histories import JobHistory
from extender.files.histories.reader import MAX_PODS
from extender.objects.kind import Json
from extender.objects.submission import Priorities, Submission
from extender.objects.team import Team
from extender.simulation import hardware
from extender.simulation.accounts import by_team, proposed_teams, teams_of
from extender.simulation.replay import MOST_IN_VAIN, Simulator
from extender.translate.errors import BadInput
from extender.views.progress import Progress
from extender.views.simulation import Comparison, Simulated, as_replayed, understood
from solver.amounts import counted


class _Prepared(NamedTuple):
    setup: Setup
    cluster: Cluster
    gpus_by_node: list[int]
    jobs: list[Submission]


class Replays:
    def __init__(self, history: JobHistory, resource: str) -> None:
        self._history, self._resource = history, resource
        self._prepared: dict[str, _Prepared] = {}
        self._objects: dict[str, list[Json]] = {}  # by file, as standard input is read only once
        self._remarks: list[str] = []
        self._tell(understood(history))

    def propose(self, setup: Setup, path: Path) -> Setup:
        """Writes Teams for that cluster, and gives the setup that reads them."""
        if any(Path(file).resolve() == path.resolve() for file in setup.files):
            raise BadInput("", "is also read with -f; name another file", f"--propose-teams {path}")
        gpus = sum(map(sum, self._cluster(setup)[1].values()))
        teams = proposed_teams(self._history.jobs, gpus, self._resource)
        title = f"# {gpus} GPUs, shared out by each namespace's GPU-hours in the history.\n"
        write(path, title + yaml_writer.dump(teams), "w", "--propose-teams")
        self._tell([f"wrote {counted(len(teams), 'Team')} to {path}"])
        return replace(setup, files=[*setup.files, str(path)])

    def add(self, name: str, setup: Setup, *, only_its_teams: bool = False) -> None:
        """With `only_its_teams`, the Teams are those of its last file."""
        cluster, sizes = self._cluster(setup, only_its_teams)
        jobs = hardware.fitted([_under(setup, job) for job in self._history.jobs], sizes)
        if (large := max(jobs, key=lambda job: job.pods)).pods > MAX_PODS:
            problem = (
                f"would have {large.pods:,} pods on these nodes, and the limit is {MAX_PODS:,}"
            )
            raise BadInput("", f"the job of line {large.line} {problem}")
        self._tell(as_replayed(self._history.jobs, jobs, list(sizes)), name)
        gpus = [gpus for each in sizes.values() for gpus in each]
        self._prepared[name] = _Prepared(setup, cluster, gpus, jobs)

    def run(self, progress: Progress) -> Comparison:
        """Rows are by team, unless the policies that have Teams group the jobs differently."""
        namespaces = {job.namespace for job in self._history.jobs}
        found = [teams_of(each.cluster, namespaces) for each in self._prepared.values()]
        teams = next(filter(None, found), None)
        teams = teams if all(each in (None, teams) for each in found) else None
        runs = [self._replay(name, teams, progress) for name in self._prepared]
        return Comparison(self._history, runs, "team" if teams else "namespace", self._remarks)

    def _replay(self, name: str, teams: dict[str, str] | None, progress: Progress) -> Simulated:
        setup, cluster, gpus, jobs = self._prepared[name]

        def show(came: int, ended: int) -> None:
            progress.rename(f"{name}: {came:,} of {len(jobs):,} jobs submitted, {ended:,} finished")

        progress.step(name)
        fates = Simulator(cluster, setup.policy, self._resource).run(jobs, show)
        count = len(cluster.table(Team))
        return Simulated(name, setup.flags(), count, fates, gpus, by_team(fates, teams))

    def _cluster(
        self, setup: Setup, only_last_teams: bool = False
    ) -> tuple[Cluster, dict[str, list[int]]]:
        objects: list[Json] = []
        for file in setup.files:
            objects = [raw for raw in objects if not (only_last_teams and raw["kind"] == "Team")]
            objects += self._read(file)
        cluster = cluster_of(raw for raw in objects if not (setup.nodes and raw["kind"] == "Node"))
        cluster.set_type_label(setup.policy.node_type_label)
        for node_type, (count, gpus) in setup.node_sets().items():
            hardware.add_nodes(cluster, count, gpus, self._resource, node_type)
        hardware.open_to_jobs(cluster)
        if not (sizes := hardware.gpus_by_type(cluster, setup.policy, self._resource)):
            advice = "give --nodes N or -f SNAPSHOT"
            advice = "see --resource and --node-selector" if cluster.nodes.by_name else advice
            raise BadInput("", f"no usable node has {self._resource}: {advice}")
        return cluster, sizes

    def _read(self, file: str) -> list[Json]:
        if file not in self._objects:
            with reading():
                objects = load([file], [raw for each in self._objects.values() for raw in each])
            if pods := sum(raw["kind"] == "Pod" for raw in objects):
                self._tell([f"the cluster starts empty, without the files' {counted(pods, 'pod')}"])
            self._objects[file] = objects
        return [raw for raw in self._objects[file] if raw["kind"] in ("Namespace", "Team", "Node")]

    def _tell(self, lines: Iterable[str], policy: str = "") -> None:
        """What holds for the first policy is not said again for the others."""
        for line in lines:
            if line not in self._remarks:
                self._remarks.append(f"{policy}: {line}" if policy and self._prepared else line)
                say(self._remarks[-1])


def unfinished(result: Comparison) -> Iterator[str]:
    for run in result.runs:
        policy = f"{run.name}: " if len(result.runs) > 1 else ""
        for given_up, what in (
            (False, "could not run even on the empty cluster"),
            (True, f"would never end, being evicted {MOST_IN_VAIN} times with no work saved"),
        ):
            if jobs := [f.job for f in run.fates if not f.finished and f.given_up == given_up]:
                job, line = jobs[0], f"that of line {jobs[0].line}: " if jobs[0].line else ""
                yield (
                    f"{policy}{counted(len(jobs), 'job')} {what}, such as {line}"
                    f"{counted(job.pods, 'pod')} of {counted(job.pod_gpus, 'GPU')} "
                    f"in {job.namespace}"
                )


def write(path: Path, text: str, mode: str, flag: str) -> None:
    try:
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise BadInput("", error.strerror or str(error), f"{flag} {path}") from None


def _under(setup: Setup, job: Submission) -> Submission:
    if setup.checkpoint_interval and job.checkpoint_interval == math.inf:
        job = replace(job, checkpoint_interval=setup.checkpoint_interval)
    if setup.priorities is Priorities.IGNORE:
        return replace(job, priority=0)
    if setup.priorities is None:
        return job
    return replace(job, only_orders=setup.priorities is Priorities.ORDER)
