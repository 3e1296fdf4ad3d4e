# Apply it once nightly.yaml runs. It preempts that Job, and in the sandbox it finishes after 10 s.
apiVersion: batch/v1
kind: Job
metadata:
  name: urgent
  annotations: {gangsat.io/gang: "true"}
spec:
  parallelism: 4
  completions: 4
  template:
    metadata:
      annotations: {gangsat.io/sandbox-runtime: 10s}
    spec:
      schedulerName: gangsat
      priorityClassName: high
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            limits: {nvidia.com/gpu: "8"}
