# A Workload holds only templates. `gangsat convert` makes the groups that these Jobs name.
apiVersion: scheduling.k8s.io/v1alpha3
kind: Workload
metadata:
  name: tune
spec:
  compositePodGroupTemplates:
    - name: all
      schedulingPolicy: {gang: {minGroupCount: 2}}
      disruptionMode: {all: {}}
      podGroupTemplates:
        - name: driver
          schedulingPolicy: {gang: {minCount: 1}}
          disruptionMode: {all: {}}
        - name: workers
          schedulingPolicy: {gang: {minCount: 2}}
          disruptionMode: {all: {}}
          schedulingConstraints:
            topology: [{key: example.com/rack}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tune-driver
spec:
  parallelism: 1
  template:
    spec:
      schedulerName: gangsat
      schedulingGroup: {podGroupName: tune-driver}
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "4"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tune-workers
spec:
  parallelism: 2
  template:
    spec:
      schedulerName: gangsat
      schedulingGroup: {podGroupName: tune-workers}
      restartPolicy: Never
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            limits: {nvidia.com/gpu: "8"}
