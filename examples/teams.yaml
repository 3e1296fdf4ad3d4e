# Two teams on two nodes. `speech` has borrowed one, and `vision` takes it back. See docs/teams.md.
apiVersion: scheduling.gangsat.io/v1alpha1
kind: Team
metadata: {name: vision}
spec:
  namespaces: [vision]
  guaranteed: {nvidia.com/gpu: 8}
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: Team
metadata: {name: speech}
spec:
  namespaces: [speech]
  guaranteed: {nvidia.com/gpu: 8}
---
apiVersion: v1
kind: Namespace
metadata: {name: vision}
---
apiVersion: v1
kind: Namespace
metadata: {name: speech}
---
apiVersion: v1
kind: Node
metadata: {name: shared-0}
status:
  allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 8}
---
apiVersion: v1
kind: Node
metadata: {name: shared-1}
status:
  allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 8}
---
apiVersion: v1
kind: Pod
metadata: {name: asr, namespace: speech}
spec:
  nodeName: shared-0
  priority: 1000
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources: {limits: {nvidia.com/gpu: 8}}
---
apiVersion: v1
kind: Pod
metadata: {name: tts-0, namespace: speech}
spec:
  nodeName: shared-1
  priority: 1000
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources: {limits: {nvidia.com/gpu: 4}}
---
apiVersion: v1
kind: Pod
metadata: {name: tts-1, namespace: speech}
spec:
  nodeName: shared-1
  priority: 1000
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources: {limits: {nvidia.com/gpu: 4}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: vision
  annotations: {gangsat.io/gang: "true"}
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      schedulerName: gangsat
      restartPolicy: Never
      containers:
        - name: train
          image: registry.k8s.io/pause:3.10
          resources: {limits: {nvidia.com/gpu: 4}}
