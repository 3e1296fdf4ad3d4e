"""JSON logs, one line a decision, and Prometheus metrics. Tenants name only the usage's labels."""

import logging
import sys
from collections.abc import Callable
from typing import Any

import orjson
import structlog
from prometheus_client import Counter, Gauge, Histogram
from structlog.typing import EventDict

from extender.cluster.state import Cluster
from extender.objects.resources import untyped
from extender.objects.selectors import Selector
from extender.objects.usage import OTHERS, Spender, Spent
from extender.scheduling.reasons import Status
from extender.scheduling.view import View
from extender.scheduling.viewing.usage import STATES, Usage, UseTotals

log = structlog.get_logger()

_SHORT = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60)
_LONG = (0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14400, 86400)

WEBHOOK_SECONDS = Histogram(
    "gangsat_webhook_seconds", "Time to answer kube-scheduler", ["verb"], buckets=_SHORT
)
_SOLVE_SECONDS = Histogram("gangsat_solve_seconds", "Time to decide a job", buckets=_SHORT)
_WAIT_SECONDS = Histogram(
    "gangsat_wait_seconds", "Time from queueing to the last bind", buckets=_LONG
)
_DECISIONS = Counter("gangsat_decisions", "Jobs decided", ["outcome", "proven"])
_COUNTERS = {
    "evicted": Counter("gangsat_victims", "Pods evicted"),
    "cancelled": Counter("gangsat_plans_cancelled", "Plans given up"),
    "released": Counter("gangsat_gangs_released", "Gangs that were bound in part and released"),
    "job suspended": Counter("gangsat_jobs_suspended", "Jobs stopped by suspending them"),
    "moved": Counter("gangsat_moves", "Pods and gangs moved to make room"),
    "job stopped": Counter("gangsat_jobs_stopped", "Jobs suspended for their team's time limit"),
    "suspension failed": Counter("gangsat_suspensions_failed", "Jobs whose pods had to be deleted"),
    "swept": Counter("gangsat_sweep_starts", "Jobs and pods that only the sweep got going"),
    "requeued": Counter("gangsat_gangs_requeued", "Gangs that could not recover in place"),
}
_WASTED = Counter("gangsat_plans_cancelled_after_evicting", "Plans given up after an eviction")
_LOST = Counter("gangsat_lost_accelerator_seconds", "Work that evicted pods had not saved")
_ERRORS = Counter("gangsat_errors", "Internal errors")

_GAUGES: dict[Gauge, Callable[[View], float]] = {
    Gauge("gangsat_leader", "1 while this replica leads"): lambda view: 1,
    Gauge("gangsat_holds", "Holds, reservations included"): lambda view: len(view.holds),
    Gauge("gangsat_held_pods", "Pods that room is held for"): lambda view: sum(
        len(held.placements) for held in view.holds
    ),
    Gauge("gangsat_barrier_pods", "Pods whose bind waits for their gang"): lambda view: sum(
        held.at_barrier for held in view.holds
    ),
    Gauge("gangsat_waiting_trees", "Jobs with pods that have no plan"): lambda view: sum(
        bool(each.unplanned) for each in view.queue if not each.tree.lone
    ),
    Gauge("gangsat_degraded_trees", "Gangs that run below their minimum"): lambda view: sum(
        each.report.status is Status.DEGRADED for each in view.queue
    ),
    Gauge("gangsat_longest_wait_seconds", "The longest wait in the queue"): lambda view: max(
        (each.waited for each in view.queue if each.unplanned and not each.tree.lone), default=0
    ),
}
_TEAM_AMOUNTS = {
    figure: Gauge(f"gangsat_team_{figure}", f"{text}; cpu in cores", ["team", "resource"])
    for figure, text in (
        ("guaranteed", "A team's guarantee"),
        ("limit", "A team's limit"),
        ("used", "A team's use, holds included"),
        ("borrowed", "A team's use above its guarantee"),
    )
}
_TYPE_AMOUNTS = {
    figure: Gauge(
        f"gangsat_team_node_type_{figure}",
        f"As gangsat_team_{figure}, on one node type",
        ["team", "resource", "node_type"],
    )
    for figure in _TEAM_AMOUNTS
}
_USAGE = {
    figure: Counter(f"gangsat_usage_{name}_seconds", text, Spender._fields)
    for figure, name, text in (
        ("used", "gpu", "GPUs in use"),
        ("borrowed", "borrowed_gpu", "GPUs in use above the team's guarantee"),
        ("lost", "lost_gpu", "Work that evicted pods had not saved"),
        ("waited", "waiting", "Time that jobs have waited"),
    )
}
_SPENDERS: set[Spender] = set()
_MOST_SPENDERS = 2000
_TEAM_WAITING = Gauge("gangsat_team_waiting", "A team's jobs and pods that wait", ["team"])
_TEAM_VALID = Gauge("gangsat_team_valid", "0 while a Team's condition Valid is false", ["team"])


