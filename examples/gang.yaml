# Three pods that bind together or not at all.
# On cluster.yaml they fit without evictions.
apiVersion: scheduling.gangsat.io/v1alpha1
kind: PodGroup
metadata:
  name: trio
spec:
  schedulingPolicy:
    gang: {minCount: 3}
---
apiVersion: v1
kind: Pod
metadata:
  name: trio-0
  labels: {gangsat.io/pod-group: trio}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "32", memory: 256Gi}
        limits: {nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Pod
metadata:
  name: trio-1
  labels: {gangsat.io/pod-group: trio}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "32", memory: 256Gi}
        limits: {nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Pod
metadata:
  name: trio-2
  labels: {gangsat.io/pod-group: trio}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "32", memory: 256Gi}
        limits: {nvidia.com/gpu: "8"}
