# A driver and two Jobs of two workers start together. Each worker Job stays within one rack.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: pretrain
  annotations:
    gangsat.io/gang: "true"
spec:
  replicatedJobs:
    - name: driver
      template:
        spec:
          template:
            spec:
              schedulerName: gangsat
              containers:
                - name: main
                  image: registry.k8s.io/pause:3.10
                  resources:
                    requests: {cpu: "4"}
    - name: workers
      replicas: 2
      template:
        metadata:
          annotations:
            gangsat.io/topology: example.com/rack
        spec:
          parallelism: 2
          completions: 2
          template:
            spec:
              schedulerName: gangsat
              containers:
                - name: main
                  image: registry.k8s.io/pause:3.10
                  resources:
                    limits: {nvidia.com/gpu: "4"}
