# Eight mostly idle agent sandboxes, each with a memory request of 2Gi and a limit of 6Gi, on two
# made-up nodes of 12Gi. Apply it to a sandbox, not to a real cluster.
#
#   without-swap  charges each its whole limit, 6Gi                 2 fit
#   with-swap     gives each 4Gi of its 24Gi of swap, charges 2Gi   6 fit
#
# Three times the density is a result of placement, not a measurement of paging.
apiVersion: v1
kind: Node
metadata:
  name: without-swap
  labels: {kubernetes.io/hostname: without-swap, example.com/pool: agents}
status:
  capacity: {cpu: "8", memory: 12Gi, pods: "110"}
  allocatable: {cpu: "8", memory: 12Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: with-swap
  labels: {kubernetes.io/hostname: with-swap, example.com/pool: agents}
status:
  capacity: {cpu: "8", memory: 12Gi, pods: "110"}
  allocatable: {cpu: "8", memory: 12Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {swap: {capacity: 25769803776}}  # 24Gi
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: PodGroup
metadata:
  name: sandboxes
spec:
  schedulingPolicy:
    gang: {minCount: 8}
---
apiVersion: v1
kind: Pod
metadata:
  name: sandbox-0
  labels: {gangsat.io/pod-group: sandboxes}
  annotations: {gangsat.io/swap: prefer}
spec:
  schedulerName: gangsat
  nodeSelector: {example.com/pool: agents}
  containers:
    - name: agent
      image: registry.k8s.io/pause:3.10
      resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: sandbox-1
  labels: {gangsat.io/pod-group: sandboxes}
  annotations: {gangsat.io/swap: prefer}
spec:
  schedulerName: gangsat
  nodeSelector: {example.com/pool: agents}
  containers:
    - name: agent
      image: registry.k8s.io/pause:3.10
      resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: sandbox-2
  labels: {gangsat.io/pod-group: sandboxes}
  annotations: {gangsat.io/swap: prefer}
spec:
  schedulerName: gangsat
  nodeSelector: {example.com/pool: agents}
  containers:
    - name: agent
      image: registry.k8s.io/pause:3.10
      resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: sandbox-3
  labels: {gangsat.io/pod-group: sandboxes}
  annotations: {gangsat.io/swap: prefer}
spec:
  schedulerName: gangsat
  nodeSelector: {example.com/pool: agents}
  containers:
    - name: agent
      image: registry.k8s.io/pause:3.10
      resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: sandbox-4
  labels: {gangsat.io/pod-group: sandboxes}
  annotations: {gangsat.io/swap: prefer}
spec:
  schedulerName: gangsat
  nodeSelector: {example.com/pool: agents}
  containers:
    - name: agent
      image: registry.k8s.io/pause:3.10
      resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: sandbox-5
  labels: {gangsat.io/pod-group: sandboxes}
  annotations: {gangsat.io/swap: prefer}
spec:
  schedulerName: gangsat
  nodeSelector: {example.com/pool: agents}
  containers:
    - name: agent
      image: registry.k8s.io/pause:3.10
      resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: sandbox-6
  labels: {gangsat.io/pod-group: sandboxes}
  annotations: {gangsat.io/swap: prefer}
spec:
  schedulerName: gangsat
  nodeSelector: {example.com/pool: agents}
  containers:
    - name: agent
      image: registry.k8s.io/pause:3.10
      resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: sandbox-7
  labels: {gangsat.io/pod-group: sandboxes}
  annotations: {gangsat.io/swap: prefer}
spec:
  schedulerName: gangsat
  nodeSelector: {example.com/pool: agents}
  containers:
    - name: agent
      image: registry.k8s.io/pause:3.10
      resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}
