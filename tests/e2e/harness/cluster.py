"""What an end-to-end test does to a cluster and sees of it, through the API alone.

Wherever pods are asked for, give names, objects, or lists of either; other kinds are passed over.
"""

import pytest

from extender.objects.names import PLAN_ANNOTATION, WAITING_ANNOTATION
from extender.sandbox.components import ControllerManager
from extender.sandbox.history import History, condition
from extender.sandbox.nodes import kill_node, revive_node
from tests.e2e.harness.kubelet import HoldingKubelet
from tests.e2e.harness.waiting import TIMEOUT, eventually

UNREACHABLE = "node.kubernetes.io/unreachable"


def flatten(items):
    for item in items:
        if isinstance(item, str | dict):
            yield item
        else:
            yield from flatten(item)


def pod_names(pods):
    return [
        each if isinstance(each, str) else each["metadata"]["name"]
        for each in flatten(pods)
        if isinstance(each, str) or each.get("kind", "Pod") == "Pod"
    ]


def annotation(pod, key):
    return pod["metadata"].get("annotations", {}).get(key, "")


class Cluster:
    def __init__(self, api, stack):
        self.api = api
        self.stack = stack
        self.plane = stack.plane
        self.namespace = api.namespace
        self.kubelet = HoldingKubelet(api)
        self.history = History(api)
        self._log_starts = {each.log: each.log.stat().st_size for each in self._processes()}

    def __enter__(self):
        self.history.__enter__()
        self.kubelet.__enter__()
        return self

    def __exit__(self, *_):
        self.kubelet.__exit__()
        self.history.__exit__()

    @property
    def extender(self):
        return self.stack.extender

    @property
    def scheduler(self):
        return self.stack.scheduler

    # Acting

    def create(self, *items):
        """Creates objects in the order given, and returns them as stored."""
        return [self.api.create(item) for item in flatten(items)]

    def delete(self, *pods):
        for name in pod_names(pods):
            self.api.delete("Pod", name)

    def finish(self, *pods, phase="Succeeded"):
        for name in pod_names(pods):
            self.api.patch("Pod", name, {"status": {"phase": phase}}, "status")

    def start_controllers(self, **options):
        """The sandbox's controllers, until the test ends. Takes ControllerManager's options."""
        if grace := options.get("node_grace"):
            self.kubelet.nodes.interval = grace / 8
        return ControllerManager(self.plane, **options).start()

    def kill_node(self, *names):
        """Silences their kubelets. `wait_unreachable` waits for the node controller to notice."""
        for name in names:
            kill_node(self.api, name)
        eventually(lambda: self.kubelet.nodes.dead.issuperset(names), "the kubelet to stop")

    def revive_node(self, *names):
        for name in names:
            revive_node(self.api, name)
        eventually(lambda: self.kubelet.nodes.dead.isdisjoint(names), "the kubelet to start")

    # Looking

    def pods(self):
        return {pod["metadata"]["name"]: pod for pod in self.api.items("Pod")}

    def placements(self, *pods):
        """The node of each bound pod among `pods`, or among all."""
        names = set(pod_names(pods))
        return {
            name: pod["spec"]["nodeName"]
            for name, pod in self.pods().items()
            if pod["spec"].get("nodeName") and (not pods or name in names)
        }

    def planned(self):
        """The pending pods that have a recorded plan or a nomination."""
        return {
            name
            for name, pod in self.pods().items()
            if not pod["spec"].get("nodeName")
            and (annotation(pod, PLAN_ANNOTATION) or pod["status"].get("nominatedNodeName"))
        }

    def victims(self):
        """The sorted names of all pods evicted so far, whether they are gone or terminating."""
        now = {pod["metadata"]["uid"]: pod for pod in self.pods().values()}

        def history_is_current():
            changes = list(self.history.changes)
            seen = {pod["metadata"]["uid"]: (change, pod) for change, pod in changes}
            return all(
                uid in seen and _version(seen[uid][1]) >= _version(pod) for uid, pod in now.items()
            ) and all(
                change == "DELETED" or uid in now or pod["metadata"]["name"] in self.pods()
                for uid, (change, pod) in seen.items()
            )

        eventually(history_is_current)
        return sorted(pod["metadata"]["name"] for pod in self.history.victims())

    def group_condition(self, name, kind="PodGroup"):
        return condition(self.api.get(kind, name), f"{kind}InitiallyScheduled")

    def events(self, name=None, reason=None):
        return [
            event
            for event in self.api.items("Event")
            if name in (None, event["involvedObject"]["name"]) and reason in (None, event["reason"])
        ]

    # Waiting

    def wait_bound(self, *pods, count=None, timeout=TIMEOUT):
        """Waits until all of `pods`, or `count` of them, are bound. Returns their nodes by name."""
        __tracebackhide__ = True
        names = pod_names(pods)

        def bound():
            placed = self.placements(names)
            missing = sorted(set(names) - set(placed))
            assert len(placed) >= (count or len(names)), f"not bound: {missing}"
            return placed

        return eventually(bound, "pods to bind", timeout)

    def wait_unreachable(self, name):
        """Waits for the taint that evicts. It never comes if all nodes, or most, are dead."""
        __tracebackhide__ = True

        def tainted():
            taints = self.api.get("Node", name)["spec"].get("taints", ())
            return (UNREACHABLE, "NoExecute") in {(t["key"], t["effect"]) for t in taints}

        eventually(tainted, f"{name} to be unreachable")

    def wait_planned(self, *pods):
        __tracebackhide__ = True
        eventually(lambda: self.planned() >= set(pod_names(pods)), "a plan to be recorded")

    def wait_victims(self, count):
        __tracebackhide__ = True
        eventually(lambda: len(self.history.victims()) >= count, f"{count} evictions")
        return self.victims()

    def wait_group(self, name, reason, saying="", kind="PodGroup"):
        """Waits for the root's condition to have that reason and text. Returns its message."""
        __tracebackhide__ = True

        def reached():
            found = self.group_condition(name, kind)
            assert found.get("reason") == reason, found
            assert saying in found.get("message", ""), found
            return found

        return eventually(reached, f"{kind} {name} to be {reason}").get("message", "")

    def wait_event(self, name, reason):
        __tracebackhide__ = True
        return eventually(lambda: self.events(name, reason), f"a {reason} event on {name}")[-1]

    def wait_reason(self, name, saying=""):
        """Waits for gangsat to say why the pod waits. Returns what it says."""
        __tracebackhide__ = True

        def explained():
            text = annotation(self.api.get("Pod", name), WAITING_ANNOTATION)
            assert saying in text
            return text

        return eventually(explained, f"the reason why {name} waits")

    def wait_scheduler_message(self, name, saying):
        """Waits for that text in what `kubectl describe pod` shows. Returns the whole message."""
        __tracebackhide__ = True

        def shown():
            message = condition(self.api.get("Pod", name), "PodScheduled").get("message", "")
            assert saying in message
            return message

        return eventually(shown, f"the PodScheduled message of {name}")

    def assert_pending(self, *pods):
        """Fails if any of `pods` binds before the scheduler has turned all away and come to rest.

        Wait for gangsat's verdict first (`wait_group`): the scheduler also rests during a solve.
        """
        __tracebackhide__ = True
        names = pod_names(pods)

        def turned_away():
            resting = self._scheduler_rests()
            now = self.pods()
            if bound := [name for name in names if now[name]["spec"].get("nodeName")]:
                pytest.fail(f"should be pending, but are bound: {bound}")
            untried = [name for name in names if not condition(now[name], "PodScheduled")]
            assert not untried, f"the scheduler has not tried {untried}"
            assert resting, "the scheduler still has pods to try"
            return True

        eventually(turned_away, "the scheduler to turn pods away")

    def _scheduler_rests(self):
        # On 1.29, a pod that only an extender turned away never leaves the back-off cycle.
        queues = ("active", "backoff") if self.plane.binaries.minor > 29 else ("active",)
        busy = tuple(f'scheduler_pending_pods{{queue="{queue}"}}' for queue in queues)
        status, text = self.scheduler.get("/metrics")
        samples = [line for line in text.splitlines() if line.startswith(busy)]
        return status == 200 and all(line.endswith(" 0") for line in samples)

    # Explaining a failure

    def describe(self):
        """Sections for the test's report."""
        sections = []
        for process in self._processes():
            lines = process.log.read_bytes()[self._log_starts.get(process.log, 0) :].splitlines()
            text = b"\n".join(line[:600] for line in lines[-40:]).decode(errors="replace")
            sections.append((str(process.log), text))
        try:
            sections.append(("cluster", "\n".join(self._state())))
        except Exception as error:
            sections.append(("cluster", f"could not be read: {error}"))
        return sections

    def _processes(self):
        return self.scheduler, self.extender

    def _state(self):
        for kind in ("CompositePodGroup", "PodGroup"):
            for group in self.api.items(kind)[:20]:
                found = condition(group, f"{kind}InitiallyScheduled")
                name = group["metadata"]["name"]
                yield f"{kind} {name}: {found.get('reason')} {found.get('message', '')}"
        for name, pod in list(self.pods().items())[:40]:
            facts = {
                "node": pod["spec"].get("nodeName"),
                "terminating": "deletionTimestamp" in pod["metadata"],
                "nominated": pod["status"].get("nominatedNodeName"),
                "planned": bool(annotation(pod, PLAN_ANNOTATION)),
                "gangsat": annotation(pod, WAITING_ANNOTATION),
                "scheduler": condition(pod, "PodScheduled").get("message"),
            }
            said = " ".join(f"{key}={value!r}" for key, value in facts.items() if value)
            yield f"Pod {name}: {pod['status']['phase']} {said}"
        yield f"evicted: {pod_names(self.history.victims())}"


def _version(pod):
    return int(pod["metadata"]["resourceVersion"])
