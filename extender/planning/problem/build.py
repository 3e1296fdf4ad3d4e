"""An attempt as the solver's Problem, and the solver's Plan as a Decision."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from extender.objects.group import GroupKey
from extender.objects.pod import Pod
from extender.planning.causes.blame import in_the_way
from extender.planning.causes.why import Why
from extender.planning.decision import Assignment, Decision, Proposal, Unit
from extender.planning.problem.attempt import Attempt, signature_of
from extender.planning.problem.draft import Draft, ShapeDraft
from extender.planning.problem.resources import add_room
from extender.planning.problem.victims import Choice, candidates, positions
from extender.planning.room.ledger import Room
from extender.planning.rules import FAMILIES
from extender.planning.teams.asks import by_pod
from extender.planning.teams.borrowing import Lenders
from extender.planning.teams.guarantees import ceilings
from extender.planning.teams.type_limits import add_type_limits
from extender.planning.trees.node_types import is_accelerated
from extender.teams.accounts import accounts_of
from solver.causes import Cause, Found, Ground
from solver.plan import Cost, Outcome, Plan, Victim, timed_out
from solver.problem import Balance, Group, Ints, Mask, Problem, Shape


@dataclass(frozen=True, eq=False)
class Built:
    """A problem with what its numbers stand for. It stays readable while the cluster changes."""

    problem: Problem
    draft: Draft
    names: dict[GroupKey, str]  # each group's name in the problem
    pods: list[Pod | None]  # by row of the running table
    why_borrowed: Mapping[str, str]  # by namespace
    by_idle: bool  # victims were weighed by the accelerators that they leave idle

    def decision(self, plan: Plan) -> Decision:
        plan = _in_pods(self.problem, plan) if self.by_idle and plan.victims else plan
        keys = {name: key for key, name in self.names.items()}
        waiting = {
            (key, index): iter(pods)
            for index, shape in enumerate(self.draft.shapes)
            for key, pods in shape.members.items()
        }
        assignments = tuple(
            Assignment(
                next(waiting[keys[p.group], p.shape]), keys[p.group], self.problem.nodes[p.node]
            )
            for p in plan.placements
            for _ in range(p.count)
        )
        units = self.units(victim.unit for victim in plan.victims)
        victims = tuple(self._victim(victim, units[victim.unit]) for victim in plan.victims)
        if plan.destinations:
            victims = self._moved(victims, plan)
        proven = plan.proven and (self.draft.exact or bool(assignments and not victims))
        unseen = (
            Why.NOT_MODELLED(feature=n) for names in self.draft.unseen.values() for n in names
        )
        notes = dict.fromkeys(unseen if assignments else self.draft.notes)
        return Decision(
            plan.outcome,
            (*self._result(plan), *notes),
            Proposal((*assignments, *victims)),
            proven,
            plan.cost,
            plan.bound,
            plan.remedies,
        )

    def _result(self, plan: Plan) -> tuple[Cause, ...]:
        """In terms of the user's limits. The solver had only its share of the time."""
        policy = self.draft.attempt.policy
        if plan.outcome is Outcome.TIMED_OUT:
            return (timed_out(policy.time_limit, policy.max_victims, plan.over_cap),)
        if plan.over_cap and plan.placements:
            return (*plan.causes, Found.CAP_RULES_OUT(victims=plan.over_cap))
        if plan.shortfall:
            return (*plan.causes, *in_the_way(self.draft, self.problem, plan.shortfall))
        return plan.causes

    def _moved(self, units: tuple[Unit, ...], plan: Plan) -> tuple[Unit, ...]:
        rows, names = self.draft.choice.rows, self.problem.nodes
        pods = ((self.pods[rows[row]], names[node]) for row, node in plan.destinations)
        to = {pod.uid: node for pod, node in pods if pod}
        places = (tuple(to[pod.uid] for pod in unit.pods) for unit in units)
        return tuple(
            Unit(unit.pods, (Ground.MOVED(nodes=tuple(dict.fromkeys(nodes))),), nodes)
            for unit, nodes in zip(units, places, strict=True)
        )

    def _victim(self, victim: Victim, pods: list[Pod]) -> Unit:
        choice, grounds = self.draft.choice, list(victim.grounds)
        if choice.borrowed is not None and choice.borrowed[np.argmax(choice.unit == victim.unit)]:
            grounds.insert(0, Ground.BORROWED(use=self.why_borrowed[pods[0].namespace]))
        if mark := next((pod.spare for pod in pods if pod.spare), ""):
            grounds.append(Ground.SPARED_AT_EQUAL_COST(mark=mark))
        return Unit(tuple(pods), tuple(grounds))

    def units(self, numbers: Iterable[int]) -> dict[int, list[Pod]]:
        choice = self.draft.choice
        units: dict[int, list[Pod]] = {number: [] for number in numbers}
        if not units:
            return units
        chosen = np.isin(choice.unit, list(units))
        for row, unit in zip(
            choice.rows[chosen].tolist(), choice.unit[chosen].tolist(), strict=True
        ):
            pod = self.pods[row]
            assert pod is not None
            units[unit].append(pod)
        return units


