# Two pods that must share a rack.
# On cluster.yaml only rack-a has two free nodes.
apiVersion: scheduling.gangsat.io/v1alpha1
kind: PodGroup
metadata:
  name: pair
spec:
  schedulingPolicy:
    gang: {minCount: 2}
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: v1
kind: Pod
metadata:
  name: pair-0
  labels: {gangsat.io/pod-group: pair}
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
  name: pair-1
  labels: {gangsat.io/pod-group: pair}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "32", memory: 256Gi}
        limits: {nvidia.com/gpu: "8"}
