"""Dynamic Resource Allocation: members' claims become resources, masks and rules.

Requests that could be given the same device form a family. Each family is surveyed site by site
(`extender.devices`), and what cannot be modelled is named in `draft.unseen`.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np

from extender.cluster.running import NODE
from extender.cluster.state import Cluster
from extender.devices.held import contests
from extender.devices.parts import ClaimPart, resolve
from extender.devices.reach import Sites, reachable
from extender.devices.sites import FREE, TAKEN, Demand, survey
from extender.devices.tenure import Tenure, allocations_of
from extender.devices.uses import uses_of
from extender.devices.wants import Want, wants_of
from extender.devices.ways import TooTangled
from extender.objects.devices import (
    DEVICE_API,
    MAX_SHARERS,
    Claim,
    ClaimTemplate,
    DeviceClass,
    Slice,
)
from extender.objects.pod import Pod
from extender.planning.causes.why import Why
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.draft import Draft
from extender.planning.room.ledger import Room
from extender.planning.rules import device_rules as rules
from extender.planning.rules.cliques import keep_in_one_clique
from extender.planning.rules.partitions import free_partitions
from extender.translate.errors import show
from solver.amounts import counted
from solver.problem import Affinity, Ints, Mask, Together, Topology

_MOST_FAULTS = 3  # of claims, that a message names


def signature(attempt: Attempt, room: Room) -> Callable[[Pod], Hashable] | None:
    if not any(pod.claims for pod in attempt.tree.pending()):
        return None
    if _blind(attempt.cluster):
        return lambda pod: bool(pod.claims)
    wants = _wants(attempt, attempt.promised(room))
    return lambda pod: wants[pod.uid]


def apply(draft: Draft) -> None:
    cluster = draft.attempt.cluster
    claiming = [index for index, shape in enumerate(draft.shapes) if shape.pod.claims]
    if claiming and _blind(cluster):
        _unseen(draft, claiming, f"spec.resourceClaims (no objects of {DEVICE_API}/v1 are known)")
    elif claiming:
        _DeviceRules(draft).run()
    for index, shape in enumerate(draft.shapes):
        for name, _ in shape.pod.needs.requests:
            if cluster.nodes.provides(name):
                _unseen(draft, [index], f"{name} from a DeviceClass beside resourceClaims")


def _blind(cluster: Cluster) -> bool:
    tables = (Slice, DeviceClass, Claim, ClaimTemplate)
    return DEVICE_API in cluster.unreadable or not any(map(cluster.table, tables))


def _wants(attempt: Attempt, promised: list[tuple[Pod, str]]) -> dict[str, tuple[Want, ...]]:
    cluster = attempt.cluster
    placed = [*(pod for pod, _ in promised), *allocations_of(cluster).unlisted(cluster)]
    return wants_of(cluster, list(attempt.tree.pending()), placed)


def _unseen(draft: Draft, shapes: Iterable[int], feature: str) -> None:
    for shape in shapes:
        if feature not in (known := draft.unseen.setdefault(shape, [])):
            known.append(feature)
    if not _evicting(draft):  # else the note on offered nodes names it
        draft.notes.append(Why.NOT_MODELLED(feature=feature))


def _evicting(draft: Draft) -> bool:
    return draft.choice.evicting and len(draft.choice.rows) > 0


@dataclass(eq=False)
class _Sharing:
    """The shapes that use one unallocated claim."""

    name: str
    parts: list[ClaimPart]
    shapes: list[int] = field(default_factory=list)
    charged: int = 0


class _DeviceRules:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.cluster = draft, draft.attempt.cluster
        attempt = draft.attempt
        # `plan` reads files, which may hold just some of the pods, and where nobody makes claims.
        self.live = attempt.policy.schedulers is not None
        wants = _wants(attempt, draft.promised)
        self.wants = [wants[shape.pod.uid] for shape in draft.shapes]
        waiting = (*attempt.tree.pending(), *(pod for pod, _ in draft.promised))
        self.tenure = Tenure(
            self.cluster,
            whole=self.live,
            kept={use.key for pod in waiting for use in uses_of(self.cluster, pod)},
        )
        specs = {want.spec for wants in self.wants for want in wants if want.spec is not None}
        self.resolved = resolve(self.cluster, self.tenure.inventory, specs)
        self.charges: list[list[ClaimPart]] = [[] for _ in draft.shapes]
        self.faults = 0
        self.sharings: dict[Hashable, _Sharing] = {}

    def run(self) -> None:
        self._keep_promises()
        for shape, wants in enumerate(self.wants):
            for want in wants:
                self._add_want(shape, want)
        state = self._state()
        if self.tenure.inventory.partitions.whole_of:
            self._add_partitions(state)
        self._add_compute_domains()
        for parts, devices in _families(part for own in self.charges for part in own):
            self._add_family(parts, devices, state)
        for sharing in self.sharings.values():
            self._add_sharing(sharing)
        self._limit_sharers()
        doubtful = [shape for shape in sorted(self.draft.unseen) if self.charges[shape]]
        if _evicting(self.draft):
            # That the scheduler offers a node shows only that one such pod fits there.
            by_node = self.tenure.layout.by_node
            rules.keep_apart(
                self.draft, doubtful, doubtful, by_node, "a claim that is not modelled"
            )
        if pools := self.tenure.inventory.unusable:
            rules.stricter(
                self.draft,
                f"left out for missing slices or repeated devices: "
                f"{counted(len(pools), 'device pool')}, such as {show(pools[0])}",
            )

    def _keep_promises(self) -> None:
        """In the same order for each `Room`, so that a plan for now also passes for soon."""
        attempt, tenure = self.draft.attempt, self.tenure
        masks = [part.devices for each in self.resolved.values() for part in each.parts]
        ours = np.any(masks, axis=0) if masks else None
        breadth: dict[ClaimPart, int] = {}

        def turn(promise: tuple[Pod, str]) -> tuple[object, ...]:
            pod, node = promise
            holds = self.cluster.holds.of_pod.get(pod.uid, ())
            own = attempt.rights.precedence
            tier = min(((not h.firm) + 2 * (not h.binds(own)) for h in holds), default=0)
            parts = [part for use in uses_of(self.cluster, pod) for part in tenure.parts(use)]
            for part in set(parts) - breadth.keys():
                breadth[part] = int(part.devices.sum())
            return tier, min(map(breadth.__getitem__, parts), default=0), node, pod.uid

        for pod, node in sorted((p for p in self.draft.promised if p[0].claims), key=turn):
            tenure.promise(pod, node, ours)

    def _add_want(self, shape: int, want: Want) -> None:
        draft, tenure = self.draft, self.tenure
        resolved = None if want.spec is None else self.resolved[want.spec]
        fault = want.fault or (resolved.fault if resolved else "")
        if not fault and not want.made and self.live and _evicting(draft):
            fault = "ResourceClaims have yet to be made from a template, so no pod is evicted"
            draft.exact = False
        if fault:
            rules.confine(draft, [shape], np.zeros(len(self.cluster.nodes), dtype=np.bool_))
            self.faults += 1
            if self.faults <= _MOST_FAULTS:
                draft.notes.append(Why.RULE(text=fault))
        elif resolved is None:
            rules.confine(draft, [shape], reachable(self.cluster.nodes, want.reach))
            if want.reach is not None:
                draft.notes.append(
                    Why.RULE(text="a claim that is allocated confines its pods to certain nodes")
                )
        elif want.key in tenure.settled:
            for reach in set(tenure.inventory.reach[tenure.settled[want.key]].tolist()):
                nodes = reachable(self.cluster.nodes, tenure.inventory.reaches[reach])
                rules.confine(draft, [shape], nodes)
            draft.notes.append(
                Why.RULE(text=f"{want.name} stays with the pods that have a node already")
            )
        else:
            for feature in resolved.unseen:
                _unseen(draft, [shape], feature)
            if want.charged:
                self.charges[shape] += resolved.parts
                for part in resolved.visits:
                    self._add_visit(shape, part)
            if want.key is not None:
                parts = resolved.parts + resolved.visits
                sharing = self.sharings.setdefault(want.key, _Sharing(want.name, parts))
                sharing.shapes.append(shape)
                if want.charged:
                    sharing.charged = shape

    def _state(self) -> Ints:
        """For each device: `FREE`, `TAKEN`, or the candidate whose eviction frees it."""
        draft, tenure = self.draft, self.tenure
        holder = np.append(draft.position, -1)[tenure.owner]
        for devices, rows in tenure.shared:
            positions = draft.position[rows]
            if (positions >= 0).all():
                if len(set(draft.choice.unit[positions].tolist())) == 1:
                    holder[devices] = positions[0]
                else:
                    rules.stricter(draft, "a claim that separate victims share is never freed")
        for pledge in tenure.pledges:
            holder[pledge.devices] = -1
        free = tenure.free | tenure.leaving if draft.room is Room.SOON else tenure.free
        return np.where(free, FREE, np.where(holder >= 0, holder, TAKEN))

    def _add_partitions(self, state: Ints) -> None:
        partitions = self.tenure.inventory.partitions
        users = {
            part: [shape for shape, own in enumerate(self.charges) if part in own]
            for charges in self.charges
            for part in charges
            if partitions.wholes(np.flatnonzero(part.devices).tolist())
        }
        wanted = np.any([part.devices for part in users], axis=0)
        if users and partitions.fit_together(wanted):
            free_partitions(self.draft, self.tenure, wanted, state)
            return
        for shapes in users.values():
            _unseen(self.draft, shapes, "a choice among partitions of a device that overlap")

    def _add_compute_domains(self) -> None:
        domains: dict[str, list[int]] = {}
        for shape, wants in enumerate(self.wants):
            for want in wants:
                if want.domain:
                    domains.setdefault(want.domain, []).append(shape)
        for template, shapes in domains.items():
            keep_in_one_clique(self.draft, template, shapes)

    def _add_family(self, parts: set[ClaimPart], devices: Mask, state: Ints) -> None:
        draft = self.draft
        users: dict[Demand, list[int]] = {}
        for shape, charges in enumerate(self.charges):
            if demand := tuple(part for part in charges if part in parts):
                users.setdefault(demand, []).append(shape)
        sites = self.tenure.layout.sites(devices)
        if sites is None:
            self._give_up(users, "a request for devices whose sets of nodes overlap in part")
            return
        try:
            found = survey(
                list(users),
                sites,
                self._at_home(state, sites),
                len(draft.choice.rows),
                evicting=_evicting(draft),
            )
        except TooTangled:
            self._give_up(users, "a combination of device requests with this many choices")
            return
        rules.add_survey(draft, sites, found, list(users.values()))
        for (demand, shapes), serves in zip(users.items(), found.open, strict=True):
            if not serves.any():
                claimed = " and ".join(part.describe() for part in demand)
                draft.notes.append(
                    Why.RULE(text=f"no node can reach the devices for one claim: {claimed}")
                )
            self._avoid_contests(demand, shapes)

    def _at_home(self, state: Ints, sites: Sites) -> Ints:
        """The solver frees room only where a victim runs."""
        held = np.flatnonzero(state >= 0)
        nodes = self.cluster.running.table[self.draft.choice.rows[state[held]], NODE]
        state = state.copy()
        state[held[sites.topology.domain[nodes] != sites.of_device[held]]] = TAKEN
        return state

    def _give_up(self, users: dict[Demand, list[int]], feature: str) -> None:
        for demand, shapes in users.items():
            _unseen(self.draft, shapes, feature)
            for part in demand:
                rules.confine(self.draft, shapes, self.tenure.layout.nodes_near(part.devices))

    def _avoid_contests(self, demand: Demand, shapes: list[int]) -> None:
        """Where evictions are at stake, ours or theirs, the order of arrival must not matter."""
        tenure, holds = self.tenure, self.cluster.holds.of_pod
        contested = np.zeros(len(tenure.inventory), dtype=np.bool_)
        for pledge in tenure.pledges:
            evicted_for = any(hold.freeing for hold in holds.get(pledge.pod.uid, ()))
            if (_evicting(self.draft) or evicted_for) and contests(tenure, pledge, demand):
                contested[pledge.devices] = True
        if contested.any():
            rules.confine(self.draft, shapes, ~tenure.layout.nodes_near(contested))
            rules.stricter(self.draft, "nodes are avoided where a held pod wants similar devices")

    def _add_visit(self, shape: int, part: ClaimPart) -> None:
        """The devices must be there, but need not be free."""
        layout = self.tenure.layout
        nodes = layout.nodes_near(part.devices)
        try:
            if (sites := layout.sites(part.devices)) is None:
                raise TooTangled
            free = np.full(len(part.devices), FREE)
            nodes = rules.on_nodes(sites, survey([(part,)], sites, free, 0, evicting=False).open[0])
        except TooTangled:
            _unseen(self.draft, [shape], f"the request for {part.describe()}")
        rules.confine(self.draft, [shape], nodes)
        if not nodes.any():
            self.draft.notes.append(
                Why.RULE(text=f"no node can reach the devices for one claim: {part.describe()}")
            )

    def _add_sharing(self, sharing: _Sharing) -> None:
        """All users go where the devices of the one that is charged can be reached."""
        draft = self.draft
        others = [shape for shape in sharing.shapes if shape != sharing.charged]
        for feature in list(draft.unseen.get(sharing.charged, ())):
            _unseen(draft, others, feature)
        topologies = []
        for part in sharing.parts:
            rules.confine(draft, others, self.tenure.layout.nodes_near(part.devices))
            if (sites := self.tenure.layout.sites(part.devices)) is not None:
                topologies.append(sites.topology)
        for topology in dict.fromkeys(topologies):
            draft.rules.append(Together(tuple(sharing.shapes), topology, sharing.name))
        if topologies and not self._all_or_none(sharing.shapes):
            charged = rules.pending(draft, [sharing.charged])
            draft.rules += [Affinity(s, (topologies[0],), charged, sharing.name) for s in others]
            if not self._alike(sharing):
                name = draft.shapes[sharing.charged].pod.name
                rules.stricter(draft, f"{sharing.name} is only planned together with pod {name}")

    def _all_or_none(self, shapes: list[int]) -> bool:
        tree = self.draft.attempt.tree
        leaves = {key for shape in shapes for key in self.draft.shapes[shape].members}
        composites = tree.children if len(leaves) > 1 else {}
        return all(
            tree.groups[key].minimum >= tree.leaves[key].counted + len(tree.leaves[key].pending)
            for key in leaves
        ) and all(tree.groups[key].minimum >= len(below) for key, below in composites.items())

    def _alike(self, sharing: _Sharing) -> bool:
        """Whether any other user could take the place of the one that is charged."""
        kinds = {
            (
                (shape := self.draft.shapes[index]).pod.needs,
                shape.pod.volumes,
                tuple(shape.members),
                tuple(want._replace(charged=False) for want in self.wants[index]),
            )
            for index in sharing.shapes
        }
        return len(kinds) == 1 and len(sharing.shapes) <= 2

    def _limit_sharers(self) -> None:
        crowded: dict[tuple[Hashable, str, int], list[int]] = {}
        for shape, wants in enumerate(self.wants):
            for want in wants:
                if want.places is not None:
                    crowded.setdefault((want.key, want.name, want.places), []).append(shape)
        for (_, name, places), shapes in crowded.items():
            everywhere = np.zeros(len(self.cluster.nodes), dtype=np.int64)
            cluster = Topology("cluster", everywhere, ("all",))
            room = np.array([places])
            rules.limit(self.draft, shapes, cluster, room, room[:0], f"the sharers of {name}")
            self.draft.notes.append(
                Why.RULE(
                    text=f"{counted(rules.pods_in(self.draft, shapes), 'pod')} would share "
                    f"{name}, whose status.reservedFor has {places} of its "
                    f"{MAX_SHARERS} places left"
                )
            )


def _families(parts: Iterable[ClaimPart]) -> list[tuple[set[ClaimPart], Mask]]:
    """The parts in groups that have no device in common, with each group's devices."""
    families: list[tuple[set[ClaimPart], Mask]] = []
    for part in dict.fromkeys(parts):
        members, devices, rest = {part}, part.devices, []
        for family in families:
            if (family[1] & part.devices).any():
                members, devices = members | family[0], devices | family[1]
            else:
                rest.append(family)
        families = [*rest, (members, devices)]
    return families