def build(attempt: Attempt, room: Room, choice: Choice, *, checking: bool = False) -> Built:
    """With `checking`, the problem serves only to check a plan, and is cheaper to build."""
    cluster, accounts = attempt.cluster, accounts_of(attempt.cluster)
    pods = list(attempt.tree.pending())
    asks = by_pod(cluster, accounts, pods, attempt.own, attempt.node_type) if accounts else {}
    draft = _draft(attempt, room, choice, asks)
    if len(choice.rows) and choice.evicting and not checking:
        if apart := _unequal_offers(draft):
            apart = {uid: (asks.get(uid), apart.get(uid)) for uid in (*asks, *apart)}
            draft = _draft(attempt, room, choice, apart)
        _confine_to_offers(draft)

    if accounts and accounts.teams.typed and attempt.node_type is None:
        add_type_limits(draft, accounts, [asks[shape.pod.uid] for shape in draft.shapes])
    names, choice = _names(attempt), draft.choice  # a rule may have joined units
    pending: dict[GroupKey, list[tuple[int, int]]] = {}
    for index, shape in enumerate(draft.shapes):
        for key, members in shape.members.items():
            pending.setdefault(key, []).append((index, len(members)))
    problem = Problem(
        nodes=cluster.nodes.names(),
        resources=tuple(draft.resources),
        capacity=np.column_stack(draft.capacity),
        free=np.column_stack(draft.free),
        shapes=tuple(Shape(_requests(s), s.eligible, s.preference) for s in draft.shapes),
        root=_group(attempt, attempt.tree.root, names, pending, draft.levels),
        priority=attempt.rights.evicts_below,
        candidates=candidates(attempt, choice, np.column_stack(draft.freed), priced=not checking),
        rules=tuple(draft.rules),
        max_victims=attempt.policy.max_victims if choice.evicting else None,
        moves=choice.moves,
        node_rank=None if checking else cluster.nodes.ranks(),
    )
    lenders, weights = None, None
    if accounts is not None:
        if len(choice.rows) and choice.evicting and not choice.moves:
            lenders = Lenders(attempt, accounts, choice.rows, choice.unit)
            reclaims = choice.borrowed is not None and bool(choice.borrowed.any())
            weights = lenders.weights(reclaims and not checking)
        if weights is not None:
            problem = replace(problem, candidates=replace(problem.candidates, work=weights))
        by_shape = [asks[shape.pod.uid] for shape in draft.shapes]
        problem = replace(
            problem,
            balances=tuple(lenders.balances() if lenders else ()),
            ceilings=tuple(ceilings(attempt, accounts, room, by_shape, lenders)),
        )
    if attempt.trimmed:
        problem = replace(problem, balances=(*problem.balances, *_trimmed(attempt, choice)))
    rows = cluster.running.pods
    rows = rows.copy() if len(choice.rows) and not checking else rows
    reasons = lenders.why_borrowed() if lenders else {}
    return Built(problem, draft, names, rows, reasons, weights is not None)


def _in_pods(problem: Problem, plan: Plan) -> Plan:
    """The plan with its cost in pods, as that of every other plan is."""
    pods = problem.candidates
    levels = Counter(pods.priority[np.isin(pods.unit, [v.unit for v in plan.victims])].tolist())
    cost = Cost(plan.cost.violations, tuple(sorted(levels.items(), reverse=True)))
    victims = (
        replace(victim, grounds=tuple(g for g in victim.grounds if g.code is not Ground.LOSES))
        for victim in plan.victims
    )
    return replace(
        plan,
        causes=tuple(cause for cause in plan.causes if cause.code is not Found.LOSES_WORK),
        victims=tuple(victims),
        cost=cost,
        bound=cost if plan.proven else Cost(plan.bound.violations),
    )


def _trimmed(attempt: Attempt, choice: Choice) -> Iterator[Balance]:
    for uids, spare in attempt.trimmed:
        where = positions(attempt.cluster.running, choice.rows, uids)
        if len(where) > spare:
            each = np.ones((len(where), 1), dtype=np.int64)
            yield Balance(where, each, np.array([spare]), False, "a job's minimum")


def _draft(attempt: Attempt, room: Room, choice: Choice, apart: Mapping[str, Hashable]) -> Draft:
    """Members to which `apart` gives different values, by UID, never share a shape."""
    families = [(f, sign) for f in FAMILIES if (sign := f.signature(attempt, room)) is not None]
    refused = {alike: frozenset(nodes) for alike, nodes in attempt.refused.items() if nodes}
    shapes: dict[Hashable, ShapeDraft] = {}
    for key, leaf in attempt.tree.leaves.items():
        for pod in leaf.pending:
            told = refused.get(signature_of(pod)) if refused else None
            identity = (pod.needs, told, apart.get(pod.uid), *(sign(pod) for _, sign in families))
            if (shape := shapes.get(identity)) is None:
                preference = attempt.cluster.nodes.preference(pod.needs.nodes)
                shape = shapes[identity] = ShapeDraft(pod, {}, _eligible(attempt, pod), preference)
            shape.members.setdefault(key, []).append(pod)

    draft = Draft(attempt, room, choice, list(shapes.values()), levels=attempt.policy.topology)
    add_room(draft)
    for family, _ in families:
        family.apply(draft)
    return draft


