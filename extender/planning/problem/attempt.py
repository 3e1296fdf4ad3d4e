"""One attempt to place a tree: the cluster, as it is seen from the tree's place in the queue."""

import math
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.cluster.holds import Hold
from extender.cluster.state import Cluster
from extender.objects.needs import Amounts, Needs
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.planning.decision import Assignment
from extender.planning.room.ledger import Asker, Room
from extender.planning.teams.rights import Rights
from extender.planning.trees.node_types import is_accelerated, types_for
from extender.planning.trees.tree import Tree
from extender.teams.hierarchy import Account
from solver.causes import Cause


class PodSignature(NamedTuple):
    """What the scheduler says of a node for one pod holds for all pods that share this."""

    needs: Needs
    volumes: tuple[str, ...]
    claims: tuple[tuple[str, str], ...]  # each a template's name, or else a claim's


def signature_of(pod: Pod) -> PodSignature:
    claims = tuple((use.template, "" if use.template else use.claim) for use in pod.claims)
    return PodSignature(pod.needs, pod.volumes, claims)


@dataclass(frozen=True, slots=True)
class Attempt:
    """`tree` lists as pending only the members to place."""

    cluster: Cluster
    policy: Policy
    tree: Tree
    rights: Rights
    now: float = 0.0
    own: Hold | None = None  # room that the plan may reuse
    siblings: tuple[Assignment, ...] = ()  # of the tree's other plans; they pin its topology
    refused: Mapping[PodSignature, Set[str]] = field(default_factory=dict)  # nodes ruled out
    offered: Mapping[PodSignature, Set[str]] = field(default_factory=dict)  # by the scheduler
    offered_only: bool = False  # evict only for offered nodes, as the model has missed something
    may_preempt: bool = True  # False until `--preempt-after` has passed, and during a pause
    preempts_after: float = 0.0  # the first of those
    pause: float = 0.0  # the length of that pause, which follows evictions that were in vain
    runtime: float = math.inf  # the longest that the members to place will run
    reservations: bool = True  # False when checking a plan that exists already
    left_alone: frozenset[Hold] = frozenset()  # firm holds of lower priorities
    guarantor: Account | None = None  # the plan keeps within its guarantee, and so may reclaim
    covered: Amounts = ()  # the least that it asks, if a guarantee would cover that
    node_type: str | None = None  # that its pods with accelerators are to stay on
    barred: Cause | None = None  # it may not start at all, whatever the room
    placed: tuple[Assignment, ...] = ()  # when a plan is checked
    min_runtimes: bool = True  # False to ask what it could evict but for those
    whole: tuple[frozenset[str], ...] = ()  # running pods, by UID, that are to go together
    trimmed: tuple[tuple[frozenset[str], int], ...] = ()  # of these, at most so many may go

    def node_types(self) -> list[str | None]:
        beside = (each.node for each in self.siblings if is_accelerated(each.pod))
        return types_for(self.cluster, self.tree, beside)

    def asker(self, room: Room) -> Asker:
        terms = self.now + self.runtime, self.own, self.reservations, self.left_alone
        return Asker(self.rights.precedence, room, *terms)

    def respected(self, room: Room) -> list[Hold]:
        """The holds whose room it has to leave alone."""
        return list(filter(self.asker(room).respects, self.cluster.holds))

    def nominees(self) -> Iterator[Pod]:
        """Other pods for which a scheduler keeps their nominated node against this tree."""
        cluster = self.cluster
        own = self.tree.leaves[self.tree.root].pending if self.tree.lone else ()
        for uid in sorted(cluster.nominated.keys() - cluster.holds.of_pod.keys()):
            pod = cluster.nominated[uid]
            if (
                pod.priority >= self.rights.priority
                and pod.nominated in cluster.nodes.by_name
                and all(pod.uid != member.uid for member in own)
                # Our members' nominations are our own, and a stale one is about to be cleared.
                and not (cluster.forest.group_of(pod) and self.policy.serves(pod.scheduler))
            ):
                yield pod

    def promised(self, room: Room) -> list[tuple[Pod, str]]:
        """Pods that are not bound yet but have a node: held or nominated ones."""
        held = [assignment for hold in self.respected(room) for assignment in hold.pods.values()]
        return held + [(pod, pod.nominated) for pod in self.nominees()]
