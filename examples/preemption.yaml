# Four high-priority pods that need a whole rack.
# On cluster.yaml the two notebooks are evicted from rack-a; rack-b holds a pod of equal priority.
apiVersion: scheduling.gangsat.io/v1alpha1
kind: PodGroup
metadata:
  name: pretrain
spec:
  schedulingPolicy:
    gang: {minCount: 4}
  disruptionMode:
    all: {}
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: v1
kind: Pod
metadata:
  name: pretrain-0
  labels: {gangsat.io/pod-group: pretrain}
spec:
  schedulerName: gangsat
  priorityClassName: high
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
  name: pretrain-1
  labels: {gangsat.io/pod-group: pretrain}
spec:
  schedulerName: gangsat
  priorityClassName: high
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
  name: pretrain-2
  labels: {gangsat.io/pod-group: pretrain}
spec:
  schedulerName: gangsat
  priorityClassName: high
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
  name: pretrain-3
  labels: {gangsat.io/pod-group: pretrain}
spec:
  schedulerName: gangsat
  priorityClassName: high
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "32", memory: 256Gi}
        limits: {nvidia.com/gpu: "8"}
