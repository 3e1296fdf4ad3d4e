# A second, stock kube-scheduler for pods with `schedulerName: gangsat`, with gangsat beside it.
# Outside a cluster, set clientConnection.kubeconfig: with --config, --kubeconfig is ignored.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceName: gangsat-scheduler  # not the lease of the cluster's own scheduler
  resourceNamespace: kube-system
clientConnection:
  qps: 200  # the scheduler writes the status of every member that it turns away
  burst: 400
podInitialBackoffSeconds: 1
# Set 2 before Kubernetes 1.34, where a gang waits for its slowest member's back-off. From 1.34
# an idle scheduler cuts that short, and a long back-off lets new pods pass the retries of old ones.
podMaxBackoffSeconds: 10
profiles:
  - schedulerName: gangsat
# Never set `ignorable`: an outage would then bind members one by one.
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    weight: 10  # outvotes the default spreading, for pods with accelerators
    nodeCacheCapable: true
    httpTimeout: 10s
  # A bind call waits for the rest of its gang, so it has its own, long timeout.
  # Keep it above `gangsat serve --bind-timeout`.
  - urlPrefix: http://127.0.0.1:8888
    bindVerb: bind
    nodeCacheCapable: true
    httpTimeout: 5m
