"""The chart, and the kustomize manifests that are rendered from it."""

import json
import shutil
import tomllib

import pytest
import yaml

from deploy.render import BETA_DEVICES, DEPLOY, RELEASES, RENDERED, files, render
from extender.doctor.rights import Right, needed
from extender.sandbox.errors import SandboxError
from extender.sandbox.shipped import read_manifests
from extender.translate.kinds import KINDS, PROVISIONING
from tests.e2e.harness.commands import run


def by_name(objects):
    return {(each["kind"], each["metadata"]["name"]): each for each in objects if each}


def test_the_manifests_are_what_the_chart_renders(helm):
    assert [path for path, text in files().items() if path.read_text() != text] == []


@pytest.mark.parametrize("mode", RENDERED)
@pytest.mark.parametrize("release", ["1.29", "1.33", "1.33-dra", "1.34", "1.36"])
def test_kustomize_gives_each_release_what_the_chart_would(helm, binaries, tmp_path, mode, release):
    shutil.copytree(DEPLOY, tmp_path / "deploy", symlinks=True)
    folder = tmp_path / RENDERED[mode].parent.relative_to(DEPLOY.parent)
    edited = folder / "kustomization.yaml"
    edited.write_text(edited.read_text().replace("releases/1.34 ", f"releases/{release} "))
    built = by_name(yaml.safe_load_all(run([binaries.path("kubectl"), "kustomize", folder])))
    wanted = by_name(yaml.safe_load_all(render(f"--set=mode={mode}", *RELEASES[release])))
    for key, each in wanted.items():  # kustomize adds empty lines as it folds an expression
        texts = (json.dumps(item, sort_keys=True) for item in (built[key], each))
        assert len({text.replace("\\n", "") for text in texts}) == 1, key
    assert not [kind for kind, _ in built.keys() - wanted.keys() if "Admission" in kind]


def scheduler_of(*options, **usual):
    deployment = by_name(yaml.safe_load_all(render(*options, **usual)))["Deployment", "gangsat"]
    return deployment["spec"]["template"]["spec"]["containers"][1]


@pytest.mark.parametrize(
    ("options", "tag"),
    [
        (["--kube-version=1.33"], "v1.33.0"),
        (["--kube-version=v1.33.5-eks-3cfe0ce"], "v1.33.5"),
        (["--kube-version=1.33.0", "--api-versions=v1/Pod"], "v1.33.0"),
        (["--set=scheduler.tag=v1.33.5"], "v1.33.5"),
    ],
)
def test_without_a_cluster_the_schedulers_tag_is_the_one_that_was_asked_for(helm, options, tag):
    assert scheduler_of(*options, usual=())["image"].endswith(f":{tag}")


def test_it_is_never_the_one_that_helm_makes_up(helm):
    with pytest.raises(SandboxError, match="pass --kube-version"):
        render(usual=())


@pytest.mark.parametrize(
    ("options", "gated"),
    [
        (["--kube-version=1.33.5", BETA_DEVICES], True),
        (["--kube-version=1.32.5", BETA_DEVICES], True),
        (["--kube-version=1.33.5"], False),
        (["--kube-version=1.34.1", BETA_DEVICES], False),
    ],
)
def test_the_scheduler_has_the_gate_for_devices_where_the_cluster_needs_it(helm, options, gated):
    command = scheduler_of(*options, "--set=scheduler.extraArgs={--v=3}")["command"]
    assert ("--feature-gates=DynamicResourceAllocation=true" in command) is gated
    assert command[-1] == "--v=3"


@pytest.mark.parametrize(
    ("options", "policies"),
    [
        ([], 3),
        (["--set=admissionPolicy=null"], 3),
        (["--kube-version=1.29.4"], 0),
        (["--set=admissionPolicy.basic=false"], 0),
    ],
)
def test_the_guard_is_on_wherever_the_cluster_has_the_api(helm, options, policies):
    assert render(*options).count("\nkind: ValidatingAdmissionPolicy\n") == policies


def test_kustomize_lists_every_crd_and_the_chart_has_the_packages_version():
    [kustomization] = read_manifests(DEPLOY / "kustomization.yaml")
    [chart] = read_manifests(DEPLOY / "chart/Chart.yaml")
    [values] = read_manifests(DEPLOY / "chart/values.yaml")
    version = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]["version"]

    crds = {f"crds/{path.name}" for path in (DEPLOY / "crds").iterdir()}
    assert set(kustomization["resources"]) == crds | {
        "namespace.yaml",
        "account.yaml",
        "manifests.yaml",
    }
    assert chart["version"] == chart["appVersion"] == version
    assert values["image"] == f"gangsat:{version}"


