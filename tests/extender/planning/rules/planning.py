"""From the builders' JSON to plans, with what the API server would add."""

import copy

from extender.cluster.intake import cluster_of
from extender.objects.policy import Policy
from extender.planning.problem.attempt import Attempt
from extender.planning.problem.build import build
from extender.planning.problem.victims import Choice
from extender.planning.room.ledger import Room
from extender.planning.teams.rights import rights_of
from extender.planning.trees.waiting import waiting_trees
from extender.sandbox.builders import PRIORITIES
from extender.simulation.planner import plan_all
from tests.e2e.harness.cluster import flatten

POLICY = Policy(schedulers=None, time_limit=30)


def state(*items):
    """A pod's UID is its name."""
    objects = [copy.deepcopy(item) for item in flatten(items)]
    for item in objects:
        item["metadata"].setdefault("uid", item["metadata"]["name"])
        if item["kind"] == "Pod":
            item["spec"]["priority"] = PRIORITIES.get(item["spec"].get("priorityClassName"), 0)
    return cluster_of(objects)


def plans(*items):
    return {result.tree.root.name: result.decision for result in plan_all(state(*items), POLICY)}


def plan(*items):
    [decision] = plans(*items).values()
    return decision


def problem(*items, room=Room.NOW):
    cluster = state(*items)
    tree = waiting_trees(cluster)[0]
    return build(Attempt(cluster, POLICY, tree, rights_of(cluster, tree)), room, Choice()).problem


def assignments(decision):
    return {assignment.pod.name: assignment.node for assignment in decision.assignments}


def used(decision):
    return sorted(assignment.node for assignment in decision.assignments)


def victims(decision):
    return sorted(pod.name for pod in decision.victim_pods)


def terminating(pod):
    pod["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    return pod


def nominated(pod, node):
    return pod | {"status": {"nominatedNodeName": node}}


def within(namespace, item):
    item["metadata"]["namespace"] = namespace
    return item
