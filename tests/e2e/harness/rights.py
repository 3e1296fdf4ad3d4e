"""gangsat runs in every test under the ServiceAccount and the roles that `deploy/` ships."""

from extender.objects.names import NATIVE_API
from extender.sandbox.builders import namespace
from extender.sandbox.shipped import read_manifests, shipped
from tests.e2e.harness.waiting import eventually

NAMESPACE = "gangsat-system"
USER = f"system:serviceaccount:{NAMESPACE}:gangsat"
NATIVE_STORE = "native.test.gangsat.io"  # where the native proxy keeps its groups
_KINDS = {"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "FlowSchema"}


def service_account_token(plane, namespace, name):
    path = plane.api.within(namespace).path("ServiceAccount", name, "token")
    return plane.api.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"][
        "token"
    ]


def confine_extender(plane):
    """Makes the credentials' `extender` that ServiceAccount.

    These are the rights of the mode with the fewest: in the other, gangsat shares its account with
    a kube-scheduler. Two are added for the tests' sake, with the shipped verbs: Leases of any name
    and namespace, and the groups behind the native proxy.
    """
    folder = shipped("deploy/default-scheduler")
    objects = read_manifests(folder / "account.yaml") + read_manifests(folder / "manifests.yaml")
    named = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    role, binding = named["ClusterRole", "gangsat"], named["ClusterRoleBinding", "gangsat"]
    rules = [rule | {"resourceNames": []} for rule in named["Role", "gangsat"]["rules"]]
    rules += [r | {"apiGroups": [NATIVE_STORE]} for r in role["rules"] if _is_native(r)]
    renamed = {"metadata": {"name": "tests"}}
    added = [
        role | renamed | {"rules": rules},
        binding | renamed | {"roleRef": binding["roleRef"] | {"name": "tests"}},
    ]
    for each in [namespace(NAMESPACE), *(o for o in objects if o["kind"] in _KINDS), *added]:
        plane.api.create(each)
    plane.credentials.tokens["extender"] = service_account_token(plane, NAMESPACE, "gangsat")
    eventually(lambda: may(plane.api, USER, "get", "coordination.k8s.io", "leases"), "the roles")


def may(api, user, verb, group, resource, **more):
    resource, _, subresource = resource.partition("/")
    asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    review = {"spec": {"user": user, "resourceAttributes": asked | more}}
    reply = api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return reply["status"]["allowed"]


def _is_native(rule):
    return NATIVE_API in rule["apiGroups"]
