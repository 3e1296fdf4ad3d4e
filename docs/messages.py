"""One example of each cause and remedy, so that they can be read together."""

from string import Formatter

from extender.planning.causes.why import Why
from extender.scheduling.reasons import Code
from extender.teams.words import ByTeam
from solver.causes import Cause, Found, Ground, Remedy, Wording

FAMILIES = {
    Found: "What a job needs, and what it lacks",
    Why: "What else is in its way",
    ByTeam: "What its team allows",
    Remedy: 'What would start it. Each completes "To start it, ..."',
    Ground: "Why a pod is a victim",
    Code: "What is under way, and why a plan was given up",
}
_GPUS, _RACK, _TIME = "{} GPUs".format, "example.com/rack", "2027-01-31T22:00:00Z"
_NEEDS = Found.TOO_FEW_FIT(pods=8, each=_GPUS(8), level="rack", group="", fit=4)
# A made-up value for each fact, by its name.
_FACTS = {
    **dict.fromkeys(("absent", "evictions", "failures", "left", "moves", "victims"), 2),
    **dict.fromkeys(("complete", "exist", "fit", "has", "nodes", "pods", "to"), 4),
    **dict.fromkeys(("groups", "members", "minimum", "pending", "placed"), 8),
    **dict.fromkeys(("above", "low", "priority"), 100),
    **dict.fromkeys(("high", "preemptor", "stated"), 1000),
    **dict.fromkeys(("delay", "limit", "seconds"), 30),
    **dict.fromkeys(("amounts", "each", "lacks", "needs", "size"), _GPUS(8)),
    **dict.fromkeys(("time", "until"), _TIME),
    **dict.fromkeys(("node", "like"), "a1"),
    **dict.fromkeys(("level", "levels"), "rack"),
    **dict.fromkeys(("group", "name"), "train"),
    **dict.fromkeys(("mistake", "problem"), "gangsat.io/gagn: did you mean gangsat.io/gang?"),
    **dict.fromkeys(("rule", "rules"), "its pod anti-affinity"),
    "after": "vision/pretrain",
    "answer": "403 Forbidden",
    "api": "scheduling.gangsat.io",
    "before": 8,
    "bound": "3 victims at priority 100",
    "cause": Code.NODE_SILENT(node="a1"),
    "causes": (_NEEDS,),
    "claim": "train-0-gpu",
    "domain": "rack-b",
    "domains": ("rack-a", "rack-b"),
    "ended": "failed",
    "error": KeyError("a1"),
    "fate": "be suspended",
    "feature": "volume limits",
    "field": "minCount",
    "free": _GPUS(28),
    "how": "gangsat.io/movable",
    "jobs": ("research/notebook-1", "research/notebook-2"),
    "key": "requests.nvidia.com/gpu",
    "keys": ("dedicated",),
    "kind": "PodGroup",
    "label": _RACK,
    "labels": f"{_RACK}=rack-b",
    "mark": "volcano.sh/preemptable",
    "most": _GPUS(16),
    "names": ("a1", "a2", "a3", "a4"),
    "node_type": "L4",
    "other": "train-1",
    "plan": Found.FITS_AFTER(placed=8, pending=8, evictions=2),
    "planned": "a2",
    "pod": "vision/train-0",
    "queue": "main",
    "quota": "gpus",
    "reason": Code.PLANNED(pods=8),
    "resources": "memory",
    "room": f"{_GPUS(2)} on a4",
    "root": "vision/train",
    "scheduler": "volcano",
    "schedulers": ("gangsat", "volcano"),
    "setting": "--min-runtime",
    "state": "cordoned",
    "taint": "node.kubernetes.io/out-of-service",
    "team": "vision",
    "term": "the limit of team vision",
    "text": "a claim that is allocated confines its pods to certain nodes",
    "uid": "2b0f6c1d",
    "use": f"team speech uses {_GPUS(24)} with 16 guaranteed",
    "used": 12,
    "verb": "uncordon",
    "what": "pods",
    "why": "BackoffLimitExceeded",
    "work": "12 accelerator-hours",
    "workloads": ("first", "second"),
}
# Where a name means something else than it does above.
_OTHERWISE = {
    Code.ON_LOST_NODE: {"what": "is not Ready"},
    Code.JOB_ENDED: {"kind": "Job"},
    Code.NO_SWAP: {"problem": "the node offers no swap"},
    Code.YIELDED: {"quota": Why.OVER_QUOTA(quota="gpus", key=_FACTS["key"])},
    Why.TOO_LARGE: {"size": 9000, "what": "pending pods", "limit": 8192},
    Why.BAD_FIELD: {"problem": "spec.schedulingPolicy.gang.minCount: must be at least 1"},
    Why.OTHER_PRIORITY: {"field": "spec.priority"},
    Why.OTHER_SCHEDULER: {"name": "gangsta"},
    Why.ENDLESS: {"pods": _FACTS["jobs"]},
    Why.MAINTENANCE: {"nodes": ("a1", "a2")},
    Why.SHORT_IN_TOTAL: {"needs": _GPUS(64), "has": 32},
    Why.ONE_BY_ONE: {"placed": 3, "evictions": "2 pods"},
    ByTeam.TEAM_NOT_VALID: {"problem": "its parent, research, does not exist"},
    Found.TOO_FEW_FIT: {"pods": 8, "group": ""},
    Found.TOO_MANY_VICTIMS: {"victims": 40},
    Found.OUT_OF_TIME_AT_CAP: {"victims": 40},
    Found.CAP_RULES_OUT: {"victims": 40},
    Remedy.DROP_TOPOLOGY: {"groups": "train"},
    Remedy.MOVE: {"pods": _FACTS["jobs"]},
    Remedy.RAISE_MAX_VICTIMS: {"to": 40},
    Remedy.CORRECT_RESOURCE: {"name": "nvidia.com/gpus", "to": "nvidia.com/gpu"},
    Remedy.SET_SCHEDULER: {"name": "gangsat"},
    Remedy.LOWER_REQUEST: {"name": "nvidia.com/gpu"},
    Ground.MOVED: {"nodes": "b2"},
}


def example(code: Wording) -> Cause:
    facts = _FACTS | _OTHERWISE.get(code, {})
    return code(**{name: facts[name] for _, name, *_ in Formatter().parse(code.value) if name})


def examples() -> str:
    lines = ["# Every message, with made-up facts, after its `code` in `causes`. See `make docs`."]
    for family, title in FAMILIES.items():
        lines += ["", f"# {title}"]
        lines += [f"{cause.document()['code']}: {cause}" for cause in map(example, family)]
    return "\n".join(lines) + "\n"
