# Rendered from deploy/chart by `make manifests`. Change the chart, not this file.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target:
    kind: ConfigMap
    name: gangsat-scheduler
  patch: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: gangsat-scheduler
    data:
      config.yaml: |
        apiVersion: kubescheduler.config.k8s.io/v1
        clientConnection:
          burst: 400
          qps: 200
        extenders:
        - filterVerb: filter
          httpTimeout: 10s
          nodeCacheCapable: true
          preemptVerb: preempt
          prioritizeVerb: prioritize
          urlPrefix: http://127.0.0.1:8888
          weight: 10
        - bindVerb: bind
          httpTimeout: 5m
          nodeCacheCapable: true
          urlPrefix: http://127.0.0.1:8888
        kind: KubeSchedulerConfiguration
        leaderElection:
          leaderElect: true
          resourceName: gangsat-scheduler
          resourceNamespace: gangsat-system
        podInitialBackoffSeconds: 1
        podMaxBackoffSeconds: 2
        profiles:
        - schedulerName: gangsat
- target:
    kind: Deployment
    annotationSelector: app.kubernetes.io/component=scheduler
  patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: gangsat
    spec:
      template:
        metadata:
          labels:
            app.kubernetes.io/name: gangsat
          annotations:
            checksum/config: 710e806a9658af83e2d5b4e1708b6222bf66e71cc11b53990c20d5ee0926f3d2
        spec:
          containers:
          - name: gangsat
          - name: kube-scheduler
            image: registry.k8s.io/kube-scheduler:v1.29.15
            command:
            - kube-scheduler
            - --config=/etc/gangsat/scheduler/config.yaml
            - --authentication-skip-lookup=true
            - --pod-max-in-unschedulable-pods-duration=30s
- target:
    kind: ValidatingAdmissionPolicy
    name: gangsat-pods
  patch: |
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: gangsat-pods
    $patch: delete
- target:
    kind: ValidatingAdmissionPolicy
    name: gangsat-jobs
  patch: |
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: gangsat-jobs
    $patch: delete
- target:
    kind: ValidatingAdmissionPolicy
    name: gangsat-users
  patch: |
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: gangsat-users
    $patch: delete
- target:
    kind: ValidatingAdmissionPolicyBinding
    name: gangsat-pods
  patch: |
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: gangsat-pods
    $patch: delete
- target:
    kind: ValidatingAdmissionPolicyBinding
    name: gangsat-jobs
  patch: |
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: gangsat-jobs
    $patch: delete
- target:
    kind: ValidatingAdmissionPolicyBinding
    name: gangsat-users
  patch: |
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: gangsat-users
    $patch: delete
