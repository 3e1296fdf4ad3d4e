# A Volcano PodGroup that needs its head and two workers: three workers would not do.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: ray
spec:
  minMember: 3
  minTaskMember: {head: 1, worker: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: ray-head
  annotations: {scheduling.k8s.io/group-name: ray, volcano.sh/task-spec: head}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "4"}
---
apiVersion: v1
kind: Pod
metadata:
  name: ray-worker-0
  annotations: {scheduling.k8s.io/group-name: ray, volcano.sh/task-spec: worker}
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
  name: ray-worker-1
  annotations: {scheduling.k8s.io/group-name: ray, volcano.sh/task-spec: worker}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        limits: {nvidia.com/gpu: "8"}
