# Three pods of 8 GPUs that start together, which is more than team speech is guaranteed.
apiVersion: batch/v1
kind: Job
metadata:
  name: asr
  namespace: speech
  annotations: {gangsat.io/gang: "true"}
spec:
  parallelism: 3
  completions: 3
  backoffLimit: 0
  template:
    spec:
      schedulerName: gangsat
      priorityClassName: high
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            limits: {nvidia.com/gpu: 8}
