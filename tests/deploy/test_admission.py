"""docs/admission.md on a real API server. The tests play Kueue and JobSet's controller."""

import json

import pytest

from deploy.render import render
from extender.objects import names
from extender.sandbox.builders import namespace, node, pod
from extender.sandbox.components import ControllerManager
from extender.sandbox.errors import RequestFailed, SandboxError
from extender.sandbox.plane import ControlPlane
from extender.sandbox.shipped import shipped
from extender.translate.groups import kueue
from tests.deploy.installing import Site, blocks
from tests.e2e.harness.jobs import job
from tests.e2e.harness.releases import needs
from tests.e2e.harness.rights import USER
from tests.e2e.harness.waiting import eventually

PAGE = "docs/admission.md"
KUEUE = "system:serviceaccount:kueue-system:kueue-controller-manager"
JOBSET = "system:serviceaccount:jobset-system:jobset-controller-manager"
RBAC = "rbac.authorization.k8s.io"
GATED = {"schedulingGates": [{"name": kueue._ADMISSION_GATE}]}
MANAGED = {"labels": {"kueue.x-k8s.io/managed": "true"}}
KUEUES_MARKS = [
    {"annotations": {kueue.WORKLOAD: "w"}},
    *({"labels": {key: "true"}} for key in sorted(kueue._POD_LABELS)),
]
ADMITTED = {"labels": {"kueue.x-k8s.io/podset": "main"}}
OWNED_BY_NODE = {"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "1", "controller": True}
JOBSETS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": f"jobsets.{names.JOBSET_API}"},
    "spec": {
        "group": names.JOBSET_API,
        "scope": "Namespaced",
        "names": {"kind": "JobSet", "plural": "jobsets"},
        "versions": [
            {
                "name": "v1alpha2",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
            }
        ],
    },
}


def acting_as(api, user, group="system:authenticated"):
    other = api.within(api.namespace)
    other.headers = api.headers | {"Impersonate-User": user, "Impersonate-Group": group}
    return other


def tried(api, item):
    """The object as it would be stored."""
    path = api.path(f"{item['apiVersion']}/{item['kind']}", dryRun="All")
    return api.request("POST", path, item)


def refusal(call, *arguments):
    """What one of gangsat's policies says against the call; nothing if it succeeds."""
    try:
        call(*arguments)
    except RequestFailed as error:
        return str(error).partition("denied request: ")[2] or pytest.fail(str(error))
    return ""


def marked(item, marks):
    return item | {"metadata": item["metadata"] | marks}


def workload(kind, marks):
    """An object of that kind, with these marks in its pod template."""
    labels = {"app": "a"} | marks.get("labels", {})
    template = {"metadata": marks | {"labels": labels}, "spec": pod("a")["spec"]}
    batch = job("a", 1)["spec"]
    batch["template"]["metadata"] = template["metadata"]
    version, spec = {
        "Job": ("batch/v1", batch),
        "CronJob": ("batch/v1", {"schedule": "@daily", "jobTemplate": {"spec": batch}}),
        "JobSet": (
            f"{names.JOBSET_API}/v1alpha2",
            {"replicatedJobs": [{"template": {"spec": s}} for s in (job("a", 1)["spec"], batch)]},
        ),
        "ReplicationController": ("v1", {"template": template}),
    }.get(kind, ("apps/v1", {"selector": {"matchLabels": {"app": "a"}}, "template": template}))
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": spec}


@pytest.fixture(scope="module")
def site(binaries, helm, tmp_path_factory):
    """Installed with the guard. Everybody may write pods and jobs, so only a policy refuses."""
    folder = tmp_path_factory.mktemp("admission")
    version = "v1alpha1" if binaries.minor < 34 else "v1beta1"
    [flags] = (s for s in shipped(PAGE).read_text().split("`") if s.endswith(f"/{version}=true"))
    plane = ControlPlane(binaries, folder / "plane", flags.split() * (32 <= binaries.minor < 36))
    needs(plane, 30, "ValidatingAdmissionPolicy")
    plane.start(crds=False)
    try:
        controllers = ["job", "validatingadmissionpolicy-status-controller"]
        ControllerManager(plane, controllers, ["--use-service-account-credentials"]).start(False)
        plane.install_crds([JOBSETS])
        groups = ["", "apps", "batch", names.JOBSET_API]
        head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "writer"}}
        rule = {"apiGroups": groups, "resources": ["*"], "verbs": ["create", "patch"]}
        plane.api.create(head | {"kind": "ClusterRole", "rules": [rule]})
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "writer"},
            "subjects": [{"kind": "Group", "name": "system:authenticated"}],
        }
        plane.api.create(head | {"kind": "ClusterRoleBinding"} | binding)
        site = Site(plane, folder, helm)
        steps = blocks("docs/install.md", "With Helm")[:1] + blocks(
            PAGE, "Guarding against tenants"
        )
        site.shell("".join(steps))
        tenant = acting_as(plane.api, "tenant")
        for each in (pod("a", scheduler="gangsat-bootstrap"), workload("Job", ADMITTED)):
            eventually(lambda each=each: refusal(tried, tenant, each), "the policies")
        yield site
    finally:
        plane.close()


