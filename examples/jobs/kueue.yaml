# Kueue resumes the Job when it has quota; gangsat then places its pods as a gang.
apiVersion: batch/v1
kind: Job
metadata:
  name: queued
  labels:
    kueue.x-k8s.io/queue-name: research
  annotations:
    gangsat.io/gang: "true"
spec:
  suspend: true
  parallelism: 4
  completions: 4
  template:
    spec:
      schedulerName: gangsat
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            limits: {nvidia.com/gpu: "8"}
