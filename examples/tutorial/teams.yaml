# Two teams, each with a namespace and half of four nodes.
apiVersion: v1
kind: Namespace
metadata: {name: speech}
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: Team
metadata: {name: speech}
spec:
  namespaces: [speech]
  guaranteed: {nvidia.com/gpu: 16}
---
apiVersion: v1
kind: Namespace
metadata: {name: vision}
---
apiVersion: scheduling.gangsat.io/v1alpha1
kind: Team
metadata: {name: vision}
spec:
  namespaces: [vision]
  guaranteed: {nvidia.com/gpu: 16}
