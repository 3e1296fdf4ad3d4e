# Two replicas of a leader and two workers. The workers are only created once their leader is
# ready, so gangsat holds their room when it binds the leader.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: inference
  annotations:
    gangsat.io/gang: "true"
    gangsat.io/topology: example.com/rack
spec:
  replicas: 2
  startupPolicy: LeaderReady
  leaderWorkerTemplate:
    size: 3
    leaderTemplate:
      spec:
        schedulerName: gangsat
        containers:
          - name: main
            image: registry.k8s.io/pause:3.10
            resources:
              requests: {cpu: "4"}
    workerTemplate:
      spec:
        schedulerName: gangsat
        containers:
          - name: main
            image: registry.k8s.io/pause:3.10
            resources:
              limits: {nvidia.com/gpu: "4"}
