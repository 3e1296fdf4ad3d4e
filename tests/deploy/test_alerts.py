"""The chart's alerts, evaluated by a real Prometheus on sample series.

Every case is a `job` of its own in the same Prometheus, as pools are.
"""

import json
import re
import sys
import time
from urllib.parse import urlencode

import pytest
import yaml

from deploy.render import render
from extender.sandbox.process import Process, fetch, free_port
from tests.deploy.installing import blocks
from tests.deploy.test_chart import by_name
from tests.deploy.test_monitoring import RULES
from tests.e2e.harness.waiting import eventually

MINUTES = 55


def since(minutes, value, before=0):
    return [before] * (MINUTES - minutes) + [value] * minutes


def rising(step):
    return [step * minute for minute in range(MINUTES)]


# A series is a constant, a sample for each minute, or None if it is missing.
HEALTHY = {
    "leader": 1,
    "leader instance=b": 0,
    "watch_staleness_seconds resource=pods": 0,
    "discovery_staleness_seconds": 20,
    "api_requests_total code=200": rising(50),
    "api_requests_total code=403": 2,
    "plans_cancelled_after_evicting_total": since(5, 1),
    "gangs_released_total": 1,
    "decisions_total outcome=Placed": rising(5),
    "webhook_seconds_bucket verb=filter le=1": rising(100),
    "webhook_seconds_bucket verb=filter le=5": rising(100),
    "webhook_seconds_bucket verb=filter le=+Inf": rising(100),
    "errors_total": 1,
    "longest_wait_seconds": 600,
    "degraded_trees": since(5, 1),
    "gangs_requeued_total": since(5, 1),
    "suspensions_failed_total": 1,
    "solver_restarts_total reason=hung": 1,
    "team_valid team=a": 1,
    "team_waiting team=a": 2,
    "team_guaranteed team=a resource=gpu": 16,
    "team_used team=a resource=gpu": 16,
    "team_guaranteed team=a resource=cpu": 100,
    "team_used team=a resource=cpu": 10,
    "team_waiting team=borrower": 1,
    "gpus state=capacity": 64,
    "gpus state=waiting": 32,
    "gpus state=held": since(10, 32),
    "gpus state=free": 24,
    "free_node_gpus": 16,
}
FAULTS = {
    "GangsatHasNoLeader": {"leader": since(4, 0, before=1)},
    "GangsatHasNoStandby": {"leader instance=b": None},
    "GangsatIsOutOfTouch": {"watch_staleness_seconds resource=pods": since(4, 60)},
    "GangsatDiscoveryIsStale": {"discovery_staleness_seconds": since(7, 400)},
    "GangsatIsRefused": {"api_requests_total code=403": rising(1)},
    "GangsatEvictedInVain": {"plans_cancelled_after_evicting_total": since(5, 3)},
    "GangsatReleasedAGang": {"gangs_released_total": since(5, 1)},
    "GangsatSolvesTimeOut": {"decisions_total outcome=TimedOut": rising(1)},
    "GangsatWebhooksAreSlow": {"webhook_seconds_bucket verb=filter le=1": rising(50)},
    "GangsatHasErrors": {"errors_total": since(5, 1)},
    "GangsatTreeWaitsLong": {"longest_wait_seconds": 7 * 3600},
    "GangsatGangIsDegraded": {"degraded_trees": since(20, 1)},
    "GangsatRequeuesOften": {"gangs_requeued_total": since(5, 4)},
    "GangsatCouldNotSuspend": {"suspensions_failed_total": since(5, 1)},
    "GangsatReplacedASolver": {"solver_restarts_total reason=hung": since(5, 1)},
    "GangsatTeamIsInvalid": {"team_valid team=a": since(15, 0, before=1)},
    "GangsatTeamWaitsBelowGuarantee": {"team_used team=a resource=gpu": 8},
    "a team that wants no more": {"team_used team=a resource=gpu": 8, "team_waiting team=a": 0},
    "GangsatHoldsManyGPUs": {"gpus state=held": since(35, 32)},
    "GangsatGPUsAreScattered": {"free_node_gpus": 0},
    "scattered while nothing waits": {"free_node_gpus": 0, "gpus state=waiting": 0},
}


