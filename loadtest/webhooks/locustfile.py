"""Three kinds of user, which check every reply. `python -m loadtest.webhooks` starts them.

The users play the scheduler, so they remember what is bound and offer only nodes with room.
The room, gangs and victims of the saved cluster are finite; a user stops when it has none left.
"""

import itertools
import random
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gevent
import orjson
from locust import FastHttpUser, constant_throughput, events, task
from locust.exception import StopUser

from extender.objects.kind import Json
from loadtest import objects
from loadtest.webhooks.saved import GANG

GPUS = 8
UNGROUPED_PER_NODE = 80  # leaves room for members within a node's 110 pods
OFFERS = 100  # the scheduler's preemption looks at no fewer nodes
PLAN_LIMIT = 30.0
MAX_SCORE = 10

main_pool: list[str] = []
victims: dict[str, list[str]] = {}  # UIDs by node, for the nodes that nobody has been offered
gangs: list[str] = []
gpus_taken: Counter[str] = Counter()
ungrouped: Counter[str] = Counter()
numbers = itertools.count()


@events.init_command_line_parser.add_listener
def _add_options(parser: Any) -> None:
    parser.add_argument("--snapshot", type=Path, help="the file that the server was started with")


@events.test_start.add_listener
def _read_cluster(environment: Any, **_: Any) -> None:
    for item in orjson.loads(environment.parsed_options.snapshot.read_bytes())["items"]:
        metadata = item["metadata"]
        if item["kind"] == "Node" and metadata["labels"][objects.POOL] == "main":
            main_pool.append(metadata["name"])
        elif item["kind"] == "Pod":
            victims.setdefault(item["spec"]["nodeName"], []).append(metadata["uid"])
        elif item["kind"] == "PodGroup":
            gangs.append(metadata["name"])


class Wrong(Exception):
    """Already counted as a failure; the user gives up on this pod."""


class Scheduler(FastHttpUser):
    abstract = True
    concurrency = GANG

    def schedule(self) -> None:
        raise StopUser

    @task
    def next_pod(self) -> None:
        try:
            self.schedule()
        except Wrong:
            return

    def call(self, verb: str, who: str, body: Json, fault: Callable[[Any], object]) -> Any:
        """`fault` says what is wrong with a reply, if anything."""
        with self.client.post(
            f"/{verb}",
            data=orjson.dumps(body),
            headers={"Content-Type": "application/json"},
            name=f"{verb}: {who}",
            catch_response=True,
        ) as response:
            try:
                reply = orjson.loads(response.content or b"")
                problem = fault(reply) if response.status_code == 200 else reply
            except (ValueError, LookupError, TypeError) as error:
                problem = f"HTTP {response.status_code}: {error!r}"
            if problem:
                response.failure(str(problem))
        if problem:
            raise Wrong
        return reply

    def filter(self, who: str, pod: Json, names: list[str], most: int) -> list[str]:
        def fault(reply: Json) -> object:
            passed, refused = reply["NodeNames"], reply["FailedAndUnresolvableNodes"]
            if not set(passed) <= set(names) or (not passed and refused.keys() != set(names)):
                return "a node that was not offered passes, or none passes and one has no reason"
            if not all(reason.startswith("gangsat: ") for reason in set(refused.values())):
                return "a refusal has no reason"
            if who == "ungrouped" and passed != names:
                return "a node is refused, though no plan needs the room that this pod takes"
            return reply["Error"] or (len(passed) > most and "a member passes on too many nodes")

        return self.call("filter", who, _node_args(pod, names), fault)["NodeNames"]

    def prioritize(self, who: str, pod: Json, names: list[str], best: str = "") -> str:
        def fault(reply: list[Json]) -> object:
            scores = {each["Host"]: each["Score"] for each in reply}
            if len(scores) != len(reply) or not scores.keys() <= set(names):
                return "a node is repeated, or was not offered"
            if not set(scores.values()) <= set(range(MAX_SCORE + 1)):
                return "a score is out of range"
            first = [name for name, score in scores.items() if score == MAX_SCORE]
            return best and first != [best] and "the planned node is not the only first choice"

        self.call("prioritize", who, _node_args(pod, names), fault)
        return best or random.choice(names)

    def bind(self, who: str, pod: Json, node: str, early: Callable[[], bool] = bool) -> None:
        meta = pod["metadata"]
        body = {"PodName": meta["name"], "PodNamespace": meta["namespace"], "PodUID": meta["uid"]}
        self.call(
            "bind",
            who,
            body | {"Node": node},
            lambda reply: reply["Error"] or (early() and "bound before its gang had arrived"),
        )


