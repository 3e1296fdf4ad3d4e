"""The live demo. All that it prints about the outcome is read back from the API server."""

import time
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table

from extender.objects.kind import Json
from extender.objects.names import GROUP_LABEL, REQUEUES_ANNOTATION
from extender.sandbox.assembly import running_cluster
from extender.sandbox.binaries import Binaries
from extender.sandbox.builders import GPU, RACK
from extender.sandbox.client import SyncClient
from extender.sandbox.components import ControllerManager
from extender.sandbox.history import History, condition
from extender.sandbox.process import wait_until
from extender.sandbox.shipped import read_manifests, shipped

CLUSTER = shipped("examples/demo/cluster.yaml")
JOB = shipped("examples/demo/train.yaml")
VICTIM = "finetune"  # the Job in CLUSTER


def run_live(binaries: Binaries, console: Console) -> None:
    job = read_manifests(JOB)
    root = next(_name(each) for each in job if each["kind"] == "CompositePodGroup")
    members = {_name(each) for each in job if each["kind"] == "Pod"}

    def root_condition() -> Json:
        return condition(api.get("CompositePodGroup", root), "CompositePodGroupInitiallyScheduled")

    def all_bound() -> bool:
        return members <= {_name(pod) for pod in api.items("Pod") if pod["spec"].get("nodeName")}

    cluster = [
        each for each in read_manifests(CLUSTER) if "ownerReferences" not in each["metadata"]
    ]
    console.print(f"Starting Kubernetes {binaries.version} and gangsat on loopback\n")
    with running_cluster(binaries, cluster) as plane, History(plane.api) as history:
        api = plane.api
        ControllerManager(plane).start()
        wait_until(lambda: _runs_whole(api), f"{VICTIM} did not start")
        console.print("1. Every GPU is taken", style="bold")
        console.print(_nodes_table(api, set()))

        console.print("2. A job arrives", style="bold")
        console.print(_job_table(job))
        started = time.monotonic()
        for each in job:
            api.create(each)
        wait_until(all_bound, "the job's pods were not bound")
        seconds = time.monotonic() - started
        placed = _nodes_table(api, members)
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
        console.print(placed)
        _print_events(api, console, root)
        _show_return(api, console, root)
    console.print("The cluster is gone again. `gangsat sandbox` starts one to use with kubectl.")


def _show_return(api: SyncClient, console: Console, preemptor: str) -> None:
    console.print(f"\n5. The Job {VICTIM} queues again, until {preemptor} finishes", style="bold")
    wait_until(lambda: _runs_whole(api), f"{VICTIM} did not come back")
    _print_events(api, console, VICTIM, "Preempted", "Suspended", "Resumed", "Unschedulable")
    job = api.get("Job", VICTIM)
    console.print(f"\n6. {VICTIM} runs again, whole", style="bold")
    table = _table("Running", "Failed", "backoffLimit", "Requeues")
    table.add_row(
        ", ".join(f"{_name(pod)} on {pod['spec']['nodeName']}" for pod in _running(api)),
        str(job["status"].get("failed", 0)),
        str(job["spec"]["backoffLimit"]),
        job["metadata"]["annotations"].get(REQUEUES_ANNOTATION, "0"),
        style="green",
    )
    console.print(table)


def _running(api: SyncClient) -> list[Json]:
    pods = api.items("Pod", labelSelector=f"job-name={VICTIM}")
    return [pod for pod in pods if pod["status"]["phase"] == "Running"]


def _runs_whole(api: SyncClient) -> bool:
    return bool(len(_running(api)) == api.get("Job", VICTIM)["spec"]["parallelism"])


def _print_events(api: SyncClient, console: Console, name: str, *reasons: str) -> None:
    """With reasons, only the latest event of each."""
    events = api.items("Event", fieldSelector=f"involvedObject.name={name}")
    events.sort(key=lambda each: int(each["metadata"]["resourceVersion"]))
    if reasons:
        latest = {each["reason"]: each for each in events}
        events = [latest[reason] for reason in reasons if reason in latest]
    console.print(f"Events of {name}:")
    for event in events:
        console.print(f"  {event['reason']}: {event['message']}")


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
