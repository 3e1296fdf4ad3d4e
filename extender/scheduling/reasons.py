"""Why a tree waits, a call is rejected or a plan is given up.

Decisions look at the code and the facts. The text is for people, and nothing reads it back.
"""

from enum import StrEnum, unique
from typing import NamedTuple

from extender.objects.kind import Json
from extender.planning.causes.why import Why
from extender.planning.decision import Decision
from solver.causes import Cause, Wording, sentences


@unique
class Code(Wording):
    QUOTED = "{text}"  # the words of the solver, its checker or the API
    ALL = "{causes:sentences}"
    OF_TREE = "{root}: {reason}"

    # Why a tree waits.
    COUNTING = "its pods are being counted"
    PLANNING = "still planning {pods:pod}"
    BEHIND_SIBLINGS = "it waits for its pods that have a plan to be bound"
    BEHIND_PREEMPTOR = "it waits for {root}, which evicted it, to start and place its other pods"
    PLANNING_AGAIN = "planning again: {cause}"
    BACKING_OFF = "plan {failures} failed, backing off for {delay:g} s: {cause}"
    AFTER_FAILURE = "Its last plan failed: {cause}."
    RESERVED = "Room is kept for it as running pods end."
    STARTS_BY = "By their run times, it starts by {time}."
    EVICTING = "{plan}; waiting for victims to exit"
    PLANNING_FAILED = "planning failed: {error!r}"
    PLANNED = "room is held for {pods:pod}"
    SOME_EXPECTED = "{reason}, {pods} of them not created yet"
    AFTER_EVICTIONS = "{reason}, after {evictions:eviction}"
    TO_BE_FITTED = "it is suspended until one of its sizes fits"
    GATED = "scheduling gates hold {pods:pod}"
    ON_LOST_NODE = "it has {pods:pod} on {nodes:lost node}: {node} {what}"
    NONE_PENDING = "none of its pods is pending"
    UNREPORTED = "gangsat has not reported on it; its schedulerName is {scheduler}"

    # Why `filter` or `bind` rejects a pod.
    NOT_QUEUED = "still planning"
    NOT_SERVED = "its schedulerName, {scheduler}, is not in --scheduler-name"
    VICTIMS_EXITING = "{plan}; waiting for {victims:victim} to exit"
    PODS_EXITING = "{plan}; waiting for pods to exit"
    OTHER_NODE = "its planned node is another"
    WRONG_NODE = "{pod} is planned for {planned}, not {node}"
    ROOM_HELD = "room is held for {pods:pod} of {root}"
    DEVICES_HELD = "devices are held for {root}"
    NODE_CLOSING = "the pod might still run when the node's maintenance begins"
    MOVING_ELSEWHERE = "room is held for it on another node"
    OTHER_TYPE = "its team has a guarantee on another node type"
    OTHERS_TURN = "it is the turn of {pod}"
    NODE_BROKEN = "the node is not Ready, or is about to be shut down"
    NO_SWAP = "{problem}"
    MEANT_AS_GANG = "it would start without its gang: {mistake}"
    UNKNOWN_POD = "there is no pod {pod} with UID {uid}"
    POD_ENDING = "{pod} is being deleted or has finished"
    OWNER_GONE = "it is being deleted, or an owner of it is"
    BOUND_ELSEWHERE = "{pod} is already bound to {node}"
    NOT_ALLOCATED = (
        "its claim {claim} is not allocated, so it would start without its devices; "
        "kube-scheduler may lack the feature gate DynamicResourceAllocation"
    )
    BIND_FAILED = "binding {pod} failed: {answer}"
    BARRIER_TIMEOUT = "the rest of its plan did not arrive in time"
    CANCELLED = "its plan was cancelled: {cause}"
    DRY_RUN = "this is a dry run, which binds nothing"
    HANDING_OVER = "handing over to another replica"
    LEADERSHIP_ENDED = "leadership ended while the pod was being bound"

    # Why a plan is given up, or a member taken out of it.
    NO_MEMBER_LEFT = "no pod is left to place"
    NOT_PENDING = "{pod} is no longer pending"
    BEING_BOUND = "it is being bound"
    SUSPENDED = "the job is suspended, and waits until its spec.suspend is set to false"
    DEADLINE_RENEWED = "the job gets new pods, so that its wait does not count against its deadline"
    JOB_CHANGED = "the Job has changed"
    PRIORITY_CHANGED = "its priority has changed"
    BUDGET_CHANGED = "a PodDisruptionBudget allows fewer disruptions than it did"
    TOO_EARLY = "it may not preempt yet"
    LEFT_UNRECORDED = "a pod left while the plan was being recorded"
    RECORD_TIMEOUT = "the plan could not be recorded"
    RECORD_REFUSED = "the plan could not be recorded on {pod}: {answer}"
    RECORD_REJECTED = "its plan did not hold when a new leader took over: {cause}"
    RECORD_INCOMPLETE = "its record was incomplete"
    RATE_LIMITED = "it has waited for the rate limit"
    DESTINATION_TAKEN = "the room on {node} that a pod was to move to is no longer free"
    BUDGET_STALLED = "a PodDisruptionBudget has allowed no further move for {limit:g} s"
    NOTICE_OVER = "the notice of its victims is over"
    OTHER_ROOM = "other room has come free"
    UNIT_GREW = "more pods would now have to go with {pod}"
    EVICTION_REFUSED = "the eviction of {pod} was refused: {answer}"
    NOT_EVICTED = "kube-scheduler did not evict the victims"
    VICTIMS_STUCK = "{pods:pod} did not exit in time, such as {pod}"
    ROOM_NOT_FREED = "its room did not come free"
    NOT_GATHERED = "{absent} of {members} pods were not passed by kube-scheduler in time"
    NODES_REFUSED = "kube-scheduler refused {members:pod}, such as {pod} on {node}"
    BIND_REFUSED = "binding {pod} to {node} was refused: {answer}"
    EXPECTED_ARRIVED = "the expected pods have been created"
    EXPECTED_LATE = "{members:expected pod} did not arrive; their room is free"
    RELEASED = (
        "{root} could not be completed within {limit:g} s: releasing {pods:pod}, leaving {left}"
    )
    INTERNAL_ERROR = "internal error: {error!r}"

    # What has become of a job that had started.
    DEGRADED = "only {pods:pod} running, below its minimum"
    DEGRADED_GANG = "only {pods} of its {minimum} pods are running"
    NOT_RECOVERED = "requeued, as it has been below its minimum for {limit:g} s"
    FITS_ELSEWHERE = "requeued, as it cannot be made whole where it is, but fits on other nodes"
    REQUEUED_FROM = "requeued, as {cause}"
    NODE_DRAINED = "node {node} is drained for maintenance"
    NODES_NOT_PROVIDED = "The autoscaler provides no nodes for it: {answer}"
    NODE_SILENT = "node {node} is not Ready"
    NODE_DOOMED = "node {node} has the taint {taint}"
    YIELDED = "it is suspended until all the pods of {root} exist. {quota}"
    SUSPENDED_BY_US = "it is suspended until its pods have gone, and then starts again"
    STARTING_AGAIN = "It was stopped, and waits to start again."
    SUSPENSION_REFUSED = "its pods are deleted instead, as suspending it was refused: {answer}"
    SUSPENSION_IGNORED = "its pods are deleted instead, as suspending it did nothing in {limit:g} s"
    NEAR_TIME_LIMIT = "At {time} it will have run for its team's maxRuntime. It will then {fate}."
    PAST_TIME_LIMIT = (
        "It is suspended, because it has run for its team's maxRuntime. Set its spec.suspend to "
        "false to run it for that long again."
    )
    ON_NOTICE = "It runs on borrowed room, and will be evicted for {root} at {time}."
    NOTICE_WITHDRAWN = "Its room is no longer needed, so it will not be evicted."
    JOB_ENDED = "the {kind} has {ended}: {why}"
    ALL_EVICTED = "all of its pods were evicted, and none has come back"
    ALL_ENDED = "it has run, and none of its pods is running any more"


