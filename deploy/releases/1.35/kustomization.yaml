# Rendered from deploy/chart by `make manifests`. Change the chart, not this file.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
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
            checksum/config: 2014a893286518ff113bc122dfe07a4ac99106544a0432450eff1e8f3c372c57
        spec:
          containers:
          - name: gangsat
          - name: kube-scheduler
            image: registry.k8s.io/kube-scheduler:v1.35.0
            command:
            - kube-scheduler
            - --config=/etc/gangsat/scheduler/config.yaml
            - --authentication-skip-lookup=true
            - --pod-max-in-unschedulable-pods-duration=30s
