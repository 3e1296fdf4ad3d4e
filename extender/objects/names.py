"""The labels, annotations and API groups that users' objects carry."""

OWN_API = "scheduling.gangsat.io"
NATIVE_API = "scheduling.k8s.io"
FIELD_MANAGER = "gangsat"
NODE_TYPE_LABEL = "nvidia.com/gpu.product"

# The reference's tables are made from the comments that begin with `#:` and `##`.

## On a job, or on another project's group
#: `"true"` makes a Job, JobSet or LeaderWorkerSet a gang.
GANG_ANNOTATION = "gangsat.io/gang"
#: The fewest pods with which a Job may run.
MIN_COUNT_ANNOTATION = "gangsat.io/min-count"
#: A node label of which all its pods share one value.
TOPOLOGY_ANNOTATION = "gangsat.io/topology"
#: `all` has it evicted whole, and `single` pod by pod.
DISRUPTION_ANNOTATION = "gangsat.io/disruption-mode"

## On a job or any group
#: Node labels, tightest first, of which it should span few values.
PREFERRED_TOPOLOGY = "gangsat.io/preferred-topology"
#: `requeue` or `delete`, in place of `--on-disruption`.
ON_DISRUPTION_ANNOTATION = "gangsat.io/on-disruption"

## On a job, a group or a pod
#: The longest that it runs, such as `1h30m`.
MAX_RUNTIME_ANNOTATION = "gangsat.io/max-runtime"
#: How often it saves its work.
CHECKPOINT_INTERVAL = "gangsat.io/checkpoint-interval"
#: When it last saved its work.
CHECKPOINTED_AT = "gangsat.io/checkpointed-at"
#: The user whose turn it counts against.
USER_ANNOTATION = "gangsat.io/user"
#: `"true"` keeps it from starting.
HOLD_ANNOTATION = "gangsat.io/hold"
#: `"false"` means that it is never evicted, and never borrows.
EVICTABLE_ANNOTATION = "gangsat.io/evictable"
#: `"true"` lets gangsat restart it on other nodes.
MOVABLE_ANNOTATION = "gangsat.io/movable"
#: `"true"` lets a gang span node types.
MIX_TYPES_ANNOTATION = "gangsat.io/mix-node-types"

## On a suspended Job that fits itself
#: The sizes that its pods may have.
SIZES_ANNOTATION = "gangsat.io/sizes"
#: How many pods it may have.
PARALLELISM_ANNOTATION = "gangsat.io/parallelism"
#: The container that is sized.
CONTAINER_ANNOTATION = "gangsat.io/sized-container"
#: `"true"` lets it evict other pods.
PREEMPT_ANNOTATION = "gangsat.io/preempt"

## On pods, nodes and namespaces
#: A pod's label that names its PodGroup.
GROUP_LABEL = "gangsat.io/pod-group"
#: Whether a pod is to `require`, `prefer` or `avoid` swap.
SWAP_ANNOTATION = "gangsat.io/swap"
#: A node's label that gives its kubelet's `swapBehavior`.
SWAP_BEHAVIOR_LABEL = "gangsat.io/swap-behavior"
#: A namespace's label that names the scheduler for its pods.
SCHEDULER_LABEL = "gangsat.io/scheduler"
#: How long a pod runs in the sandbox.
SANDBOX_RUNTIME_ANNOTATION = "gangsat.io/sandbox-runtime"

