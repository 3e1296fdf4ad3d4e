"""One leader's life cycle, from taking over to handing over."""

import heapq
import math
from collections.abc import Callable, Iterable

from extender.cluster.state import Change, Cluster
from extender.lifecycle import changes, evictions, plans, recovery, solving, trees
from extender.lifecycle.context import Context, Journal
from extender.lifecycle.entries import Entry
from extender.objects.policy import Policy

_ROUNDS = 20  # of trees affecting one another within a step; the rest waits for the next


class Engine:
    """After anything has happened, the edge calls `step` and empties the outbox."""

    def __init__(
        self, cluster: Cluster, policy: Policy, clock: Callable[[], float], journal: Journal
    ) -> None:
        self.ctx = Context(cluster, policy, clock, journal)
        recovery.recover(self.ctx)
        for group in cluster.forest.groups.values():
            if group.sizing:
                self.observe([(None, group)])

    def observe(self, changed: Iterable[Change]) -> None:
        for old, new in changed:
            changes.observe(self.ctx, old, new)

    def readability_changed(self) -> None:
        """Groups of some API have become readable or ceased to be, and their pods with them."""
        self.ctx.freed.update(self.ctx.cluster.nodes.by_name)
        for root in list(self.ctx.entries):
            self.ctx.tree_changed(root).fingerprint = 0  # so that a lone pod is solved again too

    def step(self) -> float:
        """Do all that is due. Returns the time at which something next will be."""
        ctx = self.ctx
        now = ctx.clock()
        while ctx.timers and ctx.timers[0][0] <= now:
            at, _, root = heapq.heappop(ctx.timers)
            if (entry := ctx.entries.get(root)) is not None and entry.timer == at:
                entry.timer = math.inf
                ctx.touched.add(entry)
        again = min(evictions.retry_due(ctx), self._end_sparing())
        for _ in range(_ROUNDS):
            changes.reconsider(ctx)
            if not ctx.touched:
                break
            touched, ctx.touched = ctx.touched, set()
            for entry in sorted(touched, key=lambda entry: entry.rank):
                if ctx.entries.get(entry.root) is entry:
                    self._advance(entry)
        return now if ctx.touched else min(again, ctx.timers[0][0] if ctx.timers else math.inf)

    def drain(self) -> None:
        """Begin nothing more. Calls at the barrier go back, to return to the next leader."""
        self.ctx.draining = True
        for slot in self.ctx.slots.values():
            waiting, slot.waiting = slot.waiting, []
            slot.plan.absent += bool(waiting)
            for answer in waiting:
                answer("gangsat: handing over to another replica")

    def close(self) -> None:
        """Forget everything that is not in the API. Nothing is written."""
        self.drain()
        for waiting in self.ctx.binding.values():
            for answer in waiting:
                answer("gangsat: leadership ended while the pod was being bound")
        self.ctx.cluster.reset()

    def _advance(self, entry: Entry) -> None:
        ctx = self.ctx
        try:
            ctx.set_timer(entry, trees.advance(ctx, entry))
        except Exception as error:  # one tree's bug must not stop the others
            for plan in [plan for plan in entry.plans if not plan.binding]:
                plans.abandon(ctx, plan, f"internal error: {error!r}", failure=True)
            solving.fail(ctx, entry, error)
            entry.changed, entry.examine_at = True, entry.solve_at
            ctx.touched.discard(entry)
            ctx.set_timer(entry, entry.solve_at)

    def _end_sparing(self) -> float:
        """Try again to evict pods that would not go. One that is stuck terminating stays spared."""
        ctx = self.ctx
        for uid in [uid for uid, until in ctx.spared.items() if until <= ctx.clock()]:
            if uid in ctx.cluster.terminating:
                ctx.spared[uid] = math.inf
                continue
            del ctx.spared[uid]
            evictions.reprieve(ctx, uid)
            if pod := ctx.cluster.pods.get(uid):
                ctx.freed.add(pod.node)
        return min(ctx.spared.values(), default=math.inf)
