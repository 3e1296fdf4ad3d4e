# A gang Job that takes the four free nodes of cluster.yaml. One failed pod would end it.
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly
  annotations: {gangsat.io/gang: "true"}
spec:
  parallelism: 4
  completions: 4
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
            limits: {nvidia.com/gpu: "8"}
