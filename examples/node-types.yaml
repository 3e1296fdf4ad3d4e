# `speech` has borrowed the H100 node, and `vision` takes it back. See docs/teams.md.
apiVersion: scheduling.gangsat.io/v1alpha1
kind: Team
metadata: {name: vision}
spec:
  namespaces: [vision]
  nodeTypes:
    H100: {guaranteed: {nvidia.com/gpu: 8}}
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: Team
metadata: {name: speech}
spec:
  namespaces: [speech]
  nodeTypes:
    H100: {limit: {nvidia.com/gpu: 8}}
    L4: {guaranteed: {nvidia.com/gpu: 8}}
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
metadata:
  name: h100-0
  labels: {nvidia.com/gpu.product: H100}
status:
  allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 8}
---
apiVersion: v1
kind: Node
metadata:
  name: l4-0
  labels: {nvidia.com/gpu.product: L4}
status:
  allocatable: {cpu: 64, memory: 512Gi, pods: 110, nvidia.com/gpu: 8}
---
apiVersion: v1
kind: Pod
metadata: {name: asr, namespace: speech}
spec:
  nodeName: h100-0
  priority: 1000
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources: {limits: {nvidia.com/gpu: 8}}
---
apiVersion: v1
kind: Pod
metadata: {name: tts, namespace: speech}
spec:
  nodeName: l4-0
  priority: 1000
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources: {limits: {nvidia.com/gpu: 8}}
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
