"""What the solver cannot know of why a job waits, or of what its plan is worth."""

from enum import unique

from solver.causes import Wording


@unique
class Why(Wording):
    # It is not valid.
    BAD_FIELD = "{kind} {name}: {problem}"
    MISPLACED_KEY = "{problem}"
    CYCLE = "spec.parentCompositePodGroupName forms a cycle through {group}."
    TOO_LARGE = "The job has {size} {what}, and the limit is {limit}."
    SEVERAL_WORKLOADS = "spec.workloadRef names several Workloads: {workloads}."
    MIXED_SCHEDULERS = "Its pods differ in spec.schedulerName: {schedulers}."
    MIXED_PRIORITIES = "Its pods differ in spec.priority: {pod} has {low}, and {other} has {high}."
    OTHER_PRIORITY = "{field} of {group} gives priority {stated}, but its pods have {priority}."
    DEFAULT_SCHEDULER = "Its pods go to default-scheduler, which would start them one by one."
    OTHER_SCHEDULER = "Its pods name the scheduler {name}, and stay pending unless that exists."

    # It is not complete.
    GROUP_MISSING = "Needs the {kind} {name} of {api}, which does not exist."
    GROUP_UNREADABLE = "Needs the {kind} {name} of {api}, which gangsat cannot read."
    PODS_MISSING = "Needs {minimum:pod} in {group}, and {exist} {exist:exists/exist}."
    PODS_GATED = "Scheduling gates hold {pods:more pod}."
    GROUPS_MISSING = "Needs {minimum:complete group} in {group}, and has {complete}."
    OVER_QUOTA = "ResourceQuota {quota} has too little {key} left for the missing pods."
    IN_KUEUE = "It waits in Kueue's queue {queue}."
    SUSPENDED = "The job is suspended."
    HELD = "It is held by gangsat.io/hold, and waits until `gangsat release` is run for it."
    BEING_EVICTED = "Some of its pods are being evicted."
    BEING_REQUEUED = "The job is being requeued."
    NOTHING_TO_PLAN = "None of its pods can be planned now."

    # It does not fit.
    NEVER_FITS = "It would not fit even if the cluster were empty."
    OCCUPIED = "The {nodes:node/nodes} that {nodes:comes/come} closest {nodes:runs/run} {jobs}."
    HELD_FOR = "Room that it lacks is held for {jobs}."
    NODES_DOWN = "{nodes:Node/Nodes} {names} could take its pods, but {nodes:is/are} {state}."
    ENDLESS = "No room is kept for it, because pods that never end are in its way: {pods}."
    MAINTENANCE = (
        "It might still run at {time}, when maintenance begins on {nodes}. A shorter "
        "gangsat.io/max-runtime would let it start there."
    )
    NODES_ASKED = "The ProvisioningRequest {name} asks the autoscaler for its nodes."
    NODES_REFUSED = "kube-scheduler refused it {nodes:node}, such as {node}."
    ONE_TYPE = (
        "That is on nodes of type {node_type}, which comes closest. It stays on one node type, "
        "because it does not have gangsat.io/mix-node-types."
    )
    HAS_YIELDED = "It has used its team's time limit, so it evicts nobody before {until}."
    NEVER_PREEMPTS = "It evicts nobody, because its preemptionPolicy is Never."
    SIZED_TO_FIT = "It evicts nobody, because it does not have gangsat.io/preempt."
    PREEMPTS_LATER = "It may evict other pods once it has waited {seconds:g} s."
    PAUSED = "It may evict again after {seconds:g} s, because its last evictions were in vain."
    VICTIMS_TOO_YOUNG = "It would evict {pods:pod} that {setting} spares until {until}."
    KUEUE_SPARED = "It would fit without {pods:pod} that Kueue admitted."
    NO_SIZE_FITS = "None of its sizes fits. The smallest is {size}."
    SHORT_IN_TOTAL = (
        "Needs {needs} with the pods to come, and the whole cluster has room for {has}."
    )
    NO_ROOM_TO_HOLD = "No free room can be held for the pods to come."
    RULE = "Also, {text}."  # of affinity, spread, volumes, swap or devices

    # What its plan is.
    NOTICE = "The victims get {seconds:g} s of notice."
    AT_SIZE = "It runs with {pods:pod}{size:? of #}."
    FOR_MIN_RESOURCES = "These pods reach minResources."
    REST_HELD = "There is room for {pods:pod}, and for the rest of minResources."
    REST_NOT_HELD = "No room is held for the pods to come, because their needs are not known."
    TOTAL_LEAVES_OUT = "minResources leaves out {resources}, so none is held."
    NOT_MODELLED = "gangsat does not model {feature}."
    OFFERED_ONLY = "It evicts only on nodes that kube-scheduler has offered, {nodes} so far."
    STRICTER = "The plan is stricter than kube-scheduler: {rule}."
    AS_PROPOSED = "It fits after {evictions:eviction} that kube-scheduler proposed."
    AS_RECORDED = "{pods:pod} {pods:fits/fit} by the plan that was recorded earlier."
    ONE_BY_ONE = (
        "It is no gang, so its pods start one by one: {placed} of {pods} would start now"
        "{evictions:?, after evicting #}."
    )
    NOT_ALL_TRIED = "Only {pods} pods are tried here."
    FOR_THE_NEXT = "For the next one: {causes:sentences}"