@pytest.fixture
def admin(site):
    """In a new namespace."""
    made = site.api.create(namespace("") | {"metadata": {"generateName": "tenant-"}})
    return site.api.within(made["metadata"]["name"])


@pytest.fixture
def tenant(admin):
    return acting_as(admin, "tenant")


@pytest.mark.parametrize(
    ("item", "said"),
    [
        (pod("a", scheduler="gangsat-bootstrap"), "ignores holds"),
        (pod("a", priority="gangsat"), "gangsat's own pods"),
        (pod("a", node="a", annotations={"kubernetes.io/config.mirror": "x"}), "only a node"),
    ],
)
def test_what_only_an_administrator_may_create(admin, tenant, item, said):
    assert said in refusal(tried, tenant, item)
    assert not refusal(tried, admin, item)
    assert not refusal(tried, tenant.within("kube-system"), item)


@pytest.mark.parametrize(
    ("marks", "said", "writer"),
    [
        *((marks, "only Kueue", [KUEUE]) for marks in KUEUES_MARKS),
        *(
            ({"annotations": {key: "x"}}, key, [USER])
            for key in (names.PLAN_ANNOTATION, names.WAITING_ANNOTATION, names.REPORT_ANNOTATION)
        ),
        ({"ownerReferences": [OWNED_BY_NODE]}, "only a node", ["system:node:a", "system:nodes"]),
    ],
)
def test_a_tenant_may_keep_and_remove_a_pods_mark_but_not_write_it(
    admin, tenant, marks, said, writer
):
    assert said in refusal(tried, tenant, marked(pod("a"), marks))
    tenant.create(pod("a"))
    assert said in refusal(tenant.patch, "Pod", "a", {"metadata": marks})

    acting_as(admin, *writer).patch("Pod", "a", {"metadata": marks})

    assert not refusal(tenant.patch, "Pod", "a", {"metadata": {"labels": {"mine": "x"}}})
    assert not refusal(tenant.patch, "Pod", "a", {"metadata": dict.fromkeys(marks)})


@pytest.mark.parametrize("kind", ["Job", "Deployment"])
def test_a_tenant_names_no_user_but_itself(site, admin, tenant, kind):
    def by(user):
        item = workload(kind, {})
        item["metadata"]["annotations"] = {names.USER_ANNOTATION: user} if user else {}
        return item

    assert "may only be your own name, tenant" in refusal(tried, tenant, by("colleague"))
    assert not refusal(tried, tenant, by("tenant")) + refusal(tried, admin, by("colleague"))
    if site.plane.binaries.minor >= 32:  # where a MutatingAdmissionPolicy records the creator
        named = lambda: tried(tenant, by(""))["metadata"].get("annotations")  # noqa: E731
        assert eventually(named, "the policy") == {names.USER_ANNOTATION: "tenant"}


def test_only_kueue_lifts_its_gate(admin, tenant):
    tenant.create(pod("a", **MANAGED, **GATED))  # as Kueue's webhook leaves it
    lift = {"spec": {"schedulingGates": None}}

    assert "only Kueue" in refusal(tenant.patch, "Pod", "a", lift)
    assert not refusal(acting_as(admin, KUEUE).patch, "Pod", "a", lift)


@pytest.mark.parametrize(
    "kind",
    "Job CronJob JobSet Deployment ReplicaSet StatefulSet DaemonSet ReplicationController".split(),  # noqa: SIM905
)
def test_a_tenant_cannot_have_a_controller_write_kueues_marks(admin, tenant, kind):
    for marks in KUEUES_MARKS:
        said = refusal(tried, tenant, workload(kind, marks))
        assert not said if marks == MANAGED else "only Kueue" in said
    assert not refusal(tried, tenant, workload(kind, {}))
    assert not refusal(tried, acting_as(admin, JOBSET), workload(kind, ADMITTED))


def test_the_job_controller_starts_what_kueue_admitted_and_no_forgery(admin, tenant):
    tenant.create(job("real", 1, spec={"suspend": True}))
    admit = {"spec": {"suspend": False, "template": {"metadata": ADMITTED}}}
    assert "only Kueue" in refusal(tenant.patch, "Job", "real", admit)

    acting_as(admin, KUEUE).patch("Job", "real", admit)
    tenant.create(workload("Job", MANAGED))

    eventually(lambda: admin.items("Pod", labelSelector="kueue.x-k8s.io/podset"), "its pod")
    eventually(lambda: "only Kueue" in json.dumps(admin.items("Event")), "the other's refusal")
    assert len(admin.items("Pod")) == 1
    assert not refusal(tenant.patch, "Job", "real", {"spec": {"suspend": True}})