def of_tree(root: object, cause: Cause) -> Cause:
    return Code.OF_TREE(root=root, reason=cause)


def signed(cause: Cause) -> str:
    """For a place where others write too."""
    return f"gangsat: {cause}"


class Status(StrEnum):
    """A tree in one word: its condition's reason, and the state that `gangsat status` shows."""

    PLACED = "Placed"
    PREEMPTING = "Preempting"
    WAITING = "Waiting"
    UNSCHEDULABLE = "Unschedulable"
    TIMED_OUT = "TimedOut"
    INVALID = "Invalid"
    SCHEDULER_ERROR = "SchedulerError"
    SCHEDULED = "Scheduled"
    UNREPORTED = "Unreported"
    DEGRADED = "Degraded"
    REQUEUED = "Requeued"
    EVICTED = "Evicted"
    FINISHED = "Finished"
    FAILED = "Failed"
    SUSPENDED = "Suspended"
    NODE_LOST = "NodeLost"
    HELD = "Held"


class Report(NamedTuple):
    status: Status
    causes: tuple[Cause, ...]
    remedies: tuple[Cause, ...] = ()

    @staticmethod
    def of(decision: Decision) -> "Report":
        status = Status.HELD if decision.has(Why.HELD) else Status(decision.outcome)
        return Report(status, decision.causes, decision.remedies)

    @staticmethod
    def plain(status: Status, cause: Cause) -> "Report":
        return Report(status, (cause,))

    @property
    def message(self) -> str:
        return sentences(self.causes)

    @property
    def codes(self) -> list[Wording]:
        return [cause.code for cause in self.causes]

    def documents(self) -> list[Json]:
        """Its causes for programs, as they were stored if it was read back."""
        stored = self.causes[0].facts.get("causes") if self.codes == [Code.QUOTED] else None
        return stored or [cause.document() for cause in self.causes]

    @property
    def never_fits(self) -> bool:
        return Why.NEVER_FITS in self.codes or bool(self.causes[0].facts.get("never_fits"))

    def __str__(self) -> str:
        remedies = f"To start it, {', or '.join(map(str, self.remedies))}." if self.remedies else ""
        return sentences([*self.causes, remedies])
