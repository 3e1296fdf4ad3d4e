"""The four verbs in the wire's terms, with the short waits that they are allowed."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from extender.objects.kind import Json
from extender.objects.pod import Pod
from extender.scheduling.reasons import Code, signed
from extender.service.leader import Leader, clock
from extender.service.replica import Replica
from extender.translate.errors import BadInput
from extender.translate.pod import read_pod
from extender.webhooks import patience
from extender.webhooks.bodies import BadRequest, BindArgs, NodeArgs, PreemptArgs
from solver.causes import Cause

T = TypeVar("T")

FULL_SCORES = 100  # a longer reply leaves out the nodes that share the lowest score
WATCH_BUDGET = 0.1  # for the watch to show a pod that the scheduler has seen first
PREEMPT_BUDGET = 0.7  # for a lone pod's victims
BIND_WATCH_BUDGET = 5.0
QUEUE_BUDGET = 1.0  # a lone pod's bind waits this long for a tree ahead of it to be decided


async def filter_nodes(replica: Replica, leader: Leader, args: NodeArgs) -> Json:
    pod = await _pod(replica, args.pod)
    await patience.wait_for_plan(leader, pod, args.names)
    refused = leader.scheduler.verbs.filter(replica.cluster.pods.get(pod.uid, pod), args.names)
    leader.poke_if_needed()
    return filter_reply(args, refused, signed)


def filter_reply(args: NodeArgs, refused: Mapping[str, T], text: Callable[[T], str] = str) -> Json:
    """Never with `Error`, which costs the pod a back-off and hides the reason.

    kube-scheduler reads the reasons only if no node passes, so they are left out otherwise.
    """
    passed = [name for name in args.names if name not in refused] if refused else args.names
    reasons: dict[str, str] = {}
    if not passed:
        shared = {id(why): why for why in refused.values()}  # a few, for thousands of nodes
        # kube-scheduler ends each with a full stop of its own.
        texts = {key: text(why).removesuffix(".") for key, why in shared.items()}
        reasons = {node: texts[id(why)] for node, why in refused.items()}
    reply: Json = {"FailedNodes": {}, "FailedAndUnresolvableNodes": reasons, "Error": ""}
    if args.items is None:
        return reply | {"NodeNames": passed}
    pairs = zip(args.names, args.items, strict=True)
    return reply | {"Nodes": {"items": [item for name, item in pairs if name not in refused]}}


async def prioritize(replica: Replica, leader: Leader, args: NodeArgs) -> list[Json]:
    scores = leader.scheduler.verbs.prioritize(await _pod(replica, args.pod), args.names)
    pairs = zip(args.names, scores, strict=True)
    if len(scores) <= FULL_SCORES:
        return [{"Host": name, "Score": score} for name, score in pairs]
    # The scheduler adds our scores to its own, so taking the same from each changes no choice.
    lowest = min(scores)
    return [{"Host": name, "Score": score - lowest} for name, score in pairs if score > lowest]


async def preempt(replica: Replica, leader: Leader, args: PreemptArgs) -> Json:
    uid = args.pod["metadata"].get("uid")
    pod = await _pod(replica, args.pod)
    await replica.until(lambda: not uid or uid in replica.cluster.pods, WATCH_BUDGET)
    chosen: asyncio.Future[dict[str, list[str]]] = asyncio.get_running_loop().create_future()
    answer = partial(_resolve, chosen)
    leader.scheduler.verbs.preempt(replica.cluster.pods.get(pod.uid, pod), args.offers, answer)
    leader.poke()
    try:
        await asyncio.wait([chosen], timeout=PREEMPT_BUDGET)
    finally:
        leader.scheduler.verbs.cancel_preempt(answer)
    return preempt_reply(chosen.result() if chosen.done() else {})


def preempt_reply(victims: dict[str, list[str]]) -> Json:
    return {
        "NodeNameToMetaVictims": {
            node: {"Pods": [{"UID": uid} for uid in uids], "NumPDBViolations": 0}
            for node, uids in victims.items()
        }
    }


async def bind(
    replica: Replica, leader: Leader, args: BindArgs, hung_up: Callable[[], Awaitable[object]]
) -> Json:
    rejection = await _bind(replica, leader, args, hung_up)
    return {"Error": signed(rejection) if rejection else ""}


async def _bind(
    replica: Replica, leader: Leader, args: BindArgs, hung_up: Callable[[], Awaitable[object]]
) -> Cause | None:
    verbs, pods = leader.scheduler.verbs, replica.cluster.pods
    # Only the watched pod tells for certain whether it is a member.
    deleted = replica.cluster.deleted
    await replica.until(lambda: args.uid in pods or args.uid in deleted, BIND_WATCH_BUDGET)
    if (pod := pods.get(args.uid)) and not pod.node and not replica.cluster.forest.group_of(pod):
        await replica.until(partial(replica.knows_owners, pod), BIND_WATCH_BUDGET)
        deadline = clock() + QUEUE_BUDGET
        while not leader.closed and verbs.behind_undecided(pod) and clock() < deadline:
            leader.poke_if_needed()
            await leader.next_step(deadline - clock())
    if (pod := pods.get(args.uid)) and pod.claims and not pod.node:
        await replica.until(lambda: _claims_are_named(pods.get(args.uid)), BIND_WATCH_BUDGET)
        if claim := await replica.unallocated_claim(pods.get(args.uid, pod)):
            return Code.NOT_ALLOCATED(claim=claim)
    pod = pods.get(args.uid)
    if pod is None or (pod.namespace, pod.name) != (args.namespace, args.name):
        return Code.UNKNOWN_POD(pod=f"{args.namespace}/{args.name}", uid=args.uid)

    error: asyncio.Future[Cause | None] = asyncio.get_running_loop().create_future()
    answer = partial(_resolve, error)
    at_barrier = verbs.bind(pod, args.node, answer)
    leader.poke_if_needed()
    if error.done():
        return error.result()
    late = partial(answer, Code.BARRIER_TIMEOUT())
    timer = asyncio.get_running_loop().call_later(replica.policy.bind_timeout, late)
    watcher = None
    if at_barrier:  # a bind that is on its way cannot be taken back
        watcher = asyncio.ensure_future(hung_up())
        watcher.add_done_callback(lambda _: late())
    try:
        return await error
    finally:
        timer.cancel()
        if watcher is not None:
            watcher.cancel()
            verbs.cancel_bind(pod.uid, answer)  # unless the barrier has let it go
            leader.poke_if_needed()


def _claims_are_named(pod: Pod | None) -> bool:
    return pod is None or all(use.claim for use in pod.claims)


async def _pod(replica: Replica, raw: Json) -> Pod:
    """The watched record where there is one: it is cheaper, and has fields that a body lacks."""
    pods, uid = replica.cluster.pods, raw["metadata"].get("uid")
    if (known := pods.get(uid)) is not None:
        return known
    try:
        pod = read_pod(raw)
    except BadInput as error:
        raise BadRequest(f"Pod.{error.field}", error.problem) from None
    if pod.error:
        field, _, problem = pod.error.partition(": ")
        raise BadRequest(f"Pod.{field}", problem)
    if uid in replica.cluster.deleted:
        return replace(pod, cancelled=True)
    if not replica.adopt(pod):
        await replica.until(lambda: uid in pods, WATCH_BUDGET)
    return pods.get(uid, pod)


def _resolve(future: asyncio.Future[T], value: T) -> None:
    if not future.done():
        future.set_result(value)