class Ungrouped(Scheduler):
    weight = 6
    wait_time = constant_throughput(10)

    def schedule(self) -> None:
        pod = _pod(f"lone-{next(numbers)}", 0, "main", cpu="10m", memory="16Mi")
        if not (names := [name for name in main_pool if ungrouped[name] < UNGROUPED_PER_NODE]):
            raise StopUser
        node = self.prioritize("ungrouped", pod, self.filter("ungrouped", pod, names, len(names)))
        ungrouped[node] += 1
        self.bind("ungrouped", pod, node)


class Gang(Scheduler):
    weight = 3
    wait_time = constant_throughput(2)

    def schedule(self) -> None:
        if not gangs:
            raise StopUser
        name = gangs.pop()
        members = [_pod(f"{name}-{i}", 1, "main", group=name) for i in range(GANG)]
        for pod in members[:-1]:
            self.filter("member, gang incomplete", pod, _with_room(), most=0)
        calls: list[gevent.Greenlet] = []
        for pod in reversed(members):
            node = self._planned_node(pod)
            # The scheduler skips this verb when one node is left, but other callers need not.
            self.prioritize("member", pod, main_pool, best=node)
            gpus_taken[node] += 1
            calls.append(gevent.spawn(self.bind, "member", pod, node, lambda: len(calls) < GANG))
        gevent.joinall(calls, raise_error=True)

    def _planned_node(self, pod: Json) -> str:
        """With no watch to wake the pod, ask until its plan is there."""
        deadline = time.monotonic() + PLAN_LIMIT
        while not (passed := self.filter("member", pod, _with_room(), most=1)):
            if time.monotonic() > deadline:
                raise TimeoutError(f"a member had no node after {PLAN_LIMIT:g} s")
            gevent.sleep(0.02)
        return passed[0]


class Preemptor(Scheduler):
    weight = 1
    wait_time = constant_throughput(2)

    def schedule(self) -> None:
        if not victims:
            raise StopUser
        pod = _pod(f"urgent-{next(numbers)}", GPUS, "full", priority="high")
        offers = dict(victims.popitem() for _ in range(min(OFFERS, (len(victims) + 1) // 2)))
        listed = {
            node: {"Pods": [{"UID": uid} for uid in uids], "NumPDBViolations": 0}
            for node, uids in offers.items()
        }

        def fault(reply: Json) -> object:
            chosen = reply["NodeNameToMetaVictims"]
            right = all(
                sorted(each["UID"] for each in named["Pods"]) == sorted(offers[node])
                for node, named in chosen.items()
            )
            return (len(chosen) > 1 or not right) and "these are not one offered node's victims"

        body = {"Pod": pod, "NodeNameToVictims": None, "NodeNameToMetaVictims": listed}
        # A refusal is allowed: gangsat then evicts by itself, on any of these nodes.
        for node in self.call("preempt", "ungrouped", body, fault)["NodeNameToMetaVictims"]:
            del offers[node]
            victims.update(offers)
            self.bind("after preemption", pod, node)


def _pod(name: str, gpus: int, pool: str, **options: object) -> Json:
    return objects.admitted(objects.pod(name, gpus, nodeSelector={objects.POOL: pool}, **options))


def _node_args(pod: Json, names: list[str]) -> Json:
    return {"Pod": pod, "Nodes": None, "NodeNames": names}


def _with_room() -> list[str]:
    return [name for name in main_pool if gpus_taken[name] < GPUS]
