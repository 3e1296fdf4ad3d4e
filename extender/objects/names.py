"""The labels, annotations and API groups that users' objects carry."""

OWN_API = "scheduling.gangsat.io"
NATIVE_API = "scheduling.k8s.io"

GROUP_LABEL = "gangsat.io/pod-group"
PREFERRED_TOPOLOGY = "gangsat.io/preferred-topology"
CHECKPOINT_INTERVAL = "gangsat.io/checkpoint-interval"
CHECKPOINTED_AT = "gangsat.io/checkpointed-at"
SWAP_ANNOTATION = "gangsat.io/swap"
SCHEDULER_LABEL = "gangsat.io/scheduler"  # on a namespace, for the chart's policies
SWAP_BEHAVIOR_LABEL = "gangsat.io/swap-behavior"
SANDBOX_RUNTIME_ANNOTATION = "gangsat.io/sandbox-runtime"
SANDBOX_DEAD_ANNOTATION = "gangsat.io/sandbox-dead"

# On jobs and on other projects' groups, which have no fields for these.
GANG_ANNOTATION = "gangsat.io/gang"
MIN_COUNT_ANNOTATION = "gangsat.io/min-count"
TOPOLOGY_ANNOTATION = "gangsat.io/topology"
DISRUPTION_ANNOTATION = "gangsat.io/disruption-mode"

# On a job or a group.
ON_DISRUPTION_ANNOTATION = "gangsat.io/on-disruption"

# On a job, a group or a pod.
MAX_RUNTIME_ANNOTATION = "gangsat.io/max-runtime"
USER_ANNOTATION = "gangsat.io/user"
HOLD_ANNOTATION = "gangsat.io/hold"
EVICTABLE_ANNOTATION = "gangsat.io/evictable"
MOVABLE_ANNOTATION = "gangsat.io/movable"
MIX_TYPES_ANNOTATION = "gangsat.io/mix-node-types"

# On a node that is to be drained. gangsat writes the second when it cordons the node.
MAINTENANCE_ANNOTATION = "gangsat.io/maintenance"
CORDONED_ANNOTATION = "gangsat.io/cordoned"
PROVISIONED_LABEL = "gangsat.io/provisioned-for"
NODE_TYPE_LABEL = "nvidia.com/gpu.product"
BUMPED_ANNOTATION = "gangsat.io/bumped"  # on a Team, so that only who may edit that can bump
USAGE_MONTH_LABEL = "gangsat.io/month"
USAGE_OPEN_LABEL = "gangsat.io/open"

# Written by gangsat on a job that it requeues, and on its events about victims' jobs.
SUSPENDED_LABEL = "gangsat.io/suspended"
REQUEUES_ANNOTATION = "gangsat.io/requeues"
YIELDED_ANNOTATION = "gangsat.io/yielded-at"
HISTORY_LABEL = "gangsat.io/history"
FIELD_MANAGER = "gangsat"

# On a suspended Job that asks to be fitted. gangsat writes the last when it resumes the Job.
SIZES_ANNOTATION = "gangsat.io/sizes"
PARALLELISM_ANNOTATION = "gangsat.io/parallelism"
CONTAINER_ANNOTATION = "gangsat.io/sized-container"
PREEMPT_ANNOTATION = "gangsat.io/preempt"
FITTED_ANNOTATION = "gangsat.io/fitted"

# Written by gangsat on pods.
PLAN_ANNOTATION = "gangsat.io/plan"
WAITING_ANNOTATION = "gangsat.io/waiting"
REPORT_ANNOTATION = "gangsat.io/report"
TIMERS_ANNOTATION = "gangsat.io/timers"
MOVED_ANNOTATION = "gangsat.io/moved-at"
EVICT_AT_ANNOTATION = "gangsat.io/evict-at"
WAKE_ANNOTATION = "gangsat.io/wake"
LOAN_CONDITION = "gangsat.io/LentRoom"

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