def _mask(attempt: Attempt, names: Iterable[str]) -> Mask:
    nodes = attempt.cluster.nodes
    mask = np.zeros(len(nodes), dtype=np.bool_)
    mask[[nodes.numbers[name] for name in names if name in nodes.numbers]] = True
    return mask


def _eligible(attempt: Attempt, pod: Pod) -> Mask:
    nodes, rules = attempt.cluster.nodes, pod.needs.nodes
    eligible = nodes.usable(attempt.policy.pool) & nodes.selected(rules) & nodes.tolerated(rules)
    eligible &= nodes.working()
    if nodes.closing:
        eligible &= nodes.open_until(attempt.now + max(0.0, attempt.runtime))
    if attempt.node_type is not None and is_accelerated(pod):
        eligible &= nodes.of_type(attempt.node_type)
    # Where no node declares a feature, kube-scheduler does not ask for any.
    wanted = pod.needs.features
    if wanted and nodes.where("declaring", lambda node: bool(node.features)).any():
        eligible &= nodes.where(("features", wanted), lambda node: node.features.issuperset(wanted))
    if refused := attempt.refused.get(signature_of(pod)):
        eligible &= ~_mask(attempt, refused)
    if attempt.tree.lone and (offered := attempt.offered.get(signature_of(pod))) is not None:
        eligible &= _mask(attempt, offered)
    return eligible


def _unequal_offers(draft: Draft) -> dict[str, Hashable]:
    """Each member's offered nodes by UID, in the shapes where those matter and differ."""
    attempt = draft.attempt
    unequal: dict[str, Hashable] = {}
    for index, shape in enumerate(draft.shapes):
        if attempt.offered_only or shape.pod.needs.unseen or draft.unseen.get(index):
            alike = {pod.uid: signature_of(pod) for pods in shape.members.values() for pod in pods}
            offers = {
                each: frozenset(attempt.offered.get(each, ())) for each in set(alike.values())
            }
            if len(set(offers.values())) > 1:
                unequal |= {uid: offers[each] for uid, each in alike.items()}
    return unequal


def _confine_to_offers(draft: Draft) -> None:
    """Never evict on a guess: where the model may be wrong, use only nodes that were offered."""
    attempt = draft.attempt
    for index, shape in enumerate(draft.shapes):
        unseen = [*shape.pod.needs.unseen, *draft.unseen.get(index, ())]
        if unseen or attempt.offered_only:
            offered = _mask(attempt, attempt.offered.get(signature_of(shape.pod), ()))
            shape.eligible = shape.eligible & offered
            draft.exact = False
            draft.notes += [Why.NOT_MODELLED(feature=feature) for feature in unseen]
            draft.notes.append(Why.OFFERED_ONLY(nodes=int(offered.sum())))


def _requests(shape: ShapeDraft) -> Ints:
    if all(isinstance(amount, int) for amount in shape.requests):
        return np.array(shape.requests, dtype=np.int64)
    columns = [np.broadcast_to(amount, len(shape.eligible)) for amount in shape.requests]
    return np.column_stack(columns).astype(np.int64)


def _names(attempt: Attempt) -> dict[GroupKey, str]:
    """A PodGroup and a CompositePodGroup may share a name."""
    leaves = {key.name for key in attempt.tree.leaves}
    return {
        key: f"{key.name} (composite)" if key.composite and key.name in leaves else key.name
        for key in attempt.tree.groups
    }


def _group(
    attempt: Attempt,
    key: GroupKey,
    names: dict[GroupKey, str],
    pending: dict[GroupKey, list[tuple[int, int]]],
    levels: tuple[str, ...],
) -> Group:
    """`levels` are those of `--topology` that no ancestor requires already."""
    tree, nodes = attempt.tree, attempt.cluster.nodes
    group, leaf = tree.groups[key], tree.leaves.get(key)
    taken = {pod.node for pod in leaf.running} if leaf else set()
    taken.update(assignment.node for assignment in attempt.siblings if assignment.group == key)
    levels = tuple(takewhile(group.topology.__ne__, levels))
    children = tuple(_group(attempt, c, names, pending, levels) for c in tree.children.get(key, ()))
    # A group of one pod is as compact as can be, unless it is the whole tree.
    several = len(children) > 1 or bool(leaf and len(leaf.pending) + len(taken) > 1)
    preferred = group.preferred_topology or (levels if several or key == tree.root else ())
    return Group(
        name=names[key],
        minimum=group.minimum,
        minimum_name=group.minimum_name,
        children=children,
        pending=tuple(pending.get(key, ())),
        running=leaf.counted if leaf else 0,
        running_on=tuple(sorted(nodes.numbers[name] for name in taken if name in nodes.by_name)),
        topology=nodes.topology(group.topology) if group.topology else None,
        preferred=tuple(nodes.topology(label) for label in preferred),
    )
