"""The labels, annotations and API groups that users' objects carry."""

OWN_API = "scheduling.gangsat.io"
NATIVE_API = "scheduling.k8s.io"

GROUP_LABEL = "gangsat.io/pod-group"
PREFERRED_TOPOLOGY = "gangsat.io/preferred-topology"
SWAP_ANNOTATION = "gangsat.io/swap"
SWAP_BEHAVIOR_LABEL = "gangsat.io/swap-behavior"

# On jobs and on other projects' groups, which have no fields for these.
GANG_ANNOTATION = "gangsat.io/gang"
MIN_COUNT_ANNOTATION = "gangsat.io/min-count"
TOPOLOGY_ANNOTATION = "gangsat.io/topology"
DISRUPTION_ANNOTATION = "gangsat.io/disruption-mode"

# On a suspended Job that asks to be fitted. gangsat writes the last when it resumes the Job.
SIZES_ANNOTATION = "gangsat.io/sizes"
PARALLELISM_ANNOTATION = "gangsat.io/parallelism"
CONTAINER_ANNOTATION = "gangsat.io/sized-container"
PREEMPT_ANNOTATION = "gangsat.io/preempt"
FITTED_ANNOTATION = "gangsat.io/fitted"

# Written by gangsat on pods.
PLAN_ANNOTATION = "gangsat.io/plan"
WAITING_ANNOTATION = "gangsat.io/waiting"
WAKE_ANNOTATION = "gangsat.io/wake"
