# A suspended Job that runs at 8, 4 or 2 GPUs a pod, with 6 to 8 pods. In examples/cluster.yaml only
# four nodes have 8 GPUs free, so it gets 8 pods of 4.
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  annotations:
    gangsat.io/sizes: |
      [{"nvidia.com/gpu": 8, "cpu": "16", "memory": "128Gi"},
       {"nvidia.com/gpu": 4, "cpu": "8", "memory": "64Gi"},
       {"nvidia.com/gpu": 2, "cpu": "4", "memory": "32Gi"}]
    gangsat.io/parallelism: "6-8"
spec:
  suspend: true
  completionMode: Indexed
  completions: 8
  parallelism: 8
  podReplacementPolicy: Failed
  template:
    spec:
      schedulerName: gangsat
      restartPolicy: Never
      containers:
        - name: train
          image: registry.k8s.io/pause:3.10
          resources:
            limits: {nvidia.com/gpu: 8, cpu: "16", memory: 128Gi}
