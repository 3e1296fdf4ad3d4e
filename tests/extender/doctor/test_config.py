"""Each mistake in a scheduler's configuration, made in a shipped file."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from extender.cli import app
from extender.doctor.config import check_config, read_config
from extender.doctor.settings import serving
from extender.sandbox.shipped import read_manifests, shipped

SECOND = shipped("scheduler-config/second-scheduler.yaml")
OTHER = {"urlPrefix": "http://other.example", "filterVerb": "x", "ignorable": True}
SPREAD = {"name": "PodTopologySpread", "weight": 10}
HEAVY = {"schedulerName": "gangsat", "plugins": {"score": {"enabled": [SPREAD]}}}


def changed(first=None, bind=None, **top):
    [config] = read_manifests(SECOND)
    config["extenders"][0].update(first or {})
    config["extenders"][1].update(bind or {})
    return config | top


def problems(config, *flags, minor=None):
    findings = check_config(read_config([config], "file"), serving(flags), minor)
    return [each for each in findings if each.level != "ok"]


def doctor(*arguments):
    return CliRunner().invoke(app, ["doctor", *map(str, arguments)])


MISTAKES = {
    "no extender": (changed(extenders=None), "error verbs", "`extenders` entries"),
    "no preempt": (changed({"preemptVerb": ""}), "error verbs", "preemptVerb: preempt"),
    "no bind": (changed(bind={"bindVerb": None}), "error verbs", "bindVerb: bind"),
    "no prioritize": (changed({"prioritizeVerb": ""}), "warning verbs", "prioritizeVerb"),
    "another path": (changed({"filterVerb": "predicates"}), "error verbs", "[0].filterVerb"),
    "no weight": (changed({"weight": 0}), "error verbs", "[0].weight"),
    "a low weight": (changed({"weight": 3}), "warning packing", "[0].weight to 7"),
    "heavy spreading": (changed(profiles=[HEAVY]), "warning packing", "[0].weight to 21"),
    "some pods": (changed({"managedResources": [{}]}), "error verbs", "managedResources"),
    "whole nodes": (changed({"nodeCacheCapable": False}), "warning verbs", "nodeCacheCapable"),
    "usual timeout": (changed(bind={"httpTimeout": None}), "error timeouts", "[1].httpTimeout"),
    "equal timeout": (changed(bind={"httpTimeout": "3m60s"}), "error timeouts", "--bind-timeout"),
    "short filter": (changed({"httpTimeout": "900ms"}), "warning timeouts", "[0].httpTimeout"),
    "one entry": (changed(bind={"filterVerb": "filter"}), "warning timeouts", "of its own"),
    "back-off": (changed(podMaxBackoffSeconds=30), "warning timeouts", "podMaxBackoffSeconds"),
    "ignorable": (changed(bind={"ignorable": True}), "error ignorable", "[1].ignorable"),
    "shared lease": (changed(leaderElection=None), "error profiles", "resourceName"),
    "a profile too many": (
        changed(profiles=[{"schedulerName": "gangsat"}, {"schedulerName": "volcano"}]),
        "error profiles",
        "--scheduler-name=volcano",
    ),
}


@pytest.mark.parametrize(("config", "what", "fix"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gives_one_finding_with_its_fix(config, what, fix):
    [found] = problems(config)

    assert f"{found.level} {found.check}" == what
    assert fix in found.fix


@pytest.mark.parametrize(
    ("minor", "seconds", "better"),
    [(33, None, [2]), (33, 2, []), (34, 2, [10]), (34, None, []), (None, 2, []), (None, 10, [])],
)
def test_the_right_back_off_depends_on_the_release(minor, seconds, better):
    found = problems(changed(podMaxBackoffSeconds=seconds), minor=minor)

    assert [each.fix for each in found] == [f"set podMaxBackoffSeconds: {n}" for n in better]


def test_the_flags_of_serve_count():
    assert problems(changed(bind={"httpTimeout": "1m"}), "--bind-timeout", "50") == []
    [found] = problems(changed(), "--scheduler-name=gangsat", "--scheduler-name", "volcano")
    assert "volcano, which is no profile" in found.message


def test_a_profile_that_does_not_spread_needs_little_weight():
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    spread = {"name": "PodTopologySpread", "args": {"defaultingType": "List"}}
    for own in (
        {"pluginConfig": [fit, spread]},
        {"plugins": {"score": {"disabled": [{"name": "*"}]}}},
    ):
        assert problems(changed({"weight": 2}, profiles=[{"schedulerName": "gangsat"} | own])) == []


def test_another_extender_is_not_judged():
    assert problems(changed(extenders=[OTHER, *changed()["extenders"]])) == []


@pytest.mark.parametrize("lack", [{"insecure": True}, {"caFile": ""}, {"keyFile": None}])
def test_beyond_loopback_tls_must_be_mutual(lack):
    [config] = read_manifests(shipped("scheduler-config/default-scheduler.yaml"))
    config["extenders"][1]["tlsConfig"] |= lack

    assert [p.check for p in problems(config, "--scheduler-name=default-scheduler")] == [
        "transport"
    ]


@pytest.mark.parametrize("name", ["second-scheduler.yaml", "default-scheduler.yaml"])
def test_without_a_cluster_a_shipped_file_passes_and_the_rest_is_called_unchecked(name):
    result = doctor("--scheduler-config", SECOND.with_name(name), "-o", "json")

    assert result.exit_code == 0
    findings = json.loads(result.stdout)["findings"]
    assert [each["check"] for each in findings if each["level"] != "ok"] == ["access"]


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (changed({"httpTimeout": 10}), "extenders[0].httpTimeout: must be a string"),
        (changed({"httpTimeout": "soon"}), "extenders[0].httpTimeout: must be like 10s"),
        (changed(bind={"urlPrefix": "http://["}), "extenders[1].urlPrefix: must be a URL"),
        (changed(extenders=["x"]), "extenders[0]: must be an object"),
        (changed(kind="Pod"), "must hold one KubeSchedulerConfiguration, not 0"),
    ],
)
def test_a_malformed_file_is_bad_input_that_names_the_field(tmp_path, config, said):
    (file := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))

    result = doctor("--scheduler-config", file)

    assert result.exit_code == 2
    assert f"{file}: {said}" in result.stderr