def operator_objects(folder, *options):
    (file := folder / "values.yaml").write_text(
        blocks("docs/monitoring.md", "Monitoring", "yaml")[1]
    )
    return by_name(yaml.safe_load_all(render(f"--values={file}", *options)))


def pools(*names):
    return "--set-json=pools=" + json.dumps([{"name": n, "nodes": {"pool": n}} for n in names])


def samples(job, series, now):
    """Lines of a metrics page. Their timestamps give Prometheus a past in one scrape."""
    for text, values in series.items():
        if values is None:
            continue
        name, *pairs = text.split()
        labels = {"job": job, "instance": "a"} | dict(pair.split("=") for pair in pairs)
        inside = ",".join(f'{key}="{value}"' for key, value in labels.items())
        for minute, value in enumerate(values if type(values) is list else [values] * MINUTES):
            yield f"gangsat_{name}{{{inside}}} {value} {now - 60 * (MINUTES - 1 - minute)}000\n"


@pytest.fixture(scope="module")
def firing(prometheus, tmp_path_factory):
    """Gives the jobs for which a rule's expression has held throughout its `for`."""
    folder, now = tmp_path_factory.mktemp("alerts"), int(time.time())
    jobs = {"gangsat": HEALTHY} | {alert: HEALTHY | fault for alert, fault in FAULTS.items()}
    page = "".join(line for job, series in jobs.items() for line in samples(job, series, now))
    (folder / "metrics.txt").write_text(page)
    port, address = free_port(), f"127.0.0.1:{free_port()}"
    scrape = {
        "job_name": "samples",
        "honor_labels": True,
        "scrape_interval": "2s",
        "metrics_path": "/metrics.txt",
        "static_configs": [{"targets": [f"127.0.0.1:{port}"]}],
    }
    (folder / "prometheus.yaml").write_text(yaml.safe_dump({"scrape_configs": [scrape]}))
    serve = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", str(folder), str(port)]
    command = [prometheus, f"--config.file={folder}/prometheus.yaml"]
    command += [f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"]

    def jobs_of(rule):
        minutes = int(re.fullmatch(r"(\d+)m", rule.get("for", "0m"))[1])
        query = {"query": rule["expr"], "start": now - 60 * minutes, "end": now, "step": 60}
        status, text = fetch(f"http://{address}/api/v1/query_range?{urlencode(query)}")
        assert status == 200, text
        found = json.loads(text)["data"]["result"]
        return [each["metric"].get("job") for each in found if len(each["values"]) > minutes]

    with Process("samples", serve, folder), Process("prometheus", command, folder):
        eventually(lambda: jobs_of({"expr": "gangsat_leader"}), "the scrape")
        yield jobs_of


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_an_alert_fires_for_the_instance_with_its_fault_and_no_other(firing, rule):
    assert firing(rule) == [rule["alert"]]


def test_the_chart_has_the_rules_of_the_file(helm, tmp_path):
    made = operator_objects(tmp_path)["PrometheusRule", "gangsat"]

    assert made["spec"] == {"groups": [{"name": "gangsat", "rules": RULES}]}
    assert made["metadata"]["labels"]["release"] == "kube-prometheus-stack"


def test_a_pool_that_is_not_scraped_has_no_leader(helm, firing, tmp_path):
    objects = operator_objects(tmp_path, pools("gangsat", "gangsat-b"))

    no_leader, *others = objects["PrometheusRule", "gangsat"]["spec"]["groups"][0]["rules"]
    assert sorted(firing(no_leader)) == ["GangsatHasNoLeader", "gangsat-b"]
    assert others == RULES[1:]


def test_the_service_monitor_makes_a_job_of_each_pool(helm, tmp_path):
    objects = operator_objects(tmp_path, pools("gangsat", "gangsat-b"))

    spec = objects["ServiceMonitor", "gangsat"]["spec"]
    [term], [endpoint] = spec["selector"]["matchExpressions"], spec["endpoints"]
    jobs = [
        service["metadata"]["labels"][spec["jobLabel"]]
        for (kind, _), service in objects.items()
        if kind == "Service" and service["metadata"]["labels"][term["key"]] in term["values"]
        for port in service["spec"]["ports"]
        if port["name"] == endpoint["port"]
    ]
    assert jobs == ["gangsat", "gangsat-b"]
