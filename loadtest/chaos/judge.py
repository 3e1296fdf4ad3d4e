"""The verdict on a run, from a history of API objects. It shares no logic with gangsat.

`patience` is how long a state that must pass may last: a gang that is bound in part, a unit that
is deleted in part, a plan or a mark that stays on a pod, a Job that is suspended, a job that fits
and waits.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from extender.objects.kind import Json
from extender.objects.names import GROUP_LABEL, TOPOLOGY_ANNOTATION
from extender.sandbox.builders import GPU, PRIORITIES
from loadtest.chaos import objects
from loadtest.chaos.evictions import Claimant, EvictionAccount
from loadtest.chaos.jobs import JobAccount
from loadtest.chaos.objects import JOB_LABEL, asks, is_live, labels_of, name_of, node_of, takes
from loadtest.chaos.teams import TeamAccount
from loadtest.chaos.waiting import Want, overlooked
from loadtest.chaos.watcher import Change

PARTIAL = "gangs left partial"
OVERFILLED = "overfilled nodes"
SPLIT = "units evicted in part"
LEAKED = "leaked holds"
UNJUST = "victims of no higher priority"
FAILED = "Jobs failed by gangsat, or by a node that it saw die"
SUSPENDED = "Jobs left suspended"
WAITING = "jobs left waiting where they fit"
TWICE = "jobs evicted twice for the same preemptor"
PAST_LIMIT = "binds past a team's limit"
GUARANTEED = "victims within their team's guarantee"
OFFENCES = (PARTIAL, OVERFILLED, SPLIT, LEAKED, UNJUST, FAILED, SUSPENDED, WAITING, TWICE)
OFFENCES += (PAST_LIMIT, GUARANTEED)

_BACK_OFF = 10.0  # the Job controller's, after a pod has failed. It doubles with each


@dataclass
class Verdict:
    offences: dict[str, set[str]] = field(default_factory=lambda: {o: set() for o in OFFENCES})
    starts: int = 0  # times that a tree went from nothing to its minimum
    longest_partial: float = 0.0
    longest_overlooked: float = 0.0
    evicted: int = 0
    reclaimed: int = 0  # of those, for another team's guarantee and at no higher priority
    evicted_of_jobs: int = 0
    requeued: int = 0  # pods that gangsat stopped for no preemptor: released, or to recover
    excused: int = 0  # second evictions for a preemptor that had lost its room meanwhile
    jobs: int = 0
    suspensions: int = 0
    wasted: Counter[str] = field(default_factory=Counter)  # victims, by cause

    @property
    def clean(self) -> bool:
        return not any(self.offences.values())


def judge(history: Sequence[Change], patience: float, end: float) -> Verdict:
    replay = _Replay(patience, [change.item for change in history if change.kind == "Event"])
    looked = -math.inf
    for change in history:
        if change.time > looked + min(1.0, patience):
            replay.look_at_queue(looked := change.time)
        replay.take(change)
    return replay.close(end)


class _Replay:
    def __init__(self, patience: float, events: list[Json]) -> None:
        self.patience = patience
        self.verdict = Verdict()
        self.nodes: dict[str, Json] = {}
        self.groups: dict[str, Json] = {}  # specs by name, kept after deletion
        self.children: dict[str, set[str]] = defaultdict(set)
        self.active: dict[str, Json] = {}  # Jobs that have neither failed nor been deleted
        self.loose: set[str] = set()  # Jobs that are no gang
        self.pods: dict[str, Json] = {}  # by UID
        self.used: Counter[str] = Counter()
        self.live: dict[str, set[str]] = defaultdict(set)  # by group: bound, and not on the way out
        self.started: set[str] = set()  # roots that reached their minimum since they were empty
        self.open: dict[tuple[str, str], float] = {}  # states that must pass, and since when
        self.doomed: dict[str, str] = {}  # the rest of units whose eviction has begun
        self.written_off: set[str] = set()  # pods whose node has been silent
        self.overlooked: dict[str, float] = {}  # and since when
        self.ended: set[str] = set()
        self.jobs = JobAccount()
        self.teams = TeamAccount()
        self.evictions = EvictionAccount(events)

    def take(self, change: Change) -> None:
        item, name = change.item, name_of(change.item)
        if change.kind == "Pod":
            self._pod(change)
        elif change.kind == "Node":
            self._node(change)
        elif change.kind == "Job":
            self._job(change)
        elif change.kind == "Team":
            self.teams.see_team(item)
        elif change.kind == "ResourceQuota":
            self.teams.see_quota(item)
        elif change.kind == "Event":
            if item.get("reason") in ("PlanCancelled", "PlanReduced"):
                self.evictions.cancelled(item["involvedObject"]["name"])
        elif change.deleted:
            self.ended.add(name)
            self.teams.forget(name)
        else:
            self.groups[name] = item["spec"]
            self.children[item["spec"].get("parentCompositePodGroupName", "")].add(name)

    def look_at_queue(self, now: float) -> None:
        wants = list(self._wants())
        allowed = {
            want.namespace: self.teams.ceiling(want.namespace) - self._use(want.namespace)
            for want in wants
        }
        names = overlooked(wants, self.nodes, self.used, allowed)
        self.overlooked = {name: self.overlooked.get(name, now) for name in names}
        for name, since in self.overlooked.items():
            self.verdict.longest_overlooked = max(self.verdict.longest_overlooked, now - since)
            if now - since > self.patience + _BACK_OFF * (2 ** len(self.jobs.struck[name]) - 1):
                self.verdict.offences[WAITING].add(name)

    def close(self, end: float) -> Verdict:
        verdict = self.verdict
        self.look_at_queue(end)
        for offence, what in self.open:  # the run ends at rest, so none of these would have passed
            verdict.offences[offence].add(f"{what}, to the end")
            if offence == PARTIAL:
                lasted = end - self.open[offence, what]
                verdict.longest_partial = max(verdict.longest_partial, lasted)
        for pod in self.pods.values():
            if objects.PROBE_LABEL in labels_of(pod) and not node_of(pod):
                verdict.offences[LEAKED].add(f"{name_of(pod)} found no room")
        verdict.jobs = len(self.jobs.suspensions)
        verdict.suspensions = self.jobs.suspensions.total()
        verdict.offences[TWICE], verdict.excused = self.evictions.repeats, self.evictions.excused
        verdict.wasted = self.evictions.wasted(self.ended)
        return verdict

    def _node(self, change: Change) -> None:
        node, name = change.item, name_of(change.item)
        self.nodes[name] = node
        if change.deleted or not objects.is_usable(node):
            self.evictions.node_lost(name)
            for uid, pod in self.pods.items():
                if node_of(pod) == name:
                    self.evictions.set_back(self._claimant(pod).name, uid)
                    if change.deleted or objects.is_silent(node):
                        self.written_off.add(uid)
        if change.deleted:
            del self.nodes[name]

    def _job(self, change: Change) -> None:
        job, name = change.item, name_of(change.item)
        over = change.deleted or bool(objects.failure_of(job))
        minimum = objects.minimum_of(job)
        # The pods of a Job that is over are all being deleted, so there is no unit left to split.
        whole = objects.is_gang(job) and minimum == job["spec"]["parallelism"] and not over
        self.groups[name] = {
            "schedulingPolicy": {"gang": {"minCount": minimum}},
            "disruptionMode": {"all" if whole else "single": {}},
        }
        if not objects.is_gang(job):
            self.loose.add(name)
        self.jobs.see_job(job)
        self._track(SUSPENDED, name, job["spec"]["suspend"] and not over, change.time)
        if harm := self.jobs.harm(job, change.time):
            self.verdict.offences[FAILED].add(f"{name} {harm}")
        self.active[name] = job
        if over:
            del self.active[name]
            self.ended.add(name)

    def _pod(self, change: Change) -> None:
        pod, now = change.item, change.time
        uid, name, node = pod["metadata"]["uid"], name_of(pod), node_of(pod)
        old, new = self.pods.pop(uid, None), None if change.deleted else pod
        if new:
            self.pods[uid] = new
        self._count(pod, takes(new) - takes(old))
        claims = _claim(old), _claim(new)
        for text in set(claims) - {""}:
            self._track(LEAKED, f"{name} keeps {text}", text == claims[1], now)

        group, owner = _group_of(pod), self._claimant(pod)
        self.jobs.see_pod(pod, now, bound=is_live(new) and not is_live(old))
        self.evictions.see_pod(old, new, owner)
        if not node:
            self.teams.see_waiting(owner.name)
        if objects.stays(old) and not objects.stays(new) and not self.evictions.preemptor_of(pod):
            self.evictions.member_lost(owner.name, uid)
        if is_live(new) and not is_live(old):
            self.live[group].add(uid)
        elif is_live(old) and not is_live(new):
            self.live[group].discard(uid)
            self._left(pod, now)
        if group:
            self._follow_tree(self._chain(group)[-1], now)

    def _count(self, pod: Json, gpus: int) -> None:
        node, team = node_of(pod), pod["metadata"]["namespace"]
        self.used[node] += gpus
        self.teams.take(team, gpus)
        if gpus > 0 and self._use(team) > self.teams.limit(team):
            self.verdict.offences[PAST_LIMIT].add(name_of(pod))
        known = self.nodes.get(node)
        if known and self.used[node] > int(known["status"]["allocatable"].get(GPU, 0)):
            self.verdict.offences[OVERFILLED].add(node)

    def _use(self, namespace: str) -> int:
        """A pod on a dead node does not hold up its team."""
        stuck = (self.pods[uid] for uid in self.written_off & self.pods.keys())
        lost = sum(takes(pod) for pod in stuck if pod["metadata"]["namespace"] == namespace)
        return self.teams.taken[namespace] - lost

    def _follow_tree(self, root: str, now: float) -> None:
        running = any(self._beneath(root))
        if running and root not in self.started and self._satisfied(root):
            self.started.add(root)
            self.verdict.starts += 1
        elif not running:
            self.started.discard(root)
        lasted = self._track(PARTIAL, root, running and root not in self.started, now)
        self.verdict.longest_partial = max(self.verdict.longest_partial, lasted)

    def _left(self, pod: Json, now: float) -> None:
        uid, name, chain = pod["metadata"]["uid"], name_of(pod), self._chain(_group_of(pod))
        if what := self.doomed.pop(uid, ""):
            self._track(SPLIT, what, False, now)
            lost = uid in self.written_off or objects.STRUCK_LABEL in labels_of(pod)
            if not objects.mark_of(pod) and not lost and chain[-1] not in self.ended:
                self.verdict.offences[SPLIT].add(f"{what} and was never marked")
        if not objects.was_evicted(pod):
            return
        units = [g for g in chain if "all" in self.groups.get(g, {}).get("disruptionMode", {})]
        if preemptor := self.evictions.preemptor_of(pod):
            self.verdict.evicted += 1
            self.verdict.evicted_of_jobs += JOB_LABEL in labels_of(pod)
            self.evictions.evicted(pod, chain[-1] or name, units[-1] if units else uid)
            self.evictions.set_back(self._claimant(pod).name, preemptor.name)
            self._judge_victim(pod, preemptor)
        else:
            self.verdict.requeued += 1
        for other in self._beneath(units[-1]) if units else ():
            if other not in self.doomed:
                self.doomed[other] = f"{name_of(self.pods[other])} outlived {name}"
                self._track(SPLIT, self.doomed[other], True, now)

    def _judge_victim(self, pod: Json, preemptor: Claimant) -> None:
        team, other = pod["metadata"]["namespace"], preemptor.namespace
        case = f"{name_of(pod)}, for {preemptor.name}"
        if other != team and not self.teams.was_borrowed(team, preemptor.name):
            self.verdict.offences[GUARANTEED].add(case)
        elif pod["spec"]["priority"] < preemptor.priority:
            return
        elif other != team and self.teams.is_guaranteed(other):
            self.verdict.reclaimed += 1
        else:
            self.verdict.offences[UNJUST].add(case)

    def _wants(self) -> Iterator[Want]:
        """A Job wants its pods whether they exist or not. A pod on a dead node does not run."""
        by_root: dict[str, list[Json]] = defaultdict(list)
        for pod in filter(objects.stays, self.pods.values()):
            if objects.PROBE_LABEL in labels_of(pod):
                continue
            node = self.nodes.get(node_of(pod))
            if not node_of(pod) or (node and not objects.is_silent(node)):
                by_root[self._chain(_group_of(pod))[-1] or name_of(pod)].append(pod)
        for root in (by_root.keys() | self.active.keys()) - self.ended:
            pods = by_root[root]
            running = [(node_of(pod), asks(pod)) for pod in pods if node_of(pod)]
            if job := self.active.get(root):
                like, namespace = job["spec"]["template"], job["metadata"]["namespace"]
                missing = [asks(like)] * (objects.minimum_of(job) - len(running))
                one_rack = TOPOLOGY_ANNOTATION in job["metadata"].get("annotations", {})
            else:
                like, namespace = pods[0], pods[0]["metadata"]["namespace"]
                missing = self._missing(root, pods)
                one_rack = "schedulingConstraints" in self.groups.get(root, {})
            if missing:
                priority = like["spec"].get("priority")
                priority = priority or PRIORITIES.get(like["spec"].get("priorityClassName"), 0)
                yield Want(root, namespace, priority, missing, running, one_rack)

    def _missing(self, root: str, pods: list[Json]) -> list[int]:
        """What it lacks of its minimum. Nothing if its owner has not made enough pods."""
        if root not in self.groups:
            return [asks(pod) for pod in pods if not node_of(pod) and not _group_of(pod)]
        missing = []
        for leaf in self.children[root] or [root]:
            own = [pod for pod in pods if _group_of(pod) == leaf]
            minimum = self.groups[leaf]["schedulingPolicy"]["gang"].get("minCount", math.inf)
            if len(own) < minimum:
                return []
            missing += [asks(own[0])] * (minimum - sum(map(is_live, own)))
        return missing

    def _track(self, offence: str, what: str, holds: bool, now: float) -> float:
        """Note whether a state holds. Returns how long it lasted, if it has just ended."""
        if holds:
            self.open.setdefault((offence, what), now)
            return 0.0
        lasted = now - self.open.pop((offence, what), now)
        if lasted > self.patience:
            self.verdict.offences[offence].add(f"{what}, for {lasted:.0f} s")
        return lasted

    def _claimant(self, pod: Json) -> Claimant:
        root = self._chain(_group_of(pod))[-1]
        name = root if root and root not in self.loose else name_of(pod)
        return Claimant(name, pod["metadata"]["namespace"], pod["spec"]["priority"])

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


def _group_of(pod: Json) -> str:
    labels = labels_of(pod)
    return labels.get(GROUP_LABEL) or labels.get(JOB_LABEL, "")


def _claim(pod: Json | None) -> str:
    """What a plan has left on the pod that must go again."""
    if pod is None or not objects.stays(pod):
        return ""
    if node_of(pod):
        return "its mark" if objects.mark_of(pod) else ""
    if plan := objects.record_of(pod).get("id"):
        return f"plan {plan}"
    return "its nomination" if pod["status"].get("nominatedNodeName") else ""
