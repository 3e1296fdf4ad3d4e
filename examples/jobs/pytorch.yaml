# A master and two workers in one rack. The annotation reaches the PodGroup that the operator makes.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: finetune
  annotations:
    gangsat.io/topology: example.com/rack
spec:
  pytorchReplicaSpecs:
    Master:
      template:
        spec:
          schedulerName: gangsat
          containers:
            - name: pytorch
              image: registry.k8s.io/pause:3.10
              resources:
                limits: {nvidia.com/gpu: "4"}
    Worker:
      replicas: 2
      template:
        spec:
          schedulerName: gangsat
          containers:
            - name: pytorch
              image: registry.k8s.io/pause:3.10
              resources:
                limits: {nvidia.com/gpu: "4"}
