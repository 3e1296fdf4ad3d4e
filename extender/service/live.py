"""Serving a live cluster: every replica watches, and the one that holds the Lease decides."""

import asyncio
import gc
from dataclasses import dataclass

import structlog

from extender.api.client import ApiError, Client
from extender.api.feed import Feed
from extender.api.lease import Elector
from extender.api.paths import path_of
from extender.cluster.intake import take_in
from extender.cluster.state import Cluster
from extender.objects.devices import DEVICE_API, Claim
from extender.objects.kind import Json, Kind
from extender.objects.names import NATIVE_API, PLAN_ANNOTATION
from extender.objects.pod import Pod
from extender.objects.policy import Policy
from extender.service.leader import clock
from extender.service.publisher import publish
from extender.service.replica import Replica
from extender.service.resuming import resume_all
from extender.service.writer import ApiWriter
from extender.translate.devices import read_claim
from extender.translate.kinds import (
    CLAIM,
    JOB,
    KINDS,
    MAKERS,
    NATIVE_GROUP,
    OWNERS,
    POD,
    PROVISIONING,
    QUOTA,
)

log = structlog.get_logger()

_LONGEST_WITHOUT_GC = 120.0
_RESUMING = 10.0  # with the drain before it, within a pod's usual grace period


@dataclass(frozen=True)
class Election:
    namespace: str | None
    name: str
    identity: str
    url: str
    duration: float
    beside: str | None


