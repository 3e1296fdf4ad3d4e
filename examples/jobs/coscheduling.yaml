# A coscheduling PodGroup, as Kubeflow Trainer or KubeRay writes one.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: allreduce
spec:
  minMember: 2
---
apiVersion: v1
kind: Pod
metadata:
  name: allreduce-0
  labels: {scheduling.x-k8s.io/pod-group: allreduce}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        limits: {nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Pod
metadata:
  name: allreduce-1
  labels: {scheduling.x-k8s.io/pod-group: allreduce}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        limits: {nvidia.com/gpu: "8"}
