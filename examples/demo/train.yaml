# The job of `gangsat demo`: a root that needs both its driver and all four workers.
apiVersion: scheduling.gangsat.io/v1alpha1
kind: CompositePodGroup
metadata:
  name: train
spec:
  schedulingPolicy:
    gang: {minGroupCount: 2}
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: PodGroup
metadata:
  name: train-driver
spec:
  parentCompositePodGroupName: train
  schedulingPolicy:
    gang: {minCount: 1}
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: PodGroup
metadata:
  name: train-workers
spec:
  parentCompositePodGroupName: train
  schedulingPolicy:
    gang: {minCount: 4}
---
apiVersion: v1
kind: Pod
metadata:
  name: driver
  labels: {gangsat.io/pod-group: train-driver}
  annotations: {gangsat.io/sandbox-runtime: 4s}
spec:
  schedulerName: gangsat
  priorityClassName: high
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "4", memory: 16Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-0
  labels: {gangsat.io/pod-group: train-workers}
  annotations: {gangsat.io/sandbox-runtime: 4s}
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
  name: worker-1
  labels: {gangsat.io/pod-group: train-workers}
  annotations: {gangsat.io/sandbox-runtime: 4s}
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
  name: worker-2
  labels: {gangsat.io/pod-group: train-workers}
  annotations: {gangsat.io/sandbox-runtime: 4s}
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
  name: worker-3
  labels: {gangsat.io/pod-group: train-workers}
  annotations: {gangsat.io/sandbox-runtime: 4s}
spec:
  schedulerName: gangsat
  priorityClassName: high
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "32", memory: 256Gi}
        limits: {nvidia.com/gpu: "8"}
