# A plain Job as a gang: three pods of 8 GPUs, all in one rack, or none.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  annotations:
    gangsat.io/gang: "true"
    gangsat.io/topology: example.com/rack
spec:
  parallelism: 3
  completions: 3
  completionMode: Indexed
  template:
    spec:
      schedulerName: gangsat
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            limits: {nvidia.com/gpu: "8"}