@pytest.mark.parametrize(
    ("field", "key"),
    [
        ("annotations", names.FITTED_ANNOTATION),
        ("annotations", names.REQUEUES_ANNOTATION),
        ("labels", names.SUSPENDED_LABEL),
    ],
)
def test_a_tenant_may_remove_gangsats_mark_from_a_job_but_not_change_it(admin, tenant, field, key):
    def write(api, value):
        return refusal(api.patch, "Job", "a", {"metadata": {field: {key: value, "mine": "x"}}})

    plain = job("a", 1, spec={"suspend": True})
    assert key in refusal(tried, tenant, marked(plain, {field: {key: "1"}}))
    tenant.create(plain)

    assert not write(acting_as(admin, USER), "1")
    assert key in write(tenant, "2")
    assert not write(tenant, "1")
    assert not write(tenant, None)


@pytest.mark.parametrize("name", ["gangsat-pods", "gangsat-jobs", "gangsat-users"])
def test_kubernetes_finds_no_fault_in_a_policy(site, name):
    kind = "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy"

    eventually(lambda: "typeChecking" in site.api.get(kind, name)["status"], "the check")

    assert site.api.get(kind, name)["status"]["typeChecking"] == {}


def test_without_routing_a_labelled_namespace_refuses_the_default_scheduler(admin, tenant):
    plain = pod("a", scheduler="default-scheduler")
    assert not refusal(tried, tenant, plain)

    label = {"metadata": {"labels": {"gangsat.io/scheduler": "gangsat-c"}}}
    admin.patch("Namespace", admin.namespace, label)

    assert "schedulerName to gangsat-c" in eventually(lambda: refusal(tried, tenant, plain))
    assert not refusal(tried, tenant, pod("a", scheduler="gangsat-c"))


def test_a_job_that_names_no_scheduler_runs_on_its_namespaces_pool(site):
    needs(site.plane, 32, "MutatingAdmissionPolicy")
    pools = [
        {"name": "gangsat", "nodes": {"example.com/pool": "a"}},
        {"name": "gangsat-b", "nodes": {"example.com/pool": "b"}},
    ]
    site.api.create(node("a", labels=pools[0]["nodes"]))
    site.shell(
        "kubectl taint node a example.com/pool=a:NoSchedule\n"
        "helm upgrade gangsat deploy/chart -n gangsat-system --reuse-values"
        f" --set-json 'extraSchedulerNames=[]' --set-json 'pools={json.dumps(pools)}'"
    )
    route, probe = blocks(PAGE, "Sending a namespace's pods to gangsat")
    site.shell(route)
    eventually(lambda: site.shell(probe) == "gangsat", "the policy")
    gangsat = site.gangsat().start(wait=False)
    config = site.api.get("ConfigMap", "gangsat-scheduler")["data"]["config.yaml"]
    site.scheduler(config, site.account(), site.containers()[1]["command"][1:], gangsat.port)
    api, plain = site.api.within("research"), job("train", 2, gpus=4)
    del plain["spec"]["template"]["spec"]["schedulerName"]
    gangsat.wait_ready()

    acting_as(api, "tenant").create(plain)

    eventually(lambda: [p["spec"].get("nodeName") for p in api.items("Pod")] == ["a", "a"])
    assert '"event":"decision"' in gangsat.log.read_text()

    def routed(api, item):
        spec = tried(api, item)["spec"]
        tolerated = [each["key"] for each in spec["tolerations"] if each["effect"] == "NoSchedule"]
        return spec["schedulerName"], spec.get("nodeSelector"), tolerated

    own = {"nodeSelector": {"x": "y"}, "tolerations": [{"key": "x", "effect": "NoSchedule"}]}
    lone, untouched = pod("a", scheduler="default-scheduler", **own), ({"x": "y"}, ["x"])
    daemon = marked(lone, {"ownerReferences": [OWNED_BY_NODE | {"kind": "DaemonSet"}]})
    assert routed(api, daemon) == ("default-scheduler", *untouched)
    assert routed(api, pod("a", scheduler="other", **own)) == ("other", *untouched)
    assert routed(api.within("default"), lone) == ("default-scheduler", *untouched)
    site.shell("kubectl label --overwrite ns kube-system research gangsat.io/scheduler=gangsat-b")
    wanted = ("gangsat-b", {"x": "y", "example.com/pool": "b"}, ["x", "example.com/pool"])
    eventually(lambda: routed(api, lone) == wanted, "the other pool")
    assert routed(api.within("kube-system"), lone) == ("default-scheduler", *untouched)


SERVED = "--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--set=admissionPolicy.enabled=true", "--kube-version=1.29.4"], "1.30 or later"),
        (["--set=routing.enabled=true"], "serves no MutatingAdmissionPolicy"),
        (["--set=routing.enabled=true,mode=default-scheduler", SERVED], "needs mode"),
        (["--set=routing.enabled=true,pool=a!=b", SERVED], "KEY=VALUE"),
    ],
)
def test_a_policy_that_could_not_work_is_refused(helm, options, said):
    with pytest.raises(SandboxError, match=said):
        render(*options)
