"""Checks of a KubeSchedulerConfiguration."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from urllib.parse import urlsplit

from extender.doctor.finding import Finding, Findings, error, some, unless_any, warning
from extender.doctor.settings import Serving
from extender.objects.kind import Json
from extender.objects.policy import PACKING_LEAD
from extender.translate.duration import parse_duration
from extender.translate.errors import BadInput, show
from extender.translate.fields import Fields

KIND = "KubeSchedulerConfiguration"
_USUAL_TIMEOUT = 5.0  # kube-scheduler's, and enough for a call that a follower forwards
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
# The plug-ins that favour emptier nodes, with their default weights.
_SPREADERS = {"PodTopologySpread": 2, "NodeResourcesFit": 1, "NodeResourcesBalancedAllocation": 1}
_WITHOUT = {
    "filter": "a gang's pods do not go to their planned nodes",
    "prioritize": "ungrouped pods break up free nodes and racks",
    "preempt": "the scheduler's own preemption evicts parts of gangs",
    "bind": "a gang's pods bind one by one",
}


@dataclass(frozen=True, slots=True)
class ExtenderEntry:
    """One item of `extenders`."""

    field: str
    url: str
    host: str
    verbs: dict[str, str]
    timeout: float
    weight: int
    ignorable: bool
    by_name: bool
    limited: bool
    tls: Json


@dataclass(frozen=True, slots=True)
class SchedulerConfig:
    where: str
    profiles: frozenset[str]
    entries: tuple[ExtenderEntry, ...]  # those that call gangsat
    shares_lease: bool
    max_backoff: int
    spreading: dict[str, int]  # by profile: the summed weights of the plug-ins that spread pods


def read_config(documents: Iterable[object], where: str) -> SchedulerConfig:
    """The one configuration among `documents`. Raises `BadInput`."""
    found = [each for each in documents if isinstance(each, dict) and each.get("kind") == KIND]
    if len(found) != 1:
        raise BadInput("", f"must hold one {KIND}, not {len(found)}", where)
    raw = Fields(found[0])
    entries = [_entry(each) for each in _items(raw, "extenders")]
    # Among several extenders, gangsat is the one that is named so or runs beside the scheduler.
    ours = [each for each in entries if "gangsat" in f"{each.url} {each.tls.get('serverName')}"]
    ours = ours or [each for each in entries if each.host in _LOOPBACK] or entries
    profiles = _items(raw, "profiles") or [Fields({})]
    spreading = {p.text("schedulerName", "default-scheduler"): _spreading(p) for p in profiles}
    election = raw.child("leaderElection")
    lease = election.text("resourceNamespace", "kube-system"), election.text("resourceName")
    elects = election.flag("leaderElect") or not election.has("leaderElect")
    config = SchedulerConfig(
        where,
        frozenset(spreading),
        tuple(ours),
        elects and lease in (("kube-system", "kube-scheduler"), ("kube-system", "")),
        raw.integer("podMaxBackoffSeconds", 10),
        spreading,
    )
    if raw.errors:
        raise raw.errors[0].at(where)
    return config


def _entry(raw: Fields) -> ExtenderEntry:
    url, timeout = raw.text("urlPrefix"), raw.text("httpTimeout", "0s")
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        host = ""
    if not host:
        raw.wrong("urlPrefix", "a URL")
    if (seconds := parse_duration(timeout)) is None:
        raw.wrong("httpTimeout", "like 10s or 5m")
    return ExtenderEntry(
        raw.path.rstrip("."),
        url,
        host,
        {verb: path for verb in _WITHOUT if (path := raw.text(f"{verb}Verb"))},
        seconds or _USUAL_TIMEOUT,
        raw.integer("weight"),
        raw.flag("ignorable"),
        raw.flag("nodeCacheCapable"),
        bool(raw.mappings("managedResources")),
        raw.mapping("tlsConfig"),
    )


def _spreading(profile: Fields) -> int:
    weights = dict(_SPREADERS)
    for point in map(profile.child("plugins").child, ("multiPoint", "score")):
        off = {each.text("name") for each in point.children("disabled")}
        weights = {name: w for name, w in weights.items() if not off & {name, "*"}}
        for each in point.children("enabled"):
            if each.text("name") in _SPREADERS:
                weights[each.text("name")] = each.integer("weight") or 1
    for each in profile.children("pluginConfig"):
        args = each.child("args")
        packs = args.child("scoringStrategy").text("type") == "MostAllocated"
        if packs or (
            args.text("defaultingType") == "List" and not args.mappings("defaultConstraints")
        ):
            weights.pop(each.text("name"), None)
    return sum(weights.values())


def _items(raw: Fields, key: str) -> list[Fields]:
    """As `children`, but an error names the item."""
    if not isinstance(listed := raw.raw.get(key), list):
        return raw.children(key)
    items = Fields({f"{key}[{i}]": each for i, each in enumerate(listed)}, raw.path, raw.errors)
    return [items.child(field) for field in items.raw]


def check_config(
    config: SchedulerConfig, serving: Serving, minor: int | None = None
) -> list[Finding]:
    """`minor` is the scheduler's release, where that is known."""
    if not config.entries:
        fix = "add the two `extenders` entries of a file in scheduler-config/"
        return [error("verbs", f"{config.where} calls no extender", fix)]
    names = some(config.profiles)
    waits = chain(_timeouts(config, serving), _backoff(config.max_backoff, minor))
    return [
        *unless_any(_verbs(config), "verbs", "all four are called, for every pod"),
        *unless_any(waits, "timeouts", "a bind can wait at the barrier"),
        *unless_any(_packing(config), "packing", "no profile's spreading outvotes it"),
        *unless_any(_ignorable(config), "ignorable", "an outage binds no pod of a gang"),
        *unless_any(_transport(config), "transport", "loopback or mutual TLS"),
        *unless_any(_profiles(config, serving), "profiles", f"{names}, in {config.where}"),
    ]


