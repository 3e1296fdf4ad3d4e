# Two gangs that claim devices, on four made-up nodes. Needs Kubernetes 1.34 or later.
# Apply it to a sandbox, not to a real cluster.
#
#   rack-x  x1, x2  two 40Gi GPUs each
#   rack-y  y1, y2  two 80Gi GPUs each, and one link that the whole rack reaches
#
#   tune    each pod claims two GPUs of less than 80Gi      x1 and x2
#   train   the same with any GPUs, plus one shared link    y1 and y2
apiVersion: v1
kind: Node
metadata:
  name: x1
  labels: {kubernetes.io/hostname: x1, example.com/rack: rack-x}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: x1-gpus
spec:
  driver: gpu.example.com
  pool: {name: x1, generation: 1, resourceSliceCount: 1}
  nodeName: x1
  devices:
    - {name: gpu-0, capacity: {memory: {value: 40Gi}}}
    - {name: gpu-1, capacity: {memory: {value: 40Gi}}}
---
apiVersion: v1
kind: Node
metadata:
  name: x2
  labels: {kubernetes.io/hostname: x2, example.com/rack: rack-x}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: x2-gpus
spec:
  driver: gpu.example.com
  pool: {name: x2, generation: 1, resourceSliceCount: 1}
  nodeName: x2
  devices:
    - {name: gpu-0, capacity: {memory: {value: 40Gi}}}
    - {name: gpu-1, capacity: {memory: {value: 40Gi}}}
---
apiVersion: v1
kind: Node
metadata:
  name: y1
  labels: {kubernetes.io/hostname: y1, example.com/rack: rack-y}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: y1-gpus
spec:
  driver: gpu.example.com
  pool: {name: y1, generation: 1, resourceSliceCount: 1}
  nodeName: y1
  devices:
    - {name: gpu-0, capacity: {memory: {value: 80Gi}}}
    - {name: gpu-1, capacity: {memory: {value: 80Gi}}}
---
apiVersion: v1
kind: Node
metadata:
  name: y2
  labels: {kubernetes.io/hostname: y2, example.com/rack: rack-y}
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: y2-gpus
spec:
  driver: gpu.example.com
  pool: {name: y2, generation: 1, resourceSliceCount: 1}
  nodeName: y2
  devices:
    - {name: gpu-0, capacity: {memory: {value: 80Gi}}}
    - {name: gpu-1, capacity: {memory: {value: 80Gi}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: rack-y-link
spec:
  driver: link.example.com
  pool: {name: rack-y, generation: 1, resourceSliceCount: 1}
  nodeSelector:
    nodeSelectorTerms:
      - matchExpressions: [{key: example.com/rack, operator: In, values: [rack-y]}]
  devices: [{name: link-0}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.example.com
spec:
  selectors:
    - cel: {expression: 'device.driver == "gpu.example.com"'}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: link.example.com
spec:
  selectors:
    - cel: {expression: 'device.driver == "link.example.com"'}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: two-small-gpus
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.example.com
            count: 2
            selectors:
              - cel:
                  expression: device.capacity["gpu.example.com"].memory.isLessThan(quantity("80Gi"))
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: PodGroup
metadata:
  name: tune
spec:
  schedulingPolicy:
    gang: {minCount: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: tune-0
  labels: {gangsat.io/pod-group: tune}
spec:
  schedulerName: gangsat
  resourceClaims:
    - {name: gpus, resourceClaimTemplateName: two-small-gpus}
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        claims: [{name: gpus}]
---
apiVersion: v1
kind: Pod
metadata:
  name: tune-1
  labels: {gangsat.io/pod-group: tune}
spec:
  schedulerName: gangsat
  resourceClaims:
    - {name: gpus, resourceClaimTemplateName: two-small-gpus}
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        claims: [{name: gpus}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: two-gpus
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.example.com
            count: 2
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: train-link
spec:
  devices:
    requests:
      - name: link
        exactly: {deviceClassName: link.example.com}
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: PodGroup
metadata:
  name: train
spec:
  schedulingPolicy:
    gang: {minCount: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: train-0
  labels: {gangsat.io/pod-group: train}
spec:
  schedulerName: gangsat
  resourceClaims:
    - {name: gpus, resourceClaimTemplateName: two-gpus}
    - {name: link, resourceClaimName: train-link}
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        claims: [{name: gpus}, {name: link}]
---
apiVersion: v1
kind: Pod
metadata:
  name: train-1
  labels: {gangsat.io/pod-group: train}
spec:
  schedulerName: gangsat
  resourceClaims:
    - {name: gpus, resourceClaimTemplateName: two-gpus}
    - {name: link, resourceClaimName: train-link}
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        claims: [{name: gpus}, {name: link}]
