# The cluster's own kube-scheduler, calling gangsat through its Service with mutual TLS.
# Run `gangsat serve --scheduler-name default-scheduler`.
#
# While gangsat is down, this process binds no pod in any profile. gangsat's own pods must
# therefore be placed by another: see bootstrap-scheduler.yaml.
#
# A scheduler on the host network may not resolve Service names. Put the Service's cluster IP in
# both `urlPrefix` fields then; `serverName` keeps the certificate check as it is.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceName: kube-scheduler  # shared with replicas that still run the old configuration
  resourceNamespace: kube-system
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
  qps: 200  # the scheduler writes the status of every member that it turns away
  burst: 400
podInitialBackoffSeconds: 1
# Set 2 before Kubernetes 1.34, where a gang waits for its slowest member's back-off. From 1.34
# an idle scheduler cuts that short, and a long back-off lets new pods pass the retries of old ones.
podMaxBackoffSeconds: 10
profiles:
  - schedulerName: default-scheduler
# Never set `ignorable`: an outage would then bind members one by one.
extenders:
  - urlPrefix: https://gangsat.gangsat-system.svc:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    weight: 10  # outvotes the default spreading, for pods with accelerators
    nodeCacheCapable: true
    httpTimeout: 10s
    enableHTTPS: true
    tlsConfig:
      serverName: gangsat.gangsat-system.svc
      caFile: /etc/kubernetes/gangsat/ca.crt
      certFile: /etc/kubernetes/gangsat/tls.crt
      keyFile: /etc/kubernetes/gangsat/tls.key
  # A bind call waits for the rest of its gang, so it has its own, long timeout.
  # Keep it above `gangsat serve --bind-timeout`.
  - urlPrefix: https://gangsat.gangsat-system.svc:8888
    bindVerb: bind
    nodeCacheCapable: true
    httpTimeout: 5m
    enableHTTPS: true
    tlsConfig:
      serverName: gangsat.gangsat-system.svc
      caFile: /etc/kubernetes/gangsat/ca.crt
      certFile: /etc/kubernetes/gangsat/tls.crt
      keyFile: /etc/kubernetes/gangsat/tls.key
