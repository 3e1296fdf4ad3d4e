"""What `gangsat drain` writes to nodes, and its account of how far the drain has come."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from dateutil import parser

from extender.api.client import Client
from extender.cluster.intake import cluster_of
from extender.objects.group import Ref
from extender.objects.kind import Json
from extender.objects.names import CORDONED_ANNOTATION, MAINTENANCE_ANNOTATION
from extender.objects.node import Node
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.planning.decision import stamp
from extender.planning.trees.draining import is_drained
from extender.service.editing import patch
from extender.translate import kinds
from extender.translate.duration import parse_duration
from extender.translate.errors import BadInput, show
from extender.views.live import Live
from extender.views.removal import nodes_meant
from solver.amounts import counted
from solver.causes import listing

_UNANSWERED = 20.0  # after which a node that is not cordoned shows that no leader acts
_BACK: Json = {
    "metadata": {"annotations": {CORDONED_ANNOTATION: None}},
    "spec": {"unschedulable": None},
}
_WATCHED = (kinds.NODE, kinds.POD, kinds.BUDGET, kinds.KUEUE_WORKLOAD, kinds.JOB)


def time_meant(text: str) -> float:
    """Now, a time from now, or a date and time. Without a zone it is local; 22:00 is the next."""
    now = datetime.now().astimezone()
    if text.strip().lower() in ("", "now"):
        return now.timestamp()
    if (seconds := parse_duration(text.strip().removeprefix("+"))) is not None:
        return now.timestamp() + seconds
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)
    try:
        # Two defaults show whether it names a day, and two orders whether that day is certain.
        today, tomorrow = (parser.parse(text, default=midnight + timedelta(n)) for n in (0, 1))
        swapped = parser.parse(text, default=midnight, dayfirst=not text.strip()[:4].isdigit())
    except (ValueError, OverflowError):
        raise BadInput(
            "", f"{show(text)} is not like 2027-01-31T22:00Z, 22:00 or 4h", "--at"
        ) from None
    if swapped != today or text.strip().isdigit():
        raise BadInput(
            "", f"{show(text)} is ambiguous; write it like 2027-01-31T22:00Z or 4h", "--at"
        )
    meant = today if today.timestamp() >= now.timestamp() else tomorrow
    if meant.timestamp() < now.timestamp() - 60:
        raise BadInput("", f"{stamp(meant.timestamp())} is in the past", "--at")
    return meant.timestamp()


class Maintenance:
    """Raises `BadInput`, as its methods do."""

    def __init__(self, live: Live, wanted: Sequence[str]) -> None:
        self._live, self._at, self.done = live, 0.0, False
        self.cluster = cluster_of(live.objects([kinds.NODE]) + live.published())
        found = (name for each in wanted for name in nodes_meant(self.cluster, each, ""))
        self._names = list(dict.fromkeys(found))

    def mark(self, at: float) -> str:
        notes = {MAINTENANCE_ANNOTATION: stamp(at)}
        if at > time.time():  # a drain that has begun is put off
            self._patch([name for name in self._names if self._node(name).drained], _BACK)
        self._patch(self._names, {"metadata": {"annotations": notes}})
        self._at = at
        return f"Maintenance of {self._listed(self._names)} begins at {stamp(at)}."

    def undo(self) -> str:
        """A node that someone else has cordoned stays so."""
        if not (
            marked := [n for n in self._names if self._node(n).maintenance or self._node(n).note]
        ):
            return f"No maintenance is planned for {self._listed(self._names)}."
        self._patch(marked, {"metadata": {"annotations": {MAINTENANCE_ANNOTATION: None}}})
        self.cluster = cluster_of(
            self._live.objects([kinds.NODE])
        )  # it may just have been cordoned
        self._patch([name for name in marked if self._node(name).drained], _BACK)
        return f"Maintenance of {self._listed(marked)} is over."

    def progress(self, policy: Policy, timeout: float) -> Iterator[str]:
        """A line whenever something has changed."""
        time.sleep(max(0.0, self._at - time.time()))
        began, said = time.monotonic(), ""
        while True:
            looked = time.monotonic()
            self.cluster = cluster_of(self._live.objects(_WATCHED))
            names = set(self._names) & self.cluster.nodes.by_name.keys()
            there = [pod for pod in self.cluster.running.pods if pod and pod.node in names]
            left = [pod for pod in there if pod.terminating or is_drained(policy, pod)]
            waiting = sorted(name for name in names if not self._node(name).cordoned)
            self.done = not (left or waiting)
            if self.done:
                yield from self._summary(
                    [pod for pod in there if pod.returns or not pod.controller]
                )
                return
            line = self._state(left, waiting, time.monotonic() - began)
            if line != said:
                yield (said := line)
            if time.monotonic() - began >= timeout:
                yield "The drain goes on without this command. `gangsat drain --undo` ends it."
                return
            time.sleep(max(1.0, 4 * (time.monotonic() - looked)))

    def _state(self, left: list[Pod], waiting: list[str], seconds: float) -> str:
        if waiting:
            hint = (
                " Is gangsat serve running, with these nodes in its pool?"
                if seconds > _UNANSWERED
                else ""
            )
            return f"Waiting for gangsat to cordon {self._listed(waiting)}.{hint}"
        rows = {self.cluster.running.rows[pod.uid] for pod in left if not pod.terminating}
        blocking = [
            f"{budget.namespace}/{budget.name}"
            for named in self.cluster.running.budgets.values()
            for budget, covered in named.values()
            if covered & rows and not budget.allowed
        ]
        why = (
            f" The PodDisruptionBudget {listing(blocking)} allows no eviction now."
            if blocking
            else ""
        )
        return (
            f"Waiting for {counted(len(left), 'pod')}: {listing(sorted(p.key for p in left))}.{why}"
        )

    def _summary(self, staying: list[Pod]) -> Iterator[str]:
        yield f"Drained and cordoned: {self._listed(self._names)}."
        if staying:
            yield f"gangsat may not evict {listing(sorted(pod.key for pod in staying))}."

    def _node(self, name: str) -> Node:
        return self.cluster.nodes.by_name.get(name) or Node(name)

    def _listed(self, names: Sequence[str]) -> str:
        return f"{'node' if len(names) == 1 else 'nodes'} {listing(names)}"

    def _patch(self, names: Sequence[str], change: Json) -> None:
        async def each_in_turn(client: Client) -> None:
            for name in names:
                await patch(client, Ref("v1", "Node", "", name, ""), change, "change")

        self._live.ask(each_in_turn)
