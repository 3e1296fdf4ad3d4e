# What the Spark operator creates: a group of one, whose real size is in minResources, and a
# driver. The executors only exist once the driver runs.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: etl
spec:
  minMember: 1
  minResources: {cpu: "20", memory: 80Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: etl-driver
  annotations: {scheduling.k8s.io/group-name: etl}
spec:
  schedulerName: gangsat
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "4", memory: 16Gi}
