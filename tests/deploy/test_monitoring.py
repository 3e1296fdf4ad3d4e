"""The alert rules, the dashboard and their page."""

import json
import re
from urllib.parse import quote

import yaml
from prometheus_client import REGISTRY

import extender.api.metrics
import extender.service.telemetry
import extender.service.workers  # noqa: F401
from extender.sandbox.process import Process, fetch, free_port
from extender.sandbox.shipped import read_manifests, shipped
from tests.e2e.harness.waiting import eventually

PAGE = shipped("docs/monitoring.md").read_text()
RULES = read_manifests(shipped("deploy/monitoring/alerts.yaml"))[0]["groups"][0]["rules"]
PANELS = json.loads(shipped("deploy/monitoring/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
OF_TARGETS = ("job", "instance")
SUFFIXES = {"counter": ["_total"], "gauge": [""], "histogram": ["", "_bucket"]}


def exported():
    """The labels of each series."""
    return {
        name + suffix: {*collector._labelnames, *OF_TARGETS, *(["le"] * (suffix == "_bucket"))}
        for name, collector in REGISTRY._names_to_collectors.items()
        if name.startswith("gangsat_") and name == collector._name
        for suffix in SUFFIXES[collector._type]
    }


def test_rules_and_panels_name_only_metrics_and_labels_that_exist():
    series = exported()
    for query in [*QUERIES, *(rule["expr"] for rule in RULES)]:
        names = re.findall(r"(gangsat_\w+)({.*?})?", query)
        grouped = " ".join(re.findall(r"by \((.*?)\)", query)).replace(",", " ").split()
        assert names, query
        for name, matchers in names:
            labels = {*grouped, *re.findall(r'(\w+)(?:=~|!=|=)"', matchers)}
            assert name in series, query
            assert labels <= series[name], query


def test_every_panel_keeps_to_the_chosen_instance():
    assert [q for q in QUERIES if re.search(r'gangsat_\w+\b(?!{job="\$job")', q)] == []


def test_the_pages_list_every_metric_and_alert_and_no_other():
    listed = set(re.findall(r"^\| `(gangsat_\w+)", PAGE, re.MULTILINE))

    assert listed == {name for name in exported() if not name.endswith("_bucket")}
    assert re.findall(r"^\| `(Gangsat\w+)", PAGE, re.MULTILINE) == [r["alert"] for r in RULES]


def test_prometheus_runs_every_rule_and_query_and_misses_a_leader(prometheus, tmp_path):
    config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    del config["scrape_configs"]  # its Service does not exist here
    config["global"] = {"evaluation_interval": "100ms"}
    (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump(config))
    (tmp_path / "deploy").symlink_to(shipped("deploy"))
    address = f"127.0.0.1:{free_port()}"
    command = [prometheus, f"--config.file={tmp_path}/prometheus.yaml"]
    command += [f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={address}"]

    def ask(path):
        status, text = fetch(f"http://{address}/api/v1/{path}")
        assert status == 200, f"{path}: {text}\n{server.tail(3)}"
        return json.loads(text)["data"]

    def evaluated():
        rules = [rule for group in ask("rules")["groups"] for rule in group["rules"]]
        assert [rule["health"] for rule in rules] == ["ok"] * len(RULES)
        return rules

    with Process("prometheus", command, tmp_path) as server:
        rules = eventually(evaluated)
        for query in QUERIES:
            ask("query?query=" + quote(query.replace("$__rate_interval", "1m")))

    assert [rule["name"] for rule in rules if rule["alerts"]] == ["GangsatHasNoLeader"]
