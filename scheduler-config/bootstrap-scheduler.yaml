# A stock kube-scheduler with no extender. It places gangsat's own pods when the cluster's scheduler
# depends on gangsat. It has to be a process of its own, since extenders apply to every profile.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceName: gangsat-bootstrap
  resourceNamespace: kube-system
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
profiles:
  - schedulerName: gangsat-bootstrap
