# second-scheduler: each pod holds gangsat and a stock kube-scheduler of its own.
# default-scheduler: the cluster's own kube-scheduler calls gangsat, with mutual TLS.
mode: second-scheduler

# No image is published. Build deploy/Dockerfile, and push it to a registry of your own.
image: gangsat:0.2.0
imagePullSecrets: []
replicas: 2

# Further profiles to plan for, such as volcano and scheduler-plugins-scheduler.
extraSchedulerNames: []
# The nodes that gangsat plans onto, such as pool=gangsat. Empty means all.
pool: ""
# The cluster's levels as node labels, tightest first, such as [example.com/rack, example.com/block].
topology: []
# pods: evict the fewest pods. work: lose the fewest accelerator-hours since the last checkpoints.
victimCost: pods
# Further flags of `gangsat serve`, such as --max-victims=200.
extraArgs: []
# Several instances instead of one, on nodes that do not overlap. A name is also the schedulerName.
#   - {name: gangsat, nodes: {pool: a}}
#   - {name: gangsat-b, nodes: {pool: b}, replicas: 1, extraArgs: [], extraSchedulerNames: []}
pools: []

# There is no CPU limit: a throttled solve ends with a worse plan.
resources:
  requests: {cpu: "1", memory: 1Gi}
  limits: {memory: 4Gi}

# For gangsat's own pods, such as prometheus.io/scrape: "true".
podAnnotations: {}
# Where gangsat's own pods run.
nodeSelector: {}
tolerations: []

# For second-scheduler.
scheduler:
  repository: registry.k8s.io/kube-scheduler
  tag: ""  # default: the cluster's release
  # Further flags of kube-scheduler, such as --feature-gates=DRAPartitionableDevices=true.
  extraArgs: []
  # Fields of each KubeSchedulerProfile: plugins, pluginConfig, percentageOfNodesToScore.
  profile: {}
  # Of gangsat's scores against the profile's. Below 7, the default spreading can outvote packing.
  packingWeight: 10
  resources:
    requests: {cpu: 200m, memory: 256Mi}

# For default-scheduler.
tlsSecret: gangsat-tls  # with tls.crt, tls.key and ca.crt
clusterIP: ""  # fix it, since a scheduler on the host network dials the Service by address

networkPolicy:
  enabled: true
  apiServerPorts: [443, 6443, 8443]
  # NetworkPolicy peers. Empty means anywhere.
  metricsFrom: []
  schedulerFrom: []  # for default-scheduler: ipBlocks of the control plane

# For the Prometheus Operator. `labels` are those by which your Prometheus selects such objects.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}

# Keeps tenants from gangsat-bootstrap, and from the marks that gangsat trusts. See docs/admission.md.
admissionPolicy:
  basic: true  # the rules that cannot refuse an honest workload, from Kubernetes 1.30
  enabled: false  # all rules
  actions: [Deny]  # or [Warn, Audit]
  exemptNamespaces: [kube-system]
  trustedUsers: ["system:serviceaccount:kueue-system:kueue-controller-manager"]
  # Operators that copy marks from their jobs' templates, beside Kubernetes' own controllers.
  controllers: ["system:serviceaccount:jobset-system:jobset-controller-manager"]

# Sends the pods of namespaces labelled gangsat.io/scheduler=gangsat to gangsat. See docs/admission.md.
routing:
  enabled: false
