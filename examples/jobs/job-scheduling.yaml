# Kubernetes 1.37 with the WorkloadWithJob gate: the Job's controller creates the PodGroup.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  parallelism: 3
  completions: 3
  completionMode: Indexed
  scheduling:
    schedulingPolicy: {gang: {}}
    schedulingConstraints:
      topology: [{key: example.com/rack}]
    disruptionMode: {all: {}}
  template:
    spec:
      schedulerName: gangsat
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            limits: {nvidia.com/gpu: "8"}
