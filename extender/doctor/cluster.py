"""Checks of a surveyed cluster."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from extender.doctor.config import SchedulerConfig
from extender.doctor.finding import Finding, Findings, error, ok, some, unless_any, warning
from extender.doctor.settings import Serving, command_of, gates_on, minor_of, values
from extender.doctor.survey import BOOTSTRAP, Surveyed
from extender.objects.kind import Json
from extender.sandbox.shipped import read_manifests, shipped
from extender.teams.hierarchy import Hierarchy
from extender.translate.kinds import NATIVE_GROUP, OWN_COMPOSITE, OWN_GROUP, TEAM
from extender.translate.selectors import parse_selector
from extender.translate.team import read_team

OLDEST = 29
# With the first, kube-scheduler runs its own cycle for groups. The others depend on it.
_GROUP_GATES = (
    "GenericWorkload",
    "GangScheduling",
    "WorkloadAwarePreemption",
    "TopologyAwareWorkloadScheduling",
    "CompositePodGroup",
    "PodGroupPreemptionPolicy",
    "DRAWorkloadResourceClaims",
)
_DEVICE_GATE = "DynamicResourceAllocation"  # off by default before 1.34
_RETRY = "--pod-max-in-unschedulable-pods-duration"
_LEASE_AGE = timedelta(minutes=2)  # wide, since it compares two machines' clocks


def check_cluster(
    found: Surveyed, serving: Serving, config: SchedulerConfig | None, now: datetime
) -> Iterator[Finding]:
    schedulers = serving.schedulers or (config.profiles if config else frozenset({"gangsat"}))
    yield from _apis(found)
    yield from unless_any(_definitions(found), "crds", "gangsat's own kinds are served")
    yield from _rights(found)
    yield from _teams(found)
    yield from _install(found, schedulers | (config.profiles if config else frozenset()), now)
    yield from _gates(found, schedulers)
    yield from _nodes(found, serving.pool, schedulers)
    for what in found.unread:
        yield warning("access", f"not checked, {what}", "run this as a cluster administrator")


def _apis(found: Surveyed) -> Findings:
    minor = minor_of(found.version) or 0
    if 0 < minor < OLDEST:
        yield error("apis", f"Kubernetes {found.version} is too old", f"upgrade to 1.{OLDEST}")
    groups = {kind.group for kind, versions in found.served.items() if versions}
    optional = {kind.group for kind in found.served if not kind.required} - {NATIVE_GROUP.group}
    served = sorted(filter(None, groups & optional))  # the core group has no name
    served += [f"{NATIVE_GROUP.group}/{version}" for version in found.served[NATIVE_GROUP][:1]]
    yield ok("apis", f"Kubernetes {found.version} serves {', '.join(served)}")
    if minor >= 36 and not found.served[NATIVE_GROUP]:
        versions = ["v1alpha2"] if minor == 36 else ["v1beta1", "v1alpha3"]
        switches = ",".join(f"{NATIVE_GROUP.group}/{version}=true" for version in versions)
        yield warning(
            "apis",
            "native PodGroups are not served; gangsat's own work without them",
            f"give kube-apiserver --runtime-config={switches}, and both it and "
            "kube-controller-manager --feature-gates=GenericWorkload=true",
        )


def _definitions(found: Surveyed) -> Findings:
    fix = "kubectl apply -f deploy/crds"
    for kind in (OWN_GROUP, OWN_COMPOSITE):
        if not found.served[kind]:
            report = warning if found.served[NATIVE_GROUP] else error
            yield report("crds", f"{kind.plural}.{kind.group} is not served", fix)
    if not found.served[TEAM]:
        yield warning("crds", f"{TEAM.plural}.{TEAM.group} is not served", fix)
    for wanted in read_manifests(shipped("deploy/crds")):
        name = wanted["metadata"]["name"]
        if name in found.definitions and (
            missing := _fields(wanted) - _fields(found.definitions[name])
        ):
            yield error("crds", f"{name} is out of date: it lacks {some(missing)}", fix)


def _fields(definition: Json) -> set[str]:
    def below(schema: Json, path: str) -> Iterator[str]:
        for name, child in schema.get("items", schema).get("properties", {}).items():
            yield f"{path}.{name}"
            yield from below(child, f"{path}.{name}")

    fields: set[str] = set()
    for version in definition["spec"]["versions"]:
        fields.update(f"{version['name']}/{name}" for name in version.get("subresources", ()))
        fields.update(below(version["schema"]["openAPIV3Schema"], version["name"]))
    return fields


def _teams(found: Surveyed) -> Findings:
    """Only the service knows what a selector overlaps, and says so in the status."""
    teams = {team.ref.name: team for team in map(read_team, found.teams)}
    for name, account in Hierarchy(teams.values(), (), {}).by_name.items():
        team, fix = teams[name], f"kubectl edit team {name}"
        current = team.status.message if team.status.generation == team.generation else ""
        if problem := account.problem.message if account.problem else current:
            yield warning("teams", f"Team {name} is not valid: {problem}", fix)


def _rights(found: Surveyed) -> Findings:
    if found.denied == []:
        yield ok("rbac", f"{found.subject} has every right that gangsat uses")
    verbs = defaultdict(list)
    for right in found.denied or ():
        verbs[right.target].append(right.verb)
    if verbs:
        denied = "; ".join(f"{', '.join(verbs[target])} {target}" for target in verbs)
        fix = "apply the roles and bindings of deploy/chart/templates/rbac.yaml"
        yield error("rbac", f"{found.subject} may not {denied}", fix)


def _install(found: Surveyed, dependent: frozenset[str], now: datetime) -> Findings:
    """`dependent` names the profiles that stop while gangsat is down."""
    if not found.deployment:
        if found.deployment is not None:
            problem = f"there is no Deployment {found.name} in {found.namespace}"
            yield warning(
                "install", problem, "kubectl apply -k deploy, or name it with -n and --pool"
            )
        return
    ready = found.deployment.get("status", {}).get("readyReplicas", 0)
    look = f"see kubectl -n {found.namespace} describe pods"
    if ready == 0:
        yield error("install", "no replica is ready", f"{look}; is the image one that you pushed?")
    elif ready == 1:
        yield warning("install", "one replica is ready, with none to take over", f"run two; {look}")
    else:
        yield ok("install", f"{ready} replicas are ready")
    if (own := found.pod_spec["schedulerName"]) in dependent:
        yield error(
            "install",
            f"gangsat's own pods wait for {own}, which waits for gangsat",
            f"set their schedulerName to one that calls no extender, such as {BOOTSTRAP}",
        )
    if found.bootstrap_lease is not None:
        renewed = found.bootstrap_lease.get("spec", {}).get("renewTime")
        if not renewed or now - datetime.fromisoformat(renewed) > _LEASE_AGE:
            yield error(
                "install",
                f"the scheduler {BOOTSTRAP} is not running, so no pod of gangsat's can be replaced",
                "put deploy/default-scheduler/static-pod.yaml on each control-plane node",
            )


def _gates(found: Surveyed, schedulers: frozenset[str]) -> Findings:
    """Of the kube-scheduler processes that call gangsat."""
    specs = [found.pod_spec]
    if own := "default-scheduler" in schedulers:
        specs = [pod["spec"] for pod in found.own_schedulers]
    containers = [
        each
        for spec in specs
        for each in spec.get("containers", ())
        if "kube-scheduler" in f"{each['name']} {each.get('image')}"
    ]
    server = minor_of(found.version) or 0
    if containers:
        problems = dict.fromkeys(p for each in containers for p in _scheduler(each, found, own))
        if not any(each.check == "gates" for each in problems):
            yield ok("gates", "kube-scheduler leaves groups to gangsat")
        yield from problems
    elif server >= 35:
        problem = "not checked, since the scheduler's pod is not to be seen"
        yield warning("gates", problem, f"see that {_GROUP_GATES[0]} is off in kube-scheduler")


def _scheduler(container: Json, found: Surveyed, own: bool) -> Findings:
    server = minor_of(found.version) or 0
    words, minor = command_of(container), minor_of(container.get("image", ""))
    gates = gates_on(words)
    on = [name for name in _GROUP_GATES if gates.get(name)]
    release = minor or server
    if release >= 35 and gates.get("AllBeta" if release >= 37 else "AllAlpha"):
        on += [] if _GROUP_GATES[0] in gates else [_GROUP_GATES[0]]
    if on:
        yield error(
            "gates",
            "kube-scheduler places and evicts for groups by itself",
            f"give it --feature-gates={','.join(f'{name}=false' for name in on)}",
        )
    allocates = gates.get(_DEVICE_GATE, gates.get("AllBeta", False))
    if release in (32, 33) and found.beta_devices != allocates:
        problem = "kube-scheduler waits for an API of devices that is not served"
        if found.beta_devices:
            problem = "kube-scheduler does not allocate devices, so pods with claims never start"
        setting = f"{_DEVICE_GATE}={str(found.beta_devices).lower()}"
        yield error("gates", problem, f"give it --feature-gates={setting}, as the chart does")
    if own and not values(words, "--config"):
        problem = "the cluster's scheduler has no --config, so it does not call gangsat"
        yield error("install", problem, "give it scheduler-config/default-scheduler.yaml")
    if not values(words, _RETRY):
        problem = "a pod that anti-affinity repelled may sleep for 5 minutes after the eviction"
        yield warning("timeouts", problem, f"give kube-scheduler {_RETRY}=30s")
    if minor and server and not server - 1 <= minor <= server:
        problem = f"kube-scheduler 1.{minor} is not supported against an API server of 1.{server}"
        yield error("install", problem, f"set the tag of its image to a v1.{server} release")


def _nodes(found: Surveyed, selector: str, schedulers: frozenset[str]) -> Findings:
    if found.nodes is None or found.placed is None:
        return
    selects = parse_selector(selector).matches
    pool = {
        node["metadata"]["name"]: node["spec"].get("taints", ())
        for node in found.nodes
        if selects(node["metadata"].get("labels", {}))
    }
    if not pool:
        problem = f"no node matches {selector}" if selector else "the cluster has no nodes"
        yield (error if selector else warning)("nodes", problem, "add nodes, or label some")
        return
    others: dict[str, int] = defaultdict(int)
    for (node, scheduler), count in found.placed.items():
        if node in pool and scheduler not in schedulers and scheduler != BOOTSTRAP:
            others[scheduler] += count
    fix = "taint a pool of nodes, and name it in --node-selector: see docs/install.md"
    untainted = [name for name, taints in pool.items() if not any(map(_keeps_out, taints))]
    problems = [
        warning("nodes", f"{name} can take held room: it placed {count} of these nodes' pods", fix)
        for name, count in sorted(others.items())
    ]
    if untainted and "default-scheduler" not in {*schedulers, *others}:
        problem = f"default-scheduler can take held room on untainted nodes: {some(untainted)}"
        problems.append(warning("nodes", problem, fix))
    yield from unless_any(problems, "nodes", f"no other scheduler uses the pool of {len(pool)}")


def _keeps_out(taint: Json) -> bool:
    passing = taint["key"].startswith("node.kubernetes.io/")
    return taint["effect"] in ("NoSchedule", "NoExecute") and not passing
