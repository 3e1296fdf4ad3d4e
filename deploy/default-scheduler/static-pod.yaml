# For /etc/kubernetes/manifests on each control-plane node. The kubelet starts a static pod without
# any scheduler, so this one can place gangsat's pods whatever else is down.
apiVersion: v1
kind: Pod
metadata:
  name: gangsat-bootstrap
  namespace: kube-system
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  securityContext:
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: kube-scheduler
      image: registry.k8s.io/kube-scheduler:v1.34.3  # your cluster's release
      command:
        - kube-scheduler
        - --config=/etc/kubernetes/gangsat/bootstrap-scheduler.yaml
        - --secure-port=0  # the usual port is the cluster's own scheduler's
      resources:
        requests: {cpu: 100m}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: kubeconfig, mountPath: /etc/kubernetes/scheduler.conf, readOnly: true}
        - {name: config, mountPath: /etc/kubernetes/gangsat, readOnly: true}
  volumes:
    - name: kubeconfig
      hostPath: {path: /etc/kubernetes/scheduler.conf, type: File}
    - name: config
      hostPath: {path: /etc/kubernetes/gangsat, type: Directory}