class LiveReplica(Replica):
    def __init__(
        self,
        client: Client,
        policy: Policy,
        name: str,
        discovery_interval: float,
        election: Election | None,
    ) -> None:
        super().__init__(Cluster(), policy)
        self._client, self._name = client, name
        self._changed = asyncio.Event()
        watched = (*KINDS, *OWNERS, *([PROVISIONING] if policy.provisioning_class else []))
        self._feed = Feed(client, watched, self._put, self._drop, self._review, discovery_interval)
        self._served_apis: set[str] = set()
        self._term = 0
        self._leader_url = ""
        # Beside a scheduler, no call comes until that scheduler leads, and then so do we.
        self._beside = bool(election and election.beside)
        self._elector = (
            None
            if election is None
            else Elector(
                client,
                election.namespace or client.namespace,
                election.name,
                election.identity,
                election.url,
                election.duration,
                self._review,
                election.beside,
            )
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            # The first lists make a great many objects, and no cycles. Failing ones may make some.
            gc.disable()
            resume = asyncio.get_running_loop().call_later(_LONGEST_WITHOUT_GC, gc.enable)
            tasks.create_task(self._feed.run())
            while not self._feed.synced:
                await self._next_change()
            resume.cancel()
            self.cluster.exits_since = clock()
            gc.freeze()
            gc.enable()
            log.info("synced", nodes=len(self.cluster.nodes.by_name), pods=len(self.cluster.pods))
            if self._elector:
                tasks.create_task(self._elector.run())
            if not self.policy.dry_run:
                tasks.create_task(
                    publish(self._client, self._name, self.policy, lambda: self.leader)
                )
            while True:
                await self._take_over()
                await self._next_change()

    def unready(self) -> str:
        if self.stopping:
            return "stopping"
        if not self._feed.synced or self._feed.stale:
            return "the caches are not in sync with the API server"
        elector = self._elector
        if self.leader or (elector and (elector.other_leads or self._beside)):
            return ""
        return "no replica leads"

    def leader_url(self) -> str:
        return self._elector.leader_url if self._elector else ""

    def adopt(self, pod: Pod) -> bool:
        # Before 1.36 the scheduler's copy of a pod lacks the link to a native group.
        return NATIVE_GROUP not in self._feed.served

    def knows_owners(self, pod: Pod) -> bool:
        chain = self.cluster.controllers.above(pod)
        if chain and not chain[-1].made_by:  # its labels may name an owner that has orphaned it
            return True
        return pod.uid not in self.cluster.pending or all(
            self.cluster.has_seen(kind, (pod.namespace, owner.name))
            for owner in pod.owners
            for kind in self._feed.served
            if (kind.name, kind.group) == (owner.kind, owner.group.api)
        )

    async def unallocated_claim(self, pod: Pod) -> str:
        for use in pod.claims:
            seen = self.cluster.table(Claim).get((pod.namespace, use.claim))
            if not (seen and _serves(seen, pod)) and not await self._is_allocated(pod, use.claim):
                return use.claim or use.name
        return ""

    async def _is_allocated(self, pod: Pod, name: str) -> bool:
        """The watch may lag, and before 1.34 there is none."""
        for version in ("v1", "v1beta2", "v1beta1") if name else ():
            path = path_of(f"{DEVICE_API}/{version}", CLAIM.plural, pod.namespace, name)
            if (reply := await self._client.request("GET", path)).ok:
                return _serves(read_claim(reply.body), pod)
        return False

    async def hand_over(self) -> None:
        jobs = self.cluster.controllers
        suspending = bool(jobs.requeueing) or any(job.suspended_by_us for job in jobs.jobs.values())
        left_to_other = self._elector is not None and self._elector.other_leads
        await super().hand_over()
        # This may be an uninstall. If it is not, the next leader suspends again what it has to.
        if suspending and not (self.policy.dry_run or left_to_other):
            await self._resume_jobs()
        if self._elector:
            await self._elector.release()

    async def close(self) -> None:
        await super().close()
        await self._client.close()

    async def _resume_jobs(self) -> None:
        try:
            async with asyncio.timeout(_RESUMING):
                for job in await resume_all(self._client):
                    log.info("job resumed", job=f"{job.namespace}/{job.name}", kind=job.kind)
        except (ApiError, TimeoutError) as error:
            log.warning("jobs left suspended", message=str(error))

    def _leading(self, term: int) -> bool:
        elector = self._elector
        return elector is None or (elector.leading() and elector.term == term)

    async def _take_over(self) -> None:
        term = self._elector.term if self._elector else 0
        while self.leader is None and self._leading(term) and not self.stopping:
            if not await self._caught_up():
                await asyncio.sleep(0.5)
            elif self._leading(term) and not self.stopping:
                log.info("leading")
                self._term = term
                fresh = lambda: not self._feed.stale  # noqa: E731
                self._lead(ApiWriter(self._client, lambda: self._leading(term), fresh))

    async def _caught_up(self) -> bool:
        """Whether the watch has shown the last leader's records and binds. It may lag."""
        cluster = self.cluster
        before = {uid: pod.record for uid, pod in cluster.pending.items()}
        params: dict[str, str | int] = {"fieldSelector": "spec.nodeName="}
        reply = await self._client.request("GET", POD.path("v1"), params=params)
        if not reply.ok:
            return False
        listed = {
            meta["uid"]: (meta.get("annotations") or {}).get(PLAN_ANNOTATION, "")
            for meta in (item["metadata"] for item in reply.body["items"] or ())
        }

        def agrees(uid: str) -> bool:
            pod = cluster.pending.get(uid)
            if pod is None:
                return uid in before or uid in cluster.pods
            return pod.record == listed.get(uid)

        awaited = {uid for uid, text in (before | listed).items() if text or before.get(uid)}
        awaited |= before.keys() - listed.keys()  # a plan's record may come only with its binds
        return await self.until(lambda: all(map(agrees, awaited)), timeout=2)

    async def _next_change(self) -> None:
        await self._changed.wait()
        self._changed.clear()

    def _review(self) -> None:
        if self.leader is not None and not self._leading(self._term):
            log.warning("leadership lost")
            self._step_down()
        if (url := self.leader_url()) != self._leader_url:
            self._leader_url = url
            self.leader_moved.set()
            self.leader_moved = asyncio.Event()
        feed = self._feed
        self._served_apis = {kind.group for kind in feed.served if not kind.required}
        # Only a server that has native groups lets a pod name one, even if discovery missed it.
        groups = frozenset(kind.group for kind in feed.unread - {QUOTA, *OWNERS})
        unreadable = groups | ({NATIVE_API} - self._served_apis)
        if unreadable != self.cluster.unreadable:
            self.cluster.unreadable = unreadable
            if self.leader is not None:
                self.leader.scheduler.readability_changed()
        owners = (feed.served - feed.unread) & {POD, *MAKERS}
        listed = frozenset((kind.group, kind.name) for kind in owners if feed.synced)
        self._observe(self.cluster.set_listed(listed))
        if self.leader is not None:
            self.leader.scheduler.set_in_touch(not feed.stale and JOB.group not in unreadable)
            self.leader.poke()
        self._changed.set()
        self._notify()

    def _put(self, kind: Kind, raw: Json) -> None:
        changes = take_in(self.cluster, kind, raw)
        for old, new in changes:
            link = new.group if old is None and isinstance(new, Pod) else None
            if link and link.api not in self._served_apis:
                self._feed.rediscover()
        self._observe(changes)

    def _drop(self, kind: Kind, namespace: str, name: str) -> None:
        self._observe(self.cluster.put(kind, (namespace, name), None))


def _serves(claim: Claim, pod: Pod) -> bool:
    return claim.allocated and bool(claim.others or any(p.uid == pod.uid for p in claim.pods))
