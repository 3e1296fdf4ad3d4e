# A root that needs both of its children: one driver, and at least two of three workers.
# On cluster.yaml all four pods fit.
apiVersion: scheduling.gangsat.io/v1alpha1
kind: CompositePodGroup
metadata:
  name: pipeline
spec:
  schedulingPolicy:
    gang: {minGroupCount: 2}
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: PodGroup
metadata:
  name: pipeline-driver
spec:
  parentCompositePodGroupName: pipeline
  schedulingPolicy:
    gang: {minCount: 1}
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: PodGroup
metadata:
  name: pipeline-workers
spec:
  parentCompositePodGroupName: pipeline
  schedulingPolicy:
    gang: {minCount: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: pipeline-driver-0
  labels: {gangsat.io/pod-group: pipeline-driver}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "4", memory: 16Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: pipeline-worker-0
  labels: {gangsat.io/pod-group: pipeline-workers}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "16", memory: 128Gi}
        limits: {nvidia.com/gpu: "4"}
---
apiVersion: v1
kind: Pod
metadata:
  name: pipeline-worker-1
  labels: {gangsat.io/pod-group: pipeline-workers}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "16", memory: 128Gi}
        limits: {nvidia.com/gpu: "4"}
---
apiVersion: v1
kind: Pod
metadata:
  name: pipeline-worker-2
  labels: {gangsat.io/pod-group: pipeline-workers}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "16", memory: 128Gi}
        limits: {nvidia.com/gpu: "4"}