def _verbs(config: SchedulerConfig) -> Findings:
    for verb, harm in _WITHOUT.items():
        if not any(verb in each.verbs for each in config.entries):
            report = warning if verb == "prioritize" else error
            yield report("verbs", f"{verb} is not called, so {harm}", f"set {verb}Verb: {verb}")
    for each in config.entries:
        for verb, path in each.verbs.items():
            if (called := urlsplit(f"{each.url.rstrip('/')}/{path}").path) != f"/{verb}":
                fix = f"set {each.field}.{verb}Verb: {verb}, and put no path in urlPrefix"
                yield error("verbs", f"{verb} goes to {show(called)}, which is not served", fix)
        if "prioritize" in each.verbs and each.weight <= 0:
            problem = "kube-scheduler does not start with a prioritizeVerb that has no weight"
            yield error("verbs", problem, f"set {each.field}.weight: 10")
        if each.limited:
            problem = "pods that ask for none of managedResources pass the barrier and all holds"
            yield error("verbs", problem, f"remove {each.field}.managedResources")
        if "filter" in each.verbs and not each.by_name:
            problem = "every call carries whole Node objects, which is slow"
            yield warning("verbs", problem, f"set {each.field}.nodeCacheCapable: true")


def _timeouts(config: SchedulerConfig, serving: Serving) -> Findings:
    for each in config.entries:
        field, others = f"{each.field}.httpTimeout", each.verbs.keys() - {"bind"}
        if "bind" in each.verbs and each.timeout <= serving.bind_timeout:
            yield error(
                "timeouts",
                f"the scheduler gives up a bind after {each.timeout:g} s, but a pod may wait "
                f"{serving.bind_timeout:g} s at the barrier",
                f"raise {field} above that, or lower `gangsat serve --bind-timeout`",
            )
        if "bind" in each.verbs and others:
            problem = "one call that hangs stops the scheduler for as long as a bind may take"
            yield warning("timeouts", problem, f"move {each.field}.bindVerb to an entry of its own")
        if others and each.timeout < _USUAL_TIMEOUT:
            problem = f"{each.timeout:g} s is too short for a call during a change of leader"
            yield warning("timeouts", problem, f"set {field}: 10s")


def _backoff(seconds: int, minor: int | None) -> Findings:
    """From 1.34, a pod that was turned away backs off only while other pods are to be tried."""
    best = 2 if minor and minor < 34 else 10
    fix = f"set podMaxBackoffSeconds: {best}"
    if seconds > best:
        yield warning("timeouts", f"a gang may wait {seconds} s for one pod's back-off", fix)
    elif minor and seconds < best == 10:
        yield warning("timeouts", "new pods wait behind the retries of all that lack room", fix)


def _packing(config: SchedulerConfig) -> Findings:
    """A plug-in scores up to 100, and an extender's point is worth 10."""
    for each in config.entries:
        for name, weights in config.spreading.items():
            least = 10 * weights // PACKING_LEAD + 1
            if "prioritize" in each.verbs and 0 < each.weight < least:
                problem = f"the spreading of {name} outvotes packing, so small pods break up nodes"
                yield warning("packing", problem, f"set {each.field}.weight to {least} or more")


def _ignorable(config: SchedulerConfig) -> Findings:
    for each in config.entries:
        if each.ignorable:
            problem = "after any error or timeout, the scheduler binds a gang's pods one by one"
            yield error("ignorable", problem, f"remove {each.field}.ignorable")


def _transport(config: SchedulerConfig) -> Findings:
    for each in config.entries:
        if each.host in _LOOPBACK:
            continue
        given = {key.removesuffix("File").removesuffix("Data") for key, v in each.tls.items() if v}
        mutual = {"ca", "cert", "key"} <= given and "insecure" not in given
        if not (each.url.startswith("https:") and mutual):
            yield warning(
                "transport",
                f"{show(each.host)} is called without mutual TLS",
                f"give {each.field} an https urlPrefix, and caFile, certFile and keyFile in "
                "tlsConfig, without `insecure`",
            )


def _profiles(config: SchedulerConfig, serving: Serving) -> Findings:
    if serving.schedulers is not None:
        for name in sorted(config.profiles - serving.schedulers):
            problem = f"gangsat does not plan for the profile {name}"
            yield error("profiles", problem, f"add --scheduler-name={name} to `gangsat serve`")
        for name in sorted(serving.schedulers - config.profiles):
            problem = f"gangsat plans for {name}, which is no profile of {config.where}"
            yield error("profiles", problem, f"add the profile, or drop --scheduler-name={name}")
    if config.shares_lease and "default-scheduler" not in config.profiles:
        problem = "this scheduler contends for the Lease of the cluster's own, so one stands still"
        yield error("profiles", problem, "set leaderElection.resourceName: gangsat-scheduler")
