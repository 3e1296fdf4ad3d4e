"""The verdict on a run, from a history of API objects. It shares no logic with gangsat.

`patience` is how long a state that must pass may last: a gang that is bound in part, a unit that
is deleted in part, a plan or a mark that stays on a pod, a Job that is suspended.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from extender.objects.kind import Json
from extender.objects.names import GROUP_LABEL, PLAN_ANNOTATION
from extender.sandbox.builders import GPU
from extender.sandbox.history import condition
from loadtest.chaos.jobs import JOB_LABEL, JobAccount
from loadtest.chaos.teams import TeamAccount, namespace_of_preemptor
from loadtest.chaos.watcher import Change

PROBE_LABEL = "example.com/probe"  # on pods that must bind unless room is held

PARTIAL = "gangs left partial"
OVERFILLED = "overfilled nodes"
SPLIT = "units evicted in part"
LEAKED = "leaked holds"
UNJUST = "victims of no higher priority"
FAILED = "Jobs failed by gangsat"
SUSPENDED = "Jobs left suspended"
PAST_LIMIT = "binds past a team's limit"
GUARANTEED = "victims within their team's guarantee"
OFFENCES = (PARTIAL, OVERFILLED, SPLIT, LEAKED, UNJUST, FAILED, SUSPENDED, PAST_LIMIT, GUARANTEED)

UNEXPLAINED = "planned anew, with no event"
MOVED = "another node emptied first, and the pod started there"

_OVERTAKEN = "a higher priority bound in the freed room"
_CAUSES = {
    r"node \S+ is gone": "a planned node was lost",
    r"does not exist": "the preemptor ended first",
    r"no longer pending|is missing|are missing|left while|is left": "a member was deleted",
    r"did not reach the barrier|kube-scheduler refused": "members did not reach the barrier",
    r"binding .* was refused": "binds kept failing",
    r"needs \d+ \S+, but has": "other room of the plan was taken",
    r"being evicted": "the preemptor was itself preempted",
    r"new leader took over": "a new leader could not carry the plan on",
}


@dataclass
class Verdict:
    offences: dict[str, set[str]] = field(default_factory=lambda: {o: set() for o in OFFENCES})
    starts: int = 0  # times that a tree went from nothing to its minimum
    longest_partial: float = 0.0
    evicted: int = 0
    reclaimed: int = 0  # of those, for another team's guarantee and at no higher priority
    released: int = 0
    recovered: int = 0  # pods of gangs that were requeued for running below their minimum
    jobs: int = 0
    suspensions: int = 0
    evicted_of_jobs: int = 0
    wasted_of_jobs: int = 0
    wasted: Counter[str] = field(default_factory=Counter)  # victims, by cause

    @property
    def clean(self) -> bool:
        return not any(self.offences.values())


@dataclass
class _Victims:
    """A unit that was evicted for a tree. They were of use if its next plan binds in their room."""

    nodes: list[str] = field(default_factory=list)  # one for each pod
    of_job: bool = False
    anywhere: bool = False  # the room is under a team's limit or guarantee, so any node will do
    plan: str | None = None
    used: bool = False
    overtaken: bool = False  # a higher priority bound on one of those nodes first
    cause: str = ""


def judge(history: Iterable[Change], patience: float, end: float) -> Verdict:
    replay = _Replay(patience)
    for change in history:
        replay.take(change)
    return replay.close(end)


class _Replay:
    def __init__(self, patience: float) -> None:
        self.patience = patience
        self.verdict = Verdict()
        self.capacity: dict[str, int] = {}
        self.groups: dict[str, Json] = {}  # specs by name, kept after deletion
        self.children: dict[str, set[str]] = defaultdict(set)
        self.pods: dict[str, Json] = {}  # by UID
        self.used: Counter[str] = Counter()
        self.live: dict[str, set[str]] = defaultdict(set)  # by group: bound, and not on the way out
        self.priority: dict[str, int] = {}  # by root
        self.started: set[str] = set()  # roots that reached their minimum since they were empty
        self.open: dict[tuple[str, str], float] = {}  # states that must pass, and since when
        self.doomed: dict[str, str] = {}  # the rest of units whose eviction has begun
        self.victims: dict[str, dict[str, _Victims]] = defaultdict(dict)  # by preemptor and mark
        self.ended: set[str] = set()
        self.jobs = JobAccount()
        self.teams = TeamAccount()

    def take(self, change: Change) -> None:
        item, name = change.item, change.item["metadata"]["name"]
        if change.kind == "Pod":
            self._pod(change)
        elif change.kind == "Node" and change.deleted:
            del self.capacity[name]
        elif change.kind == "Node":
            self.capacity[name] = int(item["status"]["allocatable"].get(GPU, 0))
        elif change.kind == "Job":
            self._job(change)
        elif change.kind == "Team":
            self.teams.see_team(item)
        elif change.kind == "Event":
            if item.get("reason") in ("PlanCancelled", "PlanReduced"):
                for victims in self.victims[item["involvedObject"]["name"]].values():
                    victims.cause = victims.cause or _cause(item["message"])
        elif change.deleted:
            self.ended.add(name)
            self.teams.forget(name)
        else:
            self.groups[name] = item["spec"]
            self.children[item["spec"].get("parentCompositePodGroupName", "")].add(name)

    def close(self, end: float) -> Verdict:
        verdict = self.verdict
        for offence, what in self.open:  # the run ends at rest, so none of these would have passed
            verdict.offences[offence].add(f"{what}, to the end")
            if offence == PARTIAL:
                lasted = end - self.open[offence, what]
                verdict.longest_partial = max(verdict.longest_partial, lasted)
        for pod in self.pods.values():
            if PROBE_LABEL in pod["metadata"].get("labels", {}) and not _node(pod):
                verdict.offences[LEAKED].add(f"{pod['metadata']['name']} found no room")
        verdict.jobs, verdict.suspensions = (
            len(self.jobs.suspensions),
            self.jobs.suspensions.total(),
        )
        for root, units in self.victims.items():
            for victims in (each for each in units.values() if each.nodes and not each.used):
                ended = victims.plan is None and root in self.ended
                unsaid = "the preemptor ended first" if ended else UNEXPLAINED
                cause = _OVERTAKEN if victims.overtaken else victims.cause or unsaid
                verdict.wasted[cause] += len(victims.nodes)
                verdict.wasted_of_jobs += len(victims.nodes) * victims.of_job
        return verdict

    def _job(self, change: Change) -> None:
        job, name = change.item, change.item["metadata"]["name"]
        gang = {"gang": {"minCount": job["spec"]["parallelism"]}}
        # The pods of a deleted Job are all being collected, so there is no unit left to split.
        mode = "single" if change.deleted else "all"
        self.groups[name] = {"schedulingPolicy": gang, "disruptionMode": {mode: {}}}
        self.jobs.see_job(job)
        self._track(SUSPENDED, name, job["spec"]["suspend"] and not change.deleted, change.time)
        if self.jobs.was_harmed(job):
            self.verdict.offences[FAILED].add(name)
        if change.deleted:
            self.ended.add(name)

    def _pod(self, change: Change) -> None:
        pod, now = change.item, change.time
        uid, name = pod["metadata"]["uid"], pod["metadata"]["name"]
        old, new = self.pods.pop(uid, None), None if change.deleted else pod
        if new:
            self.pods[uid] = new
        self.used[_node(old)] -= _gpus(old)
        self.used[_node(new)] += _gpus(new)
        if self.used[_node(pod)] > self.capacity.get(_node(pod), float("inf")):
            self.verdict.offences[OVERFILLED].add(_node(pod))
        if not self.teams.take(pod["metadata"]["namespace"], _gpus(new) - _gpus(old)):
            self.verdict.offences[PAST_LIMIT].add(name)

        for text in {_claim(old), _claim(new)} - {""}:
            self._track(LEAKED, f"{name} keeps {text}", text == _claim(new), now)
        if old and "deletionTimestamp" not in old["metadata"]:
            self.jobs.see_pod(pod, evicted=_was_evicted(pod))
        if _is_live(new) and (preemptor := _preemptor(pod)):
            # From the mark on: its plan may be cancelled while the deletion is under way.
            self.victims[preemptor].setdefault(_mark(pod), _Victims())
        labels = pod["metadata"].get("labels", {})
        group = labels.get(GROUP_LABEL) or labels.get(JOB_LABEL, "")
        chain = self._chain(group)
        root = chain[-1] or name
        self.priority[root] = pod["spec"]["priority"]
        if not _node(pod):
            self.teams.see_waiting(root)
        if _is_live(new) and not _is_live(old):
            self.live[group].add(uid)
            self._bound(pod, root)
        elif _is_live(old) and not _is_live(new):
            self.live[group].discard(uid)
            self._left(pod, chain, now)
        if group:
            self._follow_tree(chain[-1], now)

    def _follow_tree(self, root: str, now: float) -> None:
        running = any(self._beneath(root))
        if running and root not in self.started and self._satisfied(root):
            self.started.add(root)
            self.verdict.starts += 1
        elif not running:
            self.started.discard(root)
        lasted = self._track(PARTIAL, root, running and root not in self.started, now)
        self.verdict.longest_partial = max(self.verdict.longest_partial, lasted)

    def _bound(self, pod: Json, root: str) -> None:
        plan = _plan(pod)
        for preemptor, units in self.victims.items():
            if units and self.priority[preemptor] < pod["spec"]["priority"]:
                for victims in units.values():
                    victims.overtaken |= victims.plan is None and _node(pod) in victims.nodes
        for victims in (each for each in self.victims[root].values() if each.nodes):
            victims.plan = plan if victims.plan is None else victims.plan
            in_their_room = victims.anywhere or _node(pod) in victims.nodes
            victims.used |= victims.plan == plan and in_their_room
            if _record(pod).get("node") in set(victims.nodes) - {_node(pod)}:
                victims.cause = victims.cause or MOVED

    def _left(self, pod: Json, chain: list[str], now: float) -> None:
        uid, name, mark = pod["metadata"]["uid"], pod["metadata"]["name"], _mark(pod)
        if what := self.doomed.pop(uid, ""):
            self._track(SPLIT, what, False, now)
            if not mark and _node(pod) in self.capacity:
                self.verdict.offences[SPLIT].add(f"{what} and was never marked")
        if not _was_evicted(pod):
            return
        if preemptor := _preemptor(pod):
            self.verdict.evicted += 1
            victims = self.victims[preemptor].setdefault(mark, _Victims())
            victims.nodes.append(_node(pod))
            victims.anywhere = "makes room under" in mark
            victims.of_job = JOB_LABEL in pod["metadata"].get("labels", {})
            self.verdict.evicted_of_jobs += victims.of_job
            self._judge_victim(pod, preemptor)
        elif "below its minimum" in mark:
            self.verdict.recovered += 1
        else:
            self.verdict.released += 1
        units = [g for g in chain if "all" in self.groups.get(g, {}).get("disruptionMode", {})]
        for other in self._beneath(units[-1]) if units else ():
            if other not in self.doomed:
                self.doomed[other] = f"{self.pods[other]['metadata']['name']} outlived {name}"
                self._track(SPLIT, self.doomed[other], True, now)

    def _judge_victim(self, pod: Json, preemptor: str) -> None:
        name, team = pod["metadata"]["name"], pod["metadata"]["namespace"]
        other = namespace_of_preemptor(_mark(pod))
        if other != team and not self.teams.was_borrowed(team, preemptor):
            self.verdict.offences[GUARANTEED].add(name)
        elif pod["spec"]["priority"] < self.priority[preemptor]:
            return
        elif other != team and self.teams.is_guaranteed(other):
            self.verdict.reclaimed += 1
        else:
            self.verdict.offences[UNJUST].add(name)

    def _track(self, offence: str, what: str, holds: bool, now: float) -> float:
        """Note whether a state holds. Returns how long it lasted, if it has just ended."""
        if holds:
            self.open.setdefault((offence, what), now)
            return 0.0
        lasted = now - self.open.pop((offence, what), now)
        if lasted > self.patience:
            self.verdict.offences[offence].add(f"{what}, for {lasted:.0f} s")
        return lasted

    def _chain(self, group: str) -> list[str]:
        parent = self.groups.get(group, {}).get("parentCompositePodGroupName")
        return [group, *self._chain(parent)] if parent else [group]

    def _beneath(self, group: str) -> list[str]:
        below = (uid for child in self.children[group] for uid in self._beneath(child))
        return [*self.live[group], *below]

    def _satisfied(self, group: str) -> bool:
        if group not in self.groups:  # a scheduler that ignores groups can bind before one exists
            return False
        gang = self.groups[group]["schedulingPolicy"]["gang"]
        if "minCount" in gang:
            return bool(len(self.live[group]) >= gang["minCount"])
        return bool(sum(map(self._satisfied, self.children[group])) >= gang["minGroupCount"])


def _node(pod: Json | None) -> str:
    return str(pod["spec"].get("nodeName", "")) if pod else ""


def _gpus(pod: Json | None) -> int:
    """What it takes of its node, also while it terminates."""
    if pod is None or not _node(pod) or pod["status"]["phase"] in ("Succeeded", "Failed"):
        return 0
    return sum(int(c["resources"].get("limits", {}).get(GPU, 0)) for c in pod["spec"]["containers"])


def _is_live(pod: Json | None) -> bool:
    return pod is not None and bool(_node(pod)) and "deletionTimestamp" not in pod["metadata"]


def _mark(pod: Json) -> str:
    found = condition(pod, "DisruptionTarget")
    return str(found.get("message", "")) if found.get("status") == "True" else ""


def _preemptor(pod: Json) -> str:
    found = re.search(r"evicted for \S+/(\S+)", _mark(pod))
    return found[1] if found else ""


def _was_evicted(pod: Json) -> bool:
    """Owners and the garbage collector delete without grace here."""
    return bool(_mark(pod) and pod["metadata"].get("deletionGracePeriodSeconds"))


def _record(pod: Json) -> Json:
    return dict(json.loads(pod["metadata"].get("annotations", {}).get(PLAN_ANNOTATION, "{}")))


def _plan(pod: Json) -> str:
    return str(_record(pod).get("id", ""))


def _claim(pod: Json | None) -> str:
    """What a plan has left on the pod that must go again."""
    if pod is None or "deletionTimestamp" in pod["metadata"]:
        return ""
    if _node(pod):
        return _mark(pod) and "its mark"
    if plan := _plan(pod):
        return f"plan {plan}"
    return "its nomination" if pod["status"].get("nominatedNodeName") else ""


def _cause(message: str) -> str:
    known = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, message))
    return next(known, re.sub(r"\d+", "N", message))
