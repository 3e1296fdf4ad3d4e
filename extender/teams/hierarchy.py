"""The Teams as a hierarchy: whose each namespace is, what each is promised, and what is wrong."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from extender.objects.names import NODE_TYPE_LABEL
from extender.objects.needs import Amounts
from extender.objects.others import Namespace
from extender.objects.resources import is_accelerator, is_extended, typed, untyped
from extender.objects.team import Team, TeamSpec
from extender.objects.wishes import NO_TERMS, TeamTerms
from extender.teams.words import quantity
from extender.translate.errors import closest
from solver.causes import listing


class Flaw(StrEnum):
    """The reasons of a false condition `Valid`."""

    MALFORMED = "Malformed"
    NO_RESOURCE = "UnknownResource"
    NO_NODE_TYPE = "UnknownNodeType"
    OVERLAP = "Overlap"
    CYCLE = "Cycle"
    NO_PARENT = "ParentNotFound"
    OVER_PROMISED = "OverPromised"
    BAD_PARENT = "ParentNotValid"


class TeamProblem(NamedTuple):
    flaw: Flaw
    message: str


@dataclass(eq=False)
class Account:
    """A team's terms and use, its children's included. One with no name stands for no team."""

    name: str
    spec: TeamSpec = field(default_factory=TeamSpec)
    parent: "Account | None" = None
    children: list["Account"] = field(default_factory=list)
    namespaces: list[str] = field(default_factory=list)
    problem: TeamProblem | None = None
    guaranteed: dict[str, int] = field(default_factory=dict)
    # Use above these is borrowed: its guarantee, and 0 of each accelerator that only others have.
    borrows_above: dict[str, int] = field(default_factory=dict)
    limit: dict[str, int] = field(default_factory=dict)
    min_runtime: float = 0.0
    reclaim_after: float = 0.0
    pod_terms: TeamTerms = NO_TERMS
    staying: Counter[str] = field(default_factory=Counter)
    held: Counter[str] = field(default_factory=Counter)
    leaving: Counter[str] = field(default_factory=Counter)
    by_priority: dict[int, Counter[str]] = field(default_factory=dict)  # of `staying`
    _behind: dict[int, Counter[str]] = field(default_factory=dict)  # until `staying` changes

    def __str__(self) -> str:
        return f"team {self.name}" if self.name else "the namespaces in no team"

    def chain(self) -> Iterator["Account"]:
        """Itself, and then its ancestors."""
        account: Account | None = self
        while account is not None:
            yield account
            account = account.parent

    def beneath(self) -> Iterator["Account"]:
        """Itself and its descendants, parents first."""
        found = [self]
        for account in found:
            found += account.children
        return iter(found)

    def used(self, resource: str) -> int:
        """Holds count. Pods that are leaving do not."""
        return self.staying[resource] + self.held[resource]

    def below(self, priority: int) -> Counter[str]:
        """What its running pods of a lower priority use."""
        return sum((use for each, use in self.by_priority.items() if each < priority), Counter())

    def behind(self, priority: int) -> Counter[str]:
        """The running use that its guarantee covers only after work of this priority.

        That is all of a lower priority, but for what its children's own guarantees cover.
        """
        if priority not in self._behind:
            total = self.below(priority)
            for child in self.children:
                total.update(child.gives_way(priority))
                total.subtract(child.below(priority))
            self._behind[priority] = +total
        return self._behind[priority]

    def gives_way(self, priority: int) -> Counter[str]:
        """The part of `behind` that is past its guarantee."""
        return self.behind(priority) & (self.staying - Counter(self.guaranteed))

    def surplus(self, name: str, priority: int) -> int:
        """How far its running work of this priority and above is past its guarantee."""
        return self.staying[name] - self.behind(priority)[name] - self.borrows_above[name]

    def post(self, stage: str, priority: int, amounts: Iterable[tuple[str, int]]) -> None:
        """Add to one of `staying`, `held` and `leaving`. Negative amounts take back."""
        totals = [getattr(self, stage)]
        totals += [self.by_priority.setdefault(priority, Counter())] if stage == "staying" else []
        for name, amount in amounts:
            for total in totals:
                total[name] += amount
        if stage == "staying":
            self._behind.clear()
            if not any(totals[1].values()):
                del self.by_priority[priority]

    def blame(self, flaw: Flaw, message: str) -> None:
        self.problem = self.problem or TeamProblem(flaw, message)


class Hierarchy:
    def __init__(
        self,
        teams: Iterable[Team],
        namespaces: Collection[Namespace],
        aliases: Mapping[str, str],
        offered: Collection[str] = (),
        node_types: Collection[str] = (),
    ) -> None:
        """`aliases` gives the one name by which a resource with several is counted.

        `offered` are the resources that nodes and DeviceClasses have. With none, any name passes.
        """
        self.nobody = Account("")
        self.by_name: dict[str, Account] = {}  # the oldest first
        self.by_namespace: dict[str, Account] = {}
        for team in sorted(teams, key=lambda team: (team.created, team.ref.name)):
            self._add(Account(team.ref.name, team.spec), namespaces, aliases)
        for account in self.by_name.values():
            _check_names(account, offered, node_types)
            self._link(account)
        self.tops = [self.nobody, *(a for a in self.by_name.values() if a.parent is None)]
        self.accounts = [account for top in self.tops for account in top.beneath()]
        for account in reversed(self.accounts):
            _check_promises(account)
        guaranteed = {name for each in self.accounts for name in each.guaranteed}
        self.governed = _with_untyped(guaranteed)
        self.named = _with_untyped(guaranteed.union(*(each.limit for each in self.accounts)))
        self.typed = any(untyped(name)[1] for name in self.named)
        self.node_types = sorted(node_types)
        self.accelerators = list(filter(is_accelerator, self.governed))
        # A team that names no guarantee on a type is judged there as on the whole cluster.
        nothing = {name: 0 for name in self.accelerators if not untyped(name)[1]}
        bumped = [uid for each in self.accounts for uid in each.spec.bumped]
        self.bumps = {uid: len(bumped) - index for index, uid in enumerate(bumped)}
        for account in self.accounts:
            account.borrows_above = nothing | account.guaranteed
            _inherit(account)
            if parent := account.parent:
                account.min_runtime = account.min_runtime or parent.min_runtime
                if parent.problem:
                    account.blame(Flaw.BAD_PARENT, f"its parent {parent.name} is not valid")

    def of(self, namespace: str) -> Account:
        return self.by_namespace.get(namespace, self.nobody)

    def terms(self) -> list[object]:
        """Equal for two hierarchies that decide alike."""
        teams = ((a.name, a.spec, a.namespaces, a.problem) for a in self.by_name.values())
        return [*teams, self.typed and self.node_types]

    def _add(
        self, account: Account, namespaces: Collection[Namespace], aliases: Mapping[str, str]
    ) -> None:
        def renamed(amounts: Amounts) -> dict[str, int]:
            parts = ((*untyped(name), amount) for name, amount in amounts)
            known = ((aliases.get(name, name), kind, amount) for name, kind, amount in parts)
            return {typed(name, kind) if kind else name: amount for name, kind, amount in known}

        spec, self.by_name[account.name] = account.spec, account
        account.guaranteed, account.limit = renamed(spec.guaranteed), renamed(spec.limit)
        account.min_runtime = spec.min_runtime
        if spec.error:
            account.blame(Flaw.MALFORMED, spec.error)
        chosen = [n.name for n in namespaces if spec.selector and spec.selector.matches(n.labels)]
        for name in sorted({*spec.namespaces, *chosen}):
            if (owner := self.by_namespace.setdefault(name, account)) is account:
                account.namespaces.append(name)
            else:
                account.blame(Flaw.OVERLAP, f"namespace {name} is also in {owner}")
                owner.blame(Flaw.OVERLAP, f"namespace {name} is also in {account}")

    def _link(self, account: Account) -> None:
        if not (name := account.spec.parent):
            return
        if (parent := self.by_name.get(name)) is None:
            account.blame(Flaw.NO_PARENT, f"its parent {name} does not exist")
        elif account in (cycle := list(parent.chain())):
            names = " -> ".join(each.name for each in (account, *cycle))
            for each in cycle:
                each.blame(Flaw.CYCLE, f"its parents form a cycle: {names}")
        else:
            account.parent = parent
            parent.children.append(account)


def _with_untyped(names: set[str]) -> list[str]:
    return sorted(names | {untyped(name)[0] for name in names})


def _inherit(account: Account) -> None:
    """What a Team does not state is as its nearest ancestor does."""
    specs = [each.spec for each in account.chain()]
    notices = (spec.reclaim_after for spec in specs if spec.reclaim_after is not None)
    account.reclaim_after = next(notices, 0.0)
    account.pod_terms = TeamTerms(
        min((spec.max_runtime for spec in specs if spec.max_runtime), default=math.inf),
        next((spec.on_overrun for spec in specs if spec.on_overrun), "") == "Stop",
        next((spec.movable for spec in specs if spec.movable is not None), False),
    )


def _check_names(account: Account, offered: Collection[str], node_types: Collection[str]) -> None:
    """With a misspelt guarantee, all that the team really uses would be borrowed."""

    def hint(name: str, known: Collection[str]) -> str:
        return f"; did you mean {likely}?" if (likely := closest(name, known)) else ""

    for key in ("guaranteed", "limit") if offered else ():
        for name, node_type in (untyped(each) for each, _ in getattr(account.spec, key)):
            where = f"spec.nodeTypes.{node_type}" if node_type else "spec"
            if node_type and node_type not in node_types:
                known = f"; the types are {listing(sorted(node_types), 8)}"
                if not node_types:
                    known = f"; label the nodes with {NODE_TYPE_LABEL}, or set --node-type-label"
                message = f"{where}: no node has this type{hint(node_type, node_types) or known}"
                account.blame(Flaw.NO_NODE_TYPE, message)
            if is_extended(name) and name not in offered:
                problem = f"no node or DeviceClass has this resource{hint(name, offered)}"
                account.blame(Flaw.NO_RESOURCE, f"{where}.{key}.{name}: {problem}")


def _check_promises(parent: Account) -> None:
    """A parent that names no guarantee of a resource has the sum of its children's."""
    for name in sorted({name for child in parent.children for name in child.guaranteed}):
        promised = {c: c.guaranteed[name] for c in parent.children if c.guaranteed.get(name)}
        total = sum(promised.values())
        has = parent.guaranteed.setdefault(name, min(total, parent.limit.get(name, total)))
        within = {child: amount for child, amount in promised.items() if amount <= has}
        for child, amount in promised.items():
            who, asked = ("it and its siblings are", sum(within.values()))
            if child not in within:
                who, asked = "it is", amount
            if asked > has:
                message = (
                    f"{who} guaranteed {quantity(name, asked)}, "
                    f"but its parent {parent.name} has {quantity(name, has)}"
                )
                child.blame(Flaw.OVER_PROMISED, message)
