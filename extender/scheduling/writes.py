"""What the scheduler asks the edge to write. The edge answers each with one `Result`."""

import itertools
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from extender.objects.group import Condition, Ref
from extender.objects.kind import Json, Kind
from extender.objects.loan import Loan
from extender.objects.names import WAKE_ANNOTATION
from extender.objects.needs import Amounts
from extender.objects.sizing import Size, Sizing
from extender.objects.team import TeamStatus


class Result(NamedTuple):
    """`status` is an HTTP status, or 0 if the outcome is unknown."""

    status: int = 200
    message: str = ""
    items: Sequence[Json] = ()  # of a list

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def gone(self) -> bool:
        """The object does not exist, or another has taken its name."""
        return self.status == 410

    @property
    def refused(self) -> bool:
        """Trying again would get the same answer."""
        return self.status in (400, 403, 413, 422)


@dataclass(frozen=True, slots=True)
class Annotate:
    """One patch of a pod. None removes an annotation; an empty `nominate` clears a nomination."""

    pod: Ref
    annotations: dict[str, str | None]
    nominate: str | None = None


@dataclass(frozen=True, slots=True)
class Mark:
    """Set a pod's `DisruptionTarget` condition, or with None withdraw it.

    With `rehearse`, first ask the server whether it would allow the deletion.
    """

    pod: Ref
    message: str | None
    rehearse: bool = False


@dataclass(frozen=True, slots=True)
class Lend:
    """Set the condition that says whose reserved room a pod is about to take."""

    pod: Ref
    loan: Loan


@dataclass(frozen=True, slots=True)
class Delete:
    """With `untrack`, the Job's finalizer comes off first, so that the Job counts no failure.

    That cannot be taken back, so it is not done with the mark, which can. A pod that has ended by
    itself is left to its Job, and counts as gone. With `force`, no kubelet is waited for.
    """

    pod: Ref
    untrack: bool = False
    force: bool = False
    within_budget: bool = False  # through the Eviction API, which answers 429 while none is left


@dataclass(frozen=True, slots=True)
class Bind:
    pod: Ref
    node: str
    record: str = ""  # for the annotation `gangsat.io/plan`, which the server copies to the pod
    keep_node: tuple[str, ...] = ()  # likewise, these keys of `KEEP_NODE`


@dataclass(frozen=True, slots=True)
class Event:
    about: Ref
    reason: str
    message: str
    warning: bool = False
    history: bool = False  # `explain` shows it
    once: bool = False  # for this object and reason, whoever leads


@dataclass(frozen=True, slots=True)
class SetCondition:
    group: Ref
    condition: Condition


@dataclass(frozen=True, slots=True)
class SetTeamStatus:
    team: Ref
    status: TeamStatus


@dataclass(frozen=True, slots=True)
class Enqueue:
    """Set the phase of a Volcano PodGroup to `Inqueue`."""

    group: Ref


@dataclass(frozen=True, slots=True)
class Resume:
    """Resize and resume a Job in one update, unless it has changed since `sizing` was read."""

    job: Ref
    sizing: Sizing
    size: Size
    parallelism: int
    note: str  # for the annotation `gangsat.io/fitted`


@dataclass(frozen=True, slots=True)
class Suspend:
    """Suspend a job with the label that says who did, or undo both, unless it has changed."""

    job: Ref
    version: str
    suspend: bool
    requeues: int
    yielded_at: str = ""  # for the annotation of that name
    for_good: bool = False  # without the label, so that only its owner resumes it


@dataclass(frozen=True, slots=True)
class Unlabel:
    """Take the label `gangsat.io/suspended` off a job, unless the job has changed."""

    job: Ref
    version: str


@dataclass(frozen=True, slots=True)
class Apply:
    """Create one of gangsat's own objects, or replace what gangsat has written to it."""

    kind: Kind
    manifest: Json


@dataclass(frozen=True, slots=True)
class Fetch:
    """List the objects of a kind that is not watched, by a label selector."""

    kind: Kind
    selector: str


@dataclass(frozen=True, slots=True)
class Purge:
    """Delete those objects."""

    kind: Kind
    selector: str
    namespace: str = ""


@dataclass(frozen=True, slots=True)
class Cordon:
    """Cordon a node that is still marked for maintenance. With `over`, take its marks off."""

    node: str
    over: bool = False


class Wanted(NamedTuple):
    """So many pods that are like this one, but for their requests and further node labels."""

    like: Ref
    pods: int
    requests: Amounts
    labels: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Provision:
    """Create a ProvisioningRequest and its PodTemplates, unless they exist."""

    name: str
    owner: Ref
    of_class: str
    wanted: tuple[Wanted, ...]


Write: TypeAlias = (
    Annotate
    | Mark
    | Lend
    | Delete
    | Bind
    | Event
    | SetCondition
    | SetTeamStatus
    | Enqueue
    | Resume
    | Suspend
    | Unlabel
    | Apply
    | Fetch
    | Purge
    | Cordon
    | Provision
)


class Outgoing(NamedTuple):
    """A write for the edge. Without `done` nobody waits for it, and the edge retries it itself."""

    write: Write
    done: Callable[[Result], None] | None


class Outbox:
    def __init__(self, *, discard: bool) -> None:
        self.writes: list[Outgoing] = []
        self._discard = discard
        self._counter = itertools.count(1)
        self._run = secrets.token_hex(4)

    def unique(self) -> str:
        """A text that no other call, in this process or another, returns."""
        return f"{self._run}-{next(self._counter)}"

    def send(self, write: Write, done: Callable[[Result], None] | None = None) -> None:
        if not self._discard:
            self.writes.append(Outgoing(write, done))

    def wake(self, pod: Ref) -> None:
        """Any change of a pod makes kube-scheduler try it again."""
        self.send(Annotate(pod, {WAKE_ANNOTATION: self.unique()}))
