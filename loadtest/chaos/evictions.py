"""The judge's account of who was evicted for whom, whether it was of use, and whether twice.

A victim belongs to the plan whose record names it when it is marked. Where kube-scheduler evicted
it for a lone pod there is no record, and that scheduler's event names the pod as `related`.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from extender.objects.kind import Json
from loadtest.chaos.objects import mark_of, name_of, node_of, record_of, stays

UNEXPLAINED = "planned anew, with no event"
MOVED = "another node emptied first, and the pod started there"
OVERTAKEN = "a stronger claim took its room"
NODE_LOST = "a planned node was lost"
MEMBER_LOST = "a member was lost"
CANCELLED = "the plan was cancelled for another reason"
ENDED = "the preemptor ended first"


@dataclass(frozen=True)
class Claimant:
    """A tree, or a pod that is in none."""

    name: str
    namespace: str
    priority: int


@dataclass(eq=False)
class Plan:
    owner: Claimant
    nodes: set[str] = field(default_factory=set)  # of its members
    named: set[str] = field(default_factory=set)  # digests of its victims' UIDs
    pending: set[str] = field(default_factory=set)  # UIDs of the pending pods that carry it
    units: dict[str, list[str]] = field(default_factory=dict)  # the nodes of the evicted pods
    bound: set[str] = field(default_factory=set)  # where its owner's next plan bound
    next_id: str | None = None  # of that plan
    cause: str = ""


class EvictionAccount:
    def __init__(self, events: Iterable[Json]) -> None:
        self.repeats: set[str] = set()
        self.excused = 0  # evictions that were repeated because the preemptor had a setback
        self._related = {
            event["involvedObject"].get("uid"): event["related"]["name"]
            for event in events
            if event.get("reason") == "Preempted" and event.get("related")
        }
        self._plans: dict[str, Plan] = {}
        self._owners: dict[str, Claimant] = {}  # by pod name
        self._marked_for: dict[str, Plan] = {}  # by UID
        self._step = 0
        self._bound_at: dict[str, int] = {}  # by UID
        self._setbacks: dict[str, dict[str, int]] = defaultdict(dict)  # by owner: who, and when
        self._last: dict[tuple[str, str], tuple[int, Plan]] = {}  # by victim job and preemptor

    def see_pod(self, old: Json | None, new: Json | None, owner: Claimant) -> None:
        pod = new or old
        if pod is None:
            return
        uid = pod["metadata"]["uid"]
        self._step += 1
        self._owners[name_of(pod)] = owner
        if before := self._plans.get(record_of(old).get("id", "")):
            before.pending.discard(uid)
        if record := record_of(new):
            plan = self._plans.setdefault(record["id"], Plan(owner))
            if stays(new) and not node_of(new):
                plan.pending.add(uid)
            if "plan" in record and not plan.nodes:
                plan.nodes = set(record["plan"]["members"])
                plan.named = {d for each in record["plan"]["victims"].values() for d in each}
                self._contest(owner, plan.nodes)
        if new and stays(old) and mark_of(new) != mark_of(old):
            self._marked_for.pop(uid, None)
            if mark_of(new) and (found := self._plan_against(uid)):
                self._marked_for[uid] = found
        if new and node_of(new) and not node_of(old):
            self._bound(new, owner)

    def preemptor_of(self, pod: Json) -> Claimant | None:
        plan = self._marked_for.get(pod["metadata"]["uid"])
        return plan.owner if plan else None

    def evicted(self, pod: Json, job: str, unit: str) -> None:
        """It is a repeat if the pod started after its job was last evicted for that preemptor."""
        uid = pod["metadata"]["uid"]
        plan = self._marked_for[uid]
        plan.units.setdefault(unit, []).append(node_of(pod))
        preemptor = plan.owner.name
        then, earlier = self._last.get((job, preemptor), (self._step, plan))
        if earlier is not plan and self._bound_at.get(uid, 0) > then:
            setbacks = self._setbacks[preemptor].items()
            if earlier.cause in (OVERTAKEN, NODE_LOST, MEMBER_LOST) or any(
                who != job and when > then for who, when in setbacks
            ):
                self.excused += 1
            else:
                self.repeats.add(f"{job}, for {preemptor}")
        elif earlier is not plan:
            return  # its owner asks for more of the same run, as an elastic job does
        self._last[job, preemptor] = then if earlier is plan else self._step, plan

    def set_back(self, owner: str, by: str) -> None:
        """It lost a pod, and must find room again. Each cause excuses once, so no cycle passes."""
        self._setbacks[owner].setdefault(by, self._step)

    def member_lost(self, owner: str, uid: str) -> None:
        self.set_back(owner, uid)
        self._explain(MEMBER_LOST, (p for p in self._unbound() if p.owner.name == owner))

    def node_lost(self, node: str) -> None:
        self._explain(NODE_LOST, (plan for plan in self._unbound() if node in plan.nodes))

    def cancelled(self, owner: str) -> None:
        self._explain(CANCELLED, (plan for plan in self._unbound() if plan.owner.name == owner))

    def wasted(self, ended: set[str]) -> Counter[str]:
        """Victims by cause. A unit away from the planned nodes made room under a team's terms."""
        wasted: Counter[str] = Counter()
        for plan in self._plans.values():
            unsaid = ENDED if not plan.bound and plan.owner.name in ended else UNEXPLAINED
            for nodes in plan.units.values():
                anywhere = bool(plan.nodes) and plan.nodes.isdisjoint(nodes)
                if not (plan.bound if anywhere else plan.bound.intersection(nodes)):
                    wasted[plan.cause or unsaid] += len(nodes)
        return wasted

    def _plan_against(self, uid: str) -> Plan | None:
        if owner := self._owners.get(self._related.get(uid, "")):
            return self._plans.setdefault(uid, Plan(owner))
        digest = hashlib.blake2b(uid.encode(), digest_size=6).hexdigest()
        return next(
            (p for p in reversed(self._plans.values()) if p.pending and digest in p.named), None
        )

    def _bound(self, pod: Json, owner: Claimant) -> None:
        record, node = record_of(pod), node_of(pod)
        self._bound_at[pod["metadata"]["uid"]] = self._step
        self._contest(owner, {node})
        for plan in self._plans.values():
            if plan.owner.name == owner.name:
                plan.next_id = record.get("id", "") if plan.next_id is None else plan.next_id
                if plan.next_id == record.get("id", ""):
                    plan.bound.add(node)
                    if record.get("node", node) != node:
                        self._explain(MOVED, [plan])

    def _contest(self, rival: Claimant, nodes: set[str]) -> None:
        """A higher priority may take held room, and so may another team's guarantee."""
        weaker = (
            plan
            for plan in self._unbound()
            if plan.owner.priority < rival.priority or plan.owner.namespace != rival.namespace
        )
        self._explain(OVERTAKEN, (plan for plan in weaker if plan.nodes & nodes))

    def _unbound(self) -> list[Plan]:
        return [plan for plan in self._plans.values() if plan.pending or not plan.bound]

    @staticmethod
    def _explain(cause: str, plans: Iterable[Plan]) -> None:
        for plan in plans:
            if plan.cause in ("", CANCELLED):
                plan.cause = cause
