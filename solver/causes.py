"""A cause or a remedy is a code with facts. Decisions look at those, and text is made last."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, unique
from string import Formatter
from typing import Any

from solver.amounts import Quantity, counted

_MOST_LISTED = 16  # in a document, which is stored on pods


class Wording(Enum):
    """A family of codes, whose values are templates.

    `{pods:pod}` gives "1 pod" or "2 pods", and `{pods:is/are}` one of those words.
    `{rack:? in #}` gives nothing for an empty fact. A tuple is listed, as in "a, b and 2 others".
    """

    def __call__(self, **facts: object) -> "Cause":
        return Cause(self, facts)


@dataclass(frozen=True, slots=True)
class Cause:
    code: Wording
    facts: Mapping[str, Any]

    def __hash__(self) -> int:
        return hash(self.code)

    def __str__(self) -> str:
        return _WORDS.format(self.code.value, **self.facts)

    def document(self) -> dict[str, Any]:
        """For programs."""
        facts = {name: _plain(value) for name, value in self.facts.items()}
        return {"code": self.code.name.title().replace("_", ""), **facts}


class _Words(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("?"):
            return format_spec[1:].replace("#", self.format_field(value, "")) if value else ""
        if format_spec == "sentences":
            return sentences(value)
        if "/" in format_spec:
            return format_spec.split("/")[bool(value != 1)]
        if isinstance(value, int) and format_spec[:2].isalpha() and len(format_spec) > 1:
            return counted(value, format_spec)
        return listing(value) if type(value) is tuple else format(value, format_spec)


_WORDS = _Words()


def listing(items: Sequence[object], most: int = 3) -> str:
    names = [str(item) for item in items[: most + 1]]
    if len(items) > most:
        names[most - 1 :] = [counted(len(items) - most + 1, "other")]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def sentences(causes: Iterable[object]) -> str:
    texts = [text for text in map(str, causes) if text]
    if len(texts) == 1:
        return texts[0]
    return " ".join(text if text.endswith(".") else f"{text}." for text in texts)


def _plain(value: object) -> Any:
    if isinstance(value, Cause):
        return value.document()
    if isinstance(value, Quantity):
        return {value.resource.name: value.number}
    if type(value) is tuple:
        return [_plain(each) for each in value[:_MOST_LISTED]]
    return value if isinstance(value, int | float | None) else str(value)


@unique
class Found(Wording):
    """What the solver has found."""

    FITS = "{placed} of {pending:pod} {pending:fits/fit}"
    FITS_AFTER = "{placed} of {pending:pod} {pending:fits/fit} after {evictions:eviction}"
    FITS_AFTER_MOVES = "{placed} of {pending:pod} {pending:fits/fit} after moving {moves:pod}"
    BEYOND_BUDGET = "{pods:eviction} {pods:goes/go} beyond a disruption budget."
    LOSES_WORK = "The victims lose {work}."
    NOT_PROVEN = "A better plan is not ruled out: the lower bound is {bound}."

    TOO_FEW_FIT = (
        "Needs room for {pods:pod}{each:? of #}{level:? in one #}{group:? for #}, "
        "and there is room for {fit}."
    )
    NOT_TOGETHER = "Needs room for {pods:pod}{group:? for #}, and they do not fit together."
    NO_PLACE = "Needs room for {pods:pod}, and there is not enough."
    TOO_FEW_GROUPS_FIT = "Only {fit} of {groups:group} fit at once{levels:?, each in one #}."
    SCATTERED = "That leaves {free} free, but too little on any one node."
    CLUSTER_SHORT = "The nodes that it may use are short of {lacks}."
    DOMAIN_SHORT = "The best {level}, {domain}, is short of {lacks}."
    NODE_SHORT = "The closest node, {node}, is short of {lacks}."
    EVEN_EVICTING = "That counts the room of every pod that it may evict."
    RULES = "No more pods can satisfy {rules}."
    NO_ARRANGEMENT = "No arrangement of them meets all their constraints at once."
    NO_ELIGIBLE_NODE = (
        "No node out of {nodes} matches the selectors and tolerations of a pod of {group}."
    )
    NO_LABELLED_NODE = "Needs nodes with the label {label}, and no node that it may use has it."
    NO_NODE_IN_DOMAIN = "No node that it may use is in the same {level} as its running pods."
    RUNS_UNLABELLED = "A pod of {group} runs on a node without the label {label}."
    RUNS_APART = "The pods of {group} must share one value of {label}, but run in {domains}."
    NONE_PENDING = "{group} has no pending pod."
    TOO_FEW_EXIST = "{group} has {has} of the {minimum} {what} that it needs."
    BREAKS = "It would go past {term}."
    TOO_MANY_VICTIMS = (
        "It would have to evict more pods than the {limit} that --max-victims allows"
        "{victims:?, namely #}."
    )
    CAP_RULES_OUT = "--max-victims rules out a cheaper plan with {victims:victim}."
    OUT_OF_TIME = "No plan was found in {seconds:g} s, but one may exist."
    OUT_OF_TIME_AT_CAP = (
        "It fits with {victims:victim}, but --max-victims is {limit}, and no plan within that was "
        "found in {seconds:g} s."
    )
    GAVE_UP = "The search ended before it found a plan."


@unique
class Remedy(Wording):
    """A change that is known to let a job start. Each completes "To start it, ..."."""

    LOWER_MINIMUM = "lower {field} of {group} from {minimum} to {to}"
    DROP_TOPOLOGY = "drop the topology key {label} from {groups}"
    ADD_NODES = (
        "add {nodes:node} like {like}{labels:?, with #}{after:?, beyond what # must get first}"
    )
    MOVE = "move {pods} to other nodes{how:?, as gangsat does for pods with #}"
    RAISE_MAX_VICTIMS = "raise --max-victims from {limit} to {to}"
    CORRECT_RESOURCE = "correct {name}, which no node has, to {to}"
    SET_SCHEDULER = "set schedulerName: {name} in the pod's spec"
    WIDEN_SELECTOR = "widen its node selector or affinity to {node}, which has room"
    LOWER_REQUEST = "lower each pod's {name} from {before} to {to}"
    REOPEN_NODE = "{verb} {node}, which has room"
    TOLERATE = "tolerate {keys}, since {node} has room"
    MIX_TYPES = 'set gangsat.io/mix-node-types: "true", if it can run on several types at once'
    EVICT_KUEUE = "set --evict-kueue"


@unique
class Ground(Wording):
    """Why a unit is a victim. These are joined with semicolons."""

    FREES = "frees {room}"
    ON_NODE = "{amounts} on {node}"
    MAKES_ROOM_UNDER = "makes room under {term}"
    IN_THE_WAY = "stands in the way of {rules}"
    LOWER_PRIORITY = "priority {priority} is below {preemptor}"
    LOSES = "loses {work}"
    GO_TOGETHER = "its {pods} pods can only go together"
    OVER_BUDGET = "its disruption budget is exceeded"
    BORROWED = "its room was borrowed, as {use}"
    OVERRAN = "it was lent reserved room for {seconds:.0f} s, and has run for longer"
    MOVED = "it is movable, and room is held for it on {nodes}"
    GIVES_BACK = "it is movable, and had only borrowed reserved room"
    TIME_LIMIT = "it has run for longer than its team's maxRuntime"
    SPARED_AT_EQUAL_COST = "{mark} spares a pod only at equal cost"
    PROPOSED = "kube-scheduler proposed it"
    RECORDED = "it is a victim of the plan that was recorded earlier"
