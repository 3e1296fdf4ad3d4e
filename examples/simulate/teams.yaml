# Guarantees for the namespaces of jobs.csv, on 16 nodes of 8 GPUs.
apiVersion: scheduling.gangsat.io/v1alpha1
kind: Team
metadata: {name: research}
spec:
  namespaces: [research]
  guaranteed: {nvidia.com/gpu: 32}
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: Team
metadata: {name: products}
spec:
  namespaces: [speech, vision]
  guaranteed: {nvidia.com/gpu: 96}