## Written by gangsat
#: Why a pod waits.
WAITING_ANNOTATION = "gangsat.io/waiting"
#: The same as JSON: `status`, `message`, `causes`, `remedies`, `neverFits`, `startsAt` and `place`.
REPORT_ANNOTATION = "gangsat.io/report"
#: The record of a pod's plan.
PLAN_ANNOTATION = "gangsat.io/plan"
#: A job's timers, kept on one of its pods for the next leader.
TIMERS_ANNOTATION = "gangsat.io/timers"
#: When a pod was moved.
MOVED_ANNOTATION = "gangsat.io/moved-at"
#: When a pod on borrowed room will be evicted.
EVICT_AT_ANNOTATION = "gangsat.io/evict-at"
#: A change of it makes kube-scheduler try a pod again.
WAKE_ANNOTATION = "gangsat.io/wake"
#: A pod's condition that says whose reserved room it borrows.
LOAN_CONDITION = "gangsat.io/LentRoom"
#: The size at which a Job was resumed.
FITTED_ANNOTATION = "gangsat.io/fitted"
#: A job's label while gangsat has it suspended.
SUSPENDED_LABEL = "gangsat.io/suspended"
#: How often a job has been requeued.
REQUEUES_ANNOTATION = "gangsat.io/requeues"
#: When a job gave way after its time limit.
YIELDED_ANNOTATION = "gangsat.io/yielded-at"
#: The label of the events that `explain` shows.
HISTORY_LABEL = "gangsat.io/history"
#: When a node's maintenance begins.
MAINTENANCE_ANNOTATION = "gangsat.io/maintenance"
#: That gangsat was the one to cordon a node.
CORDONED_ANNOTATION = "gangsat.io/cordoned"
#: The label of a ProvisioningRequest and its PodTemplates.
PROVISIONED_LABEL = "gangsat.io/provisioned-for"
#: The jobs that were bumped. It is on a Team, so that only who may edit that can bump.
BUMPED_ANNOTATION = "gangsat.io/bumped"
#: A UsageRecord's month.
USAGE_MONTH_LABEL = "gangsat.io/month"
#: The label of the UsageRecord that is still being written.
USAGE_OPEN_LABEL = "gangsat.io/open"
#: That a sandbox's node has been killed.
SANDBOX_DEAD_ANNOTATION = "gangsat.io/sandbox-dead"

# Other projects' API groups, and the marks by which their pods name a group or a job.
JOB_API = "batch"
JOB_KINDS = ("Job", "JobSet")  # that are a gang themselves, and can be requeued
JOB_FINALIZER = "batch.kubernetes.io/job-tracking"  # a pod counts for its Job only with this
JOB_UID_LABEL = "batch.kubernetes.io/controller-uid"
JOB_LABELS = ("job-name", "batch.kubernetes.io/job-name")
COSCHEDULING_API = "scheduling.x-k8s.io"
COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"
VOLCANO_API = "scheduling.volcano.sh"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"
VOLCANO_TASK = "volcano.sh/task-spec"
VOLCANO_PARTITION = "volcano.sh/partition-id"
VOLCANO_PREEMPTABLE = "volcano.sh/preemptable"
JOBSET_API = "jobset.x-k8s.io"
JOBSET_NAME = "jobset.sigs.k8s.io/jobset-name"
JOBSET_ROLE = "jobset.sigs.k8s.io/replicatedjob-name"
JOBSET_INDEX = "jobset.sigs.k8s.io/job-index"
JOBSET_PRIORITY = "jobset.sigs.k8s.io/priority"
TRAINER_API = "trainer.kubeflow.org"
LWS_API = "leaderworkerset.x-k8s.io"
LWS_NAME = "leaderworkerset.sigs.k8s.io/name"
LWS_REPLICA = "leaderworkerset.sigs.k8s.io/group-index"
LWS_WORKER = "leaderworkerset.sigs.k8s.io/worker-index"
LWS_SIZE = "leaderworkerset.sigs.k8s.io/size"
KAI_API = "scheduling.run.ai"
KAI_GROUP = "pod-group-name"
KAI_SUBGROUP = "kai.scheduler/subgroup-name"
KUEUE_API = "kueue.x-k8s.io"  # its groups of plain pods have no object of their own
SPARK_APP = "sparkoperator.k8s.io/app-name"

# By these, autoscalers leave a pod's node alone.
KEEP_NODE = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
# Cluster Autoscaler buys no node for a pod that is younger than this, or that names a request.
SCALE_UP_DELAY = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
NO_SCALE_UP = "876000h"
AUTOSCALING_API = "autoscaling.x-k8s.io"
CONSUMES_REQUEST = "autoscaling.x-k8s.io/consume-provisioning-request"
REQUEST_CLASS = "autoscaling.x-k8s.io/provisioning-class-name"
