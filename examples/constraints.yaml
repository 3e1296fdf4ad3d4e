# A leader and three workers. The workers need the leader's rack, and their host port allows one
# to a node. On cluster.yaml all four would fit b1 by size, but only rack-a has three nodes with
# room. The leader binds first, while the workers' room is held.
apiVersion: scheduling.gangsat.io/v1alpha1
kind: PodGroup
metadata:
  name: cluster-job
spec:
  schedulingPolicy:
    gang: {minCount: 4}
---
apiVersion: v1
kind: Pod
metadata:
  name: leader
  labels: {gangsat.io/pod-group: cluster-job, role: leader}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "2"}
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-0
  labels: {gangsat.io/pod-group: cluster-job, role: worker}
spec:
  schedulerName: gangsat
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector: {matchLabels: {role: leader}}
          topologyKey: example.com/rack
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      ports: [{containerPort: 29500, hostPort: 29500}]
      resources:
        limits: {nvidia.com/gpu: "2"}
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-1
  labels: {gangsat.io/pod-group: cluster-job, role: worker}
spec:
  schedulerName: gangsat
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector: {matchLabels: {role: leader}}
          topologyKey: example.com/rack
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      ports: [{containerPort: 29500, hostPort: 29500}]
      resources:
        limits: {nvidia.com/gpu: "2"}
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-2
  labels: {gangsat.io/pod-group: cluster-job, role: worker}
spec:
  schedulerName: gangsat
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector: {matchLabels: {role: leader}}
          topologyKey: example.com/rack
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      ports: [{containerPort: 29500, hostPort: 29500}]
      resources:
        limits: {nvidia.com/gpu: "2"}
