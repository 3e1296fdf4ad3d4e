# A head and two GPU workers. KubeRay makes their PodGroup when its batch scheduler is set.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rollout
spec:
  headGroupSpec:
    template:
      spec:
        schedulerName: gangsat
        containers:
          - name: head
            image: registry.k8s.io/pause:3.10
            resources:
              requests: {cpu: "4"}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      template:
        spec:
          schedulerName: gangsat
          containers:
            - name: worker
              image: registry.k8s.io/pause:3.10
              resources:
                limits: {nvidia.com/gpu: "8"}
