# The full cluster of `gangsat demo`: eight nodes of 8 GPUs, every GPU taken.
#
#   rack-a  a1          batch-0 (low)
#           a2          notebook-0, notebook-1 (low, 4 GPUs each)
#           a3, a4      finetune (a gang Job: low, 2 x 8 GPUs)
#   rack-b  b1          batch-1 (low)
#           b2          sweep-0 to sweep-3 (low, 2 GPUs each)
#           b3          report (medium)
#           b4          serving (urgent)
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: low
value: 100
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: medium
value: 500
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: high
value: 1000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: urgent
value: 10000
---
apiVersion: v1
kind: Node
metadata:
  name: a1
  labels: {kubernetes.io/hostname: a1, example.com/rack: rack-a}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: a2
  labels: {kubernetes.io/hostname: a2, example.com/rack: rack-a}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: a3
  labels: {kubernetes.io/hostname: a3, example.com/rack: rack-a}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: a4
  labels: {kubernetes.io/hostname: a4, example.com/rack: rack-a}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: b1
  labels: {kubernetes.io/hostname: b1, example.com/rack: rack-b}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: b2
  labels: {kubernetes.io/hostname: b2, example.com/rack: rack-b}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: b3
  labels: {kubernetes.io/hostname: b3, example.com/rack: rack-b}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: b4
  labels: {kubernetes.io/hostname: b4, example.com/rack: rack-b}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: batch-0
spec:
  schedulerName: gangsat
  priorityClassName: low
  nodeName: a1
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
  name: notebook-0
spec:
  schedulerName: gangsat
  priorityClassName: low
  nodeName: a2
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
  name: notebook-1
spec:
  schedulerName: gangsat
  priorityClassName: low
  nodeName: a2
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "16", memory: 128Gi}
        limits: {nvidia.com/gpu: "4"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  annotations: {gangsat.io/gang: "true"}
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  backoffLimit: 0
  template:
    spec:
      schedulerName: gangsat
      priorityClassName: low
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "32", memory: 256Gi}
            limits: {nvidia.com/gpu: "8"}
---
# The Job's pods, for `gangsat plan`. In the live demo, the Job controller makes them.
apiVersion: v1
kind: Pod
metadata:
  name: finetune-0
  labels: {batch.kubernetes.io/job-name: finetune}
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: finetune, controller: true}]
spec:
  schedulerName: gangsat
  priorityClassName: low
  nodeName: a3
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
  name: finetune-1
  labels: {batch.kubernetes.io/job-name: finetune}
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: finetune, controller: true}]
spec:
  schedulerName: gangsat
  priorityClassName: low
  nodeName: a4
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
  name: batch-1
spec:
  schedulerName: gangsat
  priorityClassName: low
  nodeName: b1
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
  name: sweep-0
spec:
  schedulerName: gangsat
  priorityClassName: low
  nodeName: b2
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "8", memory: 64Gi}
        limits: {nvidia.com/gpu: "2"}
---
apiVersion: v1
kind: Pod
metadata:
  name: sweep-1
spec:
  schedulerName: gangsat
  priorityClassName: low
  nodeName: b2
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "8", memory: 64Gi}
        limits: {nvidia.com/gpu: "2"}
---
apiVersion: v1
kind: Pod
metadata:
  name: sweep-2
spec:
  schedulerName: gangsat
  priorityClassName: low
  nodeName: b2
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "8", memory: 64Gi}
        limits: {nvidia.com/gpu: "2"}
---
apiVersion: v1
kind: Pod
metadata:
  name: sweep-3
spec:
  schedulerName: gangsat
  priorityClassName: low
  nodeName: b2
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "8", memory: 64Gi}
        limits: {nvidia.com/gpu: "2"}
---
apiVersion: v1
kind: Pod
metadata:
  name: report
spec:
  schedulerName: gangsat
  priorityClassName: medium
  nodeName: b3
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
  name: serving
spec:
  schedulerName: gangsat
  priorityClassName: urgent
  nodeName: b4
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "32", memory: 256Gi}
        limits: {nvidia.com/gpu: "8"}
