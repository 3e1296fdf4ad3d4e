"""Publishing the leader's flags, and the holds that no record on a pod shows."""

import asyncio
from collections.abc import Callable, Iterator

import structlog

from extender.api.client import Client
from extender.objects.leader_state import KeptPod, KeptRoom, LeaderState
from extender.objects.names import FIELD_MANAGER
from extender.objects.policy import Policy
from extender.scheduling.scheduler import Scheduler
from extender.service.leader import Leader
from extender.translate.kinds import LEADER_STATE
from extender.translate.leader_state import leader_state_json

log = structlog.get_logger()

_EVERY = 1.0
_AFTER_REFUSAL = 60.0  # such as a missing CRD: only the commands are the poorer for it
_MOST_PODS = 8192  # the object must stay well below the API server's limit


async def publish(
    client: Client, name: str, policy: Policy, leading: Callable[[], Leader | None]
) -> None:
    """Until cancelled. It writes when something has changed, at most once a second."""
    path, written = f"{LEADER_STATE.path('v1alpha1')}/{name}", None
    while True:
        pause = _EVERY
        if (leader := leading()) is None:
            written = None
        elif (state := state_of(name, policy, leader.scheduler)) != written:
            reply = await client.request(
                "PATCH",
                path,
                leader_state_json(state),
                content_type="application/apply-patch+yaml",
                params={"fieldManager": FIELD_MANAGER, "force": "true"},
                guard=lambda: leading() is not None,
                parse=False,
            )
            written = state if reply.ok else None
            if 400 <= reply.status < 500:
                log.warning("the LeaderState cannot be written", message=reply.message)
                pause = _AFTER_REFUSAL
        await asyncio.sleep(pause)


def state_of(name: str, policy: Policy, scheduler: Scheduler) -> LeaderState:
    def holds() -> Iterator[KeptRoom]:
        left = _MOST_PODS
        for held in scheduler.kept_holds():
            if (left := left - len(held.placements)) >= 0:
                pods = (
                    KeptPod(pod.name, node, pod.needs.requests) for pod, node in held.placements
                )
                yield KeptRoom(held.root, held.kind.value, held.expires, tuple(pods))

    return LeaderState(name, policy.schedulers or frozenset(), policy.flags, tuple(holds()))
