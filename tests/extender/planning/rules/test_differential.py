"""The nodes that gangsat calls feasible are the nodes that kube-scheduler offers to `filter`.

GANGSAT_DIFFERENTIAL_SEEDS sets how many random clusters are tried.
"""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from extender.cluster.intake import take_in
from extender.cluster.state import Cluster
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.build import build
from extender.planning.problem.victims import Choice
from extender.planning.room.ledger import Room
from extender.planning.rules.census import matches
from extender.planning.teams.rights import rights_of
from extender.planning.trees.tree import lone_key, tree_of
from extender.sandbox.builders import namespace
from extender.sandbox.client import ALL_NAMESPACES
from extender.sandbox.components import KubeScheduler
from extender.sandbox.history import condition
from extender.translate.kinds import kind_of
from solver.check import check
from solver.plan import Placement
from tests.e2e.harness.stack import WIPED
from tests.e2e.harness.waiting import eventually
from tests.extender.planning.rules.planning import POLICY
from tests.extender.planning.rules.random_cluster import RUNTIME, Generator

SEEDS = int(os.environ.get("GANGSAT_DIFFERENTIAL_SEEDS", "3"))
RUNNING, PENDING = 30, 150
KINDS = ["Namespace", "Node", "PersistentVolume", "PersistentVolumeClaim", "Pod"]

WIPED.extend(kind for kind in ("PersistentVolumeClaim", "PersistentVolume") if kind not in WIPED)


class Recorder(BaseHTTPRequestHandler):
    """An extender that notes each pod's nodes and refuses them all, so nothing ever changes."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.offered[asked["Pod"]["metadata"]["name"]] = set(asked["NodeNames"])
        refused = dict.fromkeys(asked["NodeNames"], "recorded")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            json.dumps({"NodeNames": [], "FailedAndUnresolvableNodes": refused}).encode()
        )

    def log_message(self, *_):
        pass


@pytest.fixture
def recorder():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.offered = {}
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def drop_newer_features(pod):
    """Pod-level resources, resizes and sidecars' host ports, which 1.29 refuses or ignores."""
    pod["spec"].pop("resources", None)
    for key in ("containerStatuses", "conditions"):
        pod.get("status", {}).pop(key, None)
    for container in pod["spec"].get("initContainers", ()):
        container.pop("ports", None)


def populate(api, seed, minor):
    spaces = [f"{api.namespace}-{team}" for team in range(2)]
    for team, name in enumerate(spaces):
        api.create(namespace(name) | {"metadata": {"name": name, "labels": {"team": str(team)}}})
    api.apply(RUNTIME)
    made = Generator(seed, spaces)
    running = [made.running(f"running-{i}") for i in range(RUNNING)]
    pending = [made.pending(f"pending-{i}") for i in range(PENDING)]
    if minor < 34:
        for pod in (*running, *pending):
            drop_newer_features(pod)
    api.create_all([*made.nodes(), *made.volumes(), *running, *pending], threads=4)
    for meta in (pod["metadata"] for pod in running[:2]):
        api.within(meta["namespace"]).delete("Pod", meta["name"], grace=600)


def read(api):
    cluster = Cluster()
    for kind in KINDS:
        for item in api.items(kind):
            raw = item | {"apiVersion": "v1", "kind": kind}
            take_in(cluster, kind_of(raw), raw)
    return cluster


def feasible(cluster, pod):
    tree = tree_of(cluster, lone_key(pod))
    problem = build(
        Attempt(cluster, POLICY, tree, rights_of(cluster, tree)), Room.NOW, Choice()
    ).problem
    return {
        name
        for number, name in enumerate(problem.nodes)
        if not check(problem, [Placement(problem.root.name, 0, number, 1)], [])
    }


@pytest.mark.parametrize("seed", range(SEEDS))
def test_feasible_nodes_are_those_that_the_scheduler_offers(api, control_plane, recorder, seed):
    populate(api, seed, control_plane.binaries.minor)
    everywhere = api.within(ALL_NAMESPACES)
    cluster = read(everywhere)

    def all_tried():
        pods = everywhere.items("Pod", fieldSelector="spec.nodeName=")
        tried = {pod["metadata"]["name"]: condition(pod, "PodScheduled") for pod in pods}
        return all(tried.values()) and tried

    # Started last, so its caches hold everything before it tries the first pod.
    with KubeScheduler(control_plane, f"http://127.0.0.1:{recorder.server_port}"):
        verdicts = eventually(all_tried, "the scheduler to try every pod")

    differences = {}
    for pod in cluster.pending.values():
        ours, theirs = feasible(cluster, pod), recorder.offered.get(pod.name, set())
        # The one intended difference: a terminating pod is no company.
        cautious = pod.needs.affinity and any(
            matches(cluster, pod.needs.affinity, other) for other in cluster.terminating.values()
        )
        if ours - theirs or (theirs - ours and not cautious):
            said = verdicts[pod.name]["message"]
            differences[pod.name] = (ours - theirs, theirs - ours, said, pod.labels, pod.needs)
    assert differences == {}

    assert len(cluster.pending) == PENDING
    assert len(recorder.offered) > PENDING // 3, "too few pods fit anywhere to compare much"
    said = " ".join(verdict["message"] for verdict in verdicts.values())
    for rule in ("Insufficient cpu", "free ports", "pod affinity", "anti-affinity", "spread"):
        assert rule in said, "the scheduler never refused a node for this rule"