_GPUS = Gauge("gangsat_gpus", "GPUs by state, as in gangsat top", ["state"])
_FREE_NODES = Gauge("gangsat_free_nodes", "Nodes whose GPUs are all free")
_ON_FREE_NODES = Gauge("gangsat_free_node_gpus", "GPUs on nodes whose GPUs are all free")
_LARGEST_GANG = Gauge("gangsat_largest_gang_gpus", "GPUs of the largest gang that could start now")


def _count_errors(logger: object, method: str, line: EventDict) -> EventDict:
    """Whichever part of the process logs one."""
    if line["level"] == "error":
        _ERRORS.inc()
    return line


def configure_logs(level: str) -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            _count_errors,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(orjson.dumps),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(
            logging.getLevelNamesMapping()[level.upper()]
        ),
        logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )


def journal(event: str, /, **fields: Any) -> None:
    if event == "usage":
        _count_usage(fields["spender"], fields["spent"])
        return
    (log.error if event == "error" else log.info)(event, **fields)
    if event in _COUNTERS:
        _COUNTERS[event].inc()
    if event == "decision":
        _DECISIONS.labels(fields["outcome"], str(fields["proven"]).lower()).inc()
        _SOLVE_SECONDS.observe(fields["seconds"])
    elif event == "evicted":
        _LOST.inc(fields["lost"])
    elif event == "bound":
        _WAIT_SECONDS.observe(fields["waited"])
    elif event == "cancelled" and fields["evicted"]:
        _WASTED.inc()


def _count_usage(spender: Spender, spent: Spent) -> None:
    if spender not in _SPENDERS and len(_SPENDERS) >= _MOST_SPENDERS:
        spender = Spender(OTHERS, OTHERS, OTHERS, "")
    _SPENDERS.add(spender)
    for figure, counter in _USAGE.items():
        counter.labels(*spender).inc(getattr(spent, figure))


def update_gauges(view: View | None, cluster: Cluster, pool: Selector) -> None:
    """`view` is None on a follower."""
    total = Usage(cluster, view, pool).totals() if view else UseTotals()
    for state in STATES:
        _GPUS.labels(state).set(getattr(total, state))
    _FREE_NODES.set(total.free_nodes)
    _ON_FREE_NODES.set(total.on_free_nodes)
    _LARGEST_GANG.set(total.largest_gang)
    for gauge, read in _GAUGES.items():
        gauge.set(read(view) if view else 0)
    for gauge in (*_TEAM_AMOUNTS.values(), *_TYPE_AMOUNTS.values(), _TEAM_WAITING, _TEAM_VALID):
        gauge.clear()
    for team in view.teams if view else ():
        _TEAM_WAITING.labels(team.name).set(team.waiting)
        _TEAM_VALID.labels(team.name).set(not team.problem)
        for figure, gauge in _TEAM_AMOUNTS.items():
            for name, amount in getattr(team, figure).items():
                if (parts := untyped(name))[1]:
                    _TYPE_AMOUNTS[figure].labels(team.name, *parts).set(amount)
                else:
                    gauge.labels(team.name, name).set(amount / 1000 if name == "cpu" else amount)
