"""The labels, annotations and API groups that users' objects carry."""

OWN_API = "scheduling.gangsat.io"
NATIVE_API = "scheduling.k8s.io"

GROUP_LABEL = "gangsat.io/pod-group"
PREFERRED_TOPOLOGY = "gangsat.io/preferred-topology"

# Written by gangsat on pods.
PLAN_ANNOTATION = "gangsat.io/plan"
WAITING_ANNOTATION = "gangsat.io/waiting"
WAKE_ANNOTATION = "gangsat.io/wake"
