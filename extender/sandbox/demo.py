"""The live demo. All that it prints about the outcome is read back from the API server."""

import time
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table

from extender.objects.kind import Json
from extender.objects.names import GROUP_LABEL
from extender.sandbox.assembly import running_cluster
from extender.sandbox.binaries import Binaries
from extender.sandbox.builders import GPU, RACK
from extender.sandbox.client import SyncClient
from extender.sandbox.history import History, condition
from extender.sandbox.process import wait_until
from extender.sandbox.shipped import read_manifests, shipped

CLUSTER = shipped("examples/demo/cluster.yaml")
JOB = shipped("examples/demo/train.yaml")


def run_live(binaries: Binaries, console: Console) -> None:
    job = read_manifests(JOB)
    root = next(_name(each) for each in job if each["kind"] == "CompositePodGroup")
    members = {_name(each) for each in job if each["kind"] == "Pod"}

    def root_condition() -> Json:
        return condition(api.get("CompositePodGroup", root), "CompositePodGroupInitiallyScheduled")

    def all_bound() -> bool:
        return members <= {_name(pod) for pod in api.items("Pod") if pod["spec"].get("nodeName")}

    console.print(f"Starting Kubernetes {binaries.version} and gangsat on loopback\n")
    with running_cluster(binaries, read_manifests(CLUSTER)) as plane, History(plane.api) as history:
        api = plane.api
        console.print("1. Every GPU is taken", style="bold")
        console.print(_nodes_table(api, set()))

        console.print("2. A job arrives", style="bold")
        console.print(_job_table(job))
        started = time.monotonic()
        for each in job:
            api.create(each)
        wait_until(all_bound, "the job's pods were not bound")
        seconds = time.monotonic() - started
        wait_until(
            lambda: root_condition().get("status") == "True", "the root was not marked scheduled"
        )
        wait_until(
            lambda: {_name(pod) for pod in history.victims()} == _evictions(api).keys(),
            "the evictions were not all reported",
        )

        console.print("3. gangsat evicts as few pods as it can", style="bold")
        console.print(_victims_table(history.victims(), _evictions(api)))
        console.print(f"4. All {len(members)} pods are bound {seconds:.1f} s later", style="bold")
        console.print(_nodes_table(api, members))
        console.print(f"Events of {root}:")
        events = api.items("Event", fieldSelector=f"involvedObject.name={root}")
        for event in sorted(events, key=lambda each: int(each["metadata"]["resourceVersion"])):
            console.print(f"  {event['reason']}: {event['message']}")
    console.print("\nThe cluster is gone again. `gangsat sandbox` starts one to use with kubectl.")


def _evictions(api: SyncClient) -> dict[str, str]:
    events = api.items("Event", fieldSelector="reason=Preempted,involvedObject.kind=Pod")
    return {event["involvedObject"]["name"]: event["message"] for event in events}


def _nodes_table(api: SyncClient, new: set[str]) -> Table:
    table = _table("Rack", "Node", "GPUs", "Pods (priority)")
    pods = api.items("Pod")
    for node in api.items("Node"):
        here = [pod for pod in pods if pod["spec"].get("nodeName") == _name(node)]
        table.add_row(
            node["metadata"]["labels"][RACK],
            _name(node),
            f"{_gpus(here)}/{node['status']['allocatable'][GPU]}",
            ", ".join(f"{_name(pod)} ({pod['spec']['priorityClassName']})" for pod in here),
            style="green" if any(_name(pod) in new for pod in here) else None,
        )
    return table


def _job_table(job: list[Json]) -> Table:
    table = _table("Group", "Needs", "Members", "GPUs")
    pods = [each for each in job if each["kind"] == "Pod"]
    groups = [each for each in job if each["kind"] != "Pod"]
    for group in groups:
        [(field, minimum)] = group["spec"]["schedulingPolicy"]["gang"].items()
        name = _name(group)
        children = [g for g in groups if g["spec"].get("parentCompositePodGroupName") == name]
        own = [pod for pod in pods if pod["metadata"]["labels"][GROUP_LABEL] == name]
        table.add_row(
            name if children else f"  {name}",
            f"{field}: {minimum}",
            ", ".join(map(_name, children or own)),
            "" if children else str(_gpus(own)),
        )
    return table


def _victims_table(victims: list[Json], reasons: dict[str, str]) -> Table:
    table = _table("Pod", "Node", "Its Preempted event")
    for pod in sorted(victims, key=_name):
        table.add_row(_name(pod), pod["spec"]["nodeName"], reasons[_name(pod)], style="red")
    return table


def _table(*headers: str) -> Table:
    return Table(*headers, box=box.SIMPLE_HEAD)


def _name(item: Json) -> str:
    return str(item["metadata"]["name"])


def _gpus(pods: Iterable[Json]) -> int:
    containers = [each for pod in pods for each in pod["spec"]["containers"]]
    return sum(int(each["resources"].get("limits", {}).get(GPU, 0)) for each in containers)
