# Two pods of 8 GPUs, which team vision is guaranteed.
apiVersion: batch/v1
kind: Job
metadata:
  name: detect
  namespace: vision
  annotations: {gangsat.io/gang: "true"}
spec:
  parallelism: 2
  completions: 2
  backoffLimit: 0
  template:
    spec:
      schedulerName: gangsat
      priorityClassName: low
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            limits: {nvidia.com/gpu: 8}