def test_the_roles_grant_what_gangsat_uses_and_nothing_more():
    objects = by_name(read_manifests(RENDERED["default-scheduler"]))

    granted = {
        Right(verb, group, resource, role["metadata"].get("namespace", ""), name)
        for role in (objects["ClusterRole", "gangsat"], objects["Role", "gangsat"])
        for rule in role["rules"]
        for verb in rule["verbs"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
    }

    assert granted == set(needed((*KINDS, PROVISIONING), "gangsat-system", "gangsat"))


def test_a_release_keeps_to_its_namespace_and_follows_a_managed_clusters_version(helm):
    text = render("--namespace=other", "--kube-version=v1.33.5-gke.100")

    assert "gangsat-system" not in text
    assert "namespace: kube-system" not in text.lower().replace('"', "")
    assert 'kube-scheduler:v1.33.5"' in text


@pytest.mark.parametrize(
    ("option", "seconds"),
    [
        ("--kube-version=v1.34.1-gke.100", 10),
        ("--kube-version=v1.33.5-gke.100", 2),
        ("--set=scheduler.tag=v1.33.5", 2),
        ("--set=scheduler.tag=patched", 10),
    ],
)
def test_the_back_off_suits_the_schedulers_release(helm, option, seconds):
    assert f"podMaxBackoffSeconds: {seconds}\n" in render(option)


def test_values_reach_the_pod_and_the_network_policy_as_they_are(helm, tmp_path):
    peer, toleration = {"ipBlock": {"cidr": "192.0.2.0/24"}}, {"operator": "Exists"}
    values = {
        "mode": "default-scheduler",
        "pool": "zone in (a, b),!spot",
        "topology": ["example.com/rack", "example.com/block"],
        "victimCost": "work",
        "extraArgs": ["--lease-name=a: #b"],
        "tolerations": [toleration],
        "networkPolicy": {"schedulerFrom": [peer], "metricsFrom": [peer]},
    }
    (file := tmp_path / "values.yaml").write_text(yaml.safe_dump(values))

    objects = by_name(yaml.safe_load_all(render(f"--values={file}")))

    spec = objects["Deployment", "gangsat"]["spec"]["template"]["spec"]
    assert spec["containers"][0]["args"][-4:] == [
        "--node-selector=zone in (a, b),!spot",
        "--topology=example.com/rack,example.com/block",
        "--victim-cost=work",
        "--lease-name=a: #b",
    ]
    assert toleration in spec["tolerations"]
    policy = objects["NetworkPolicy", "gangsat"]["spec"]
    assert [rule["from"] for rule in policy["ingress"]] == [
        [peer],
        [{"podSelector": policy["podSelector"]}, peer],
    ]


@pytest.mark.parametrize("mode", RENDERED)
def test_pod_annotations_are_added_as_text(helm, mode):
    given = {"prometheus.io/scrape": True, "limit": 12345678, "note": 'a: "b"\n#c'}

    def annotations(*options):
        objects = by_name(yaml.safe_load_all(render(f"--set=mode={mode}", *options)))
        return objects["Deployment", "gangsat"]["spec"]["template"]["metadata"].get("annotations")

    added = given | {"prometheus.io/scrape": "true", "limit": "12345678"}
    found = annotations(f"--set-json=podAnnotations={json.dumps(given)}")
    assert found == (annotations() or {}) | added


def test_values_set_every_profile_and_the_weight_of_packing(helm):
    text = render(
        "--set=extraSchedulerNames={volcano}",
        "--set=scheduler.packingWeight=20,scheduler.profile.percentageOfNodesToScore=100",
    )

    config_map = by_name(yaml.safe_load_all(text))["ConfigMap", "gangsat-scheduler"]
    config = yaml.safe_load(config_map["data"]["config.yaml"])
    assert config["profiles"] == [
        {"schedulerName": name, "percentageOfNodesToScore": 100} for name in ("gangsat", "volcano")
    ]
    assert [each.get("weight") for each in config["extenders"]] == [20, None]


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        pytest.param("mode=sidecar", "mode", id="an unknown mode"),
        pytest.param("replica=3", "replica", id="a misspelt value"),
        pytest.param(
            "extraSchedulerNames={default-scheduler}",
            "extraSchedulerNames",
            id="the profile that places gangsat's own pods",
        ),
    ],
)
def test_a_bad_value_is_refused_by_name(helm, setting, named):
    with pytest.raises(SandboxError, match=named):
        render(f"--set={setting}")


A = {"name": "gangsat", "nodes": {"pool": "a"}}
B = {"name": "gangsat-b", "nodes": {"pool": "b", "zone": "1"}}


def test_each_pool_has_its_own_pods_and_the_first_keeps_the_single_installs_names(helm):
    pools = json.dumps([A, B | {"replicas": 0, "extraArgs": ["--wakes=2"]}])
    text = render(f"--set-json=pools={pools}", "--set=extraArgs={--wakes=1}")

    objects, single = by_name(yaml.safe_load_all(text)), by_name(yaml.safe_load_all(render()))
    assert objects.keys() - single.keys() == {
        *((kind, "gangsat-b") for kind in ("Deployment", "PodDisruptionBudget", "NetworkPolicy")),
        ("ConfigMap", "gangsat-b-scheduler"),
        ("Service", "gangsat-b-metrics"),
    }
    first, second = (objects["Deployment", each["name"]]["spec"] for each in (A, B))
    assert first["selector"] == single["Deployment", "gangsat"]["spec"]["selector"]
    assert second["selector"]["matchLabels"] == {"app.kubernetes.io/name": "gangsat-b"}
    assert (first["replicas"], second["replicas"]) == (2, 0)
    assert second["template"]["spec"]["containers"][0]["args"][-4:] == [
        "--scheduler-name=gangsat-b",
        "--node-selector=pool=b,zone=1",
        "--wakes=1",
        "--wakes=2",
    ]


@pytest.mark.parametrize(
    ("pools", "setting", "said"),
    [
        ([A, B | {"nodes": {"zone": "1"}}], "", "gangsat and gangsat-b could share nodes"),
        ([A, B | {"name": "gangsat"}], "", "scheduler name gangsat"),
        ([each | {"extraSchedulerNames": ["x"]} for each in (A, B)], "", "scheduler name x"),
        ([A | {"name": "gangsat-scheduler"}], "", "name"),
        ([A | {"nodes": {"a": "b,c"}}], "", "nodes"),
        ([A], "pool=a=b", "replaces pool"),
        ([A], "mode=default-scheduler", "needs mode second-scheduler"),
    ],
)
def test_pools_that_would_get_in_each_others_way_are_refused(helm, pools, setting, said):
    with pytest.raises(SandboxError, match=said):
        render(f"--set-json=pools={json.dumps(pools)}", f"--set={setting}")
