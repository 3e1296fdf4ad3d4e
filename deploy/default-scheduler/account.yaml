# Rendered from deploy/chart by `make manifests`. Change the chart, not this file.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gangsat
  namespace: gangsat-system
  labels:
    app.kubernetes.io/name: gangsat
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gangsat-resume
  labels:
    app.kubernetes.io/name: gangsat-resume
rules:
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - list
  - patch
- apiGroups:
  - batch
  resources:
  - jobs/status
  verbs:
  - patch
- apiGroups:
  - jobset.x-k8s.io
  resources:
  - jobsets
  verbs:
  - list
  - patch
- apiGroups:
  - kubeflow.org
  resources:
  - jaxjobs
  - mpijobs
  - paddlejobs
  - pytorchjobs
  - tfjobs
  - xgboostjobs
  verbs:
  - list
  - patch
- apiGroups:
  - trainer.kubeflow.org
  resources:
  - trainjobs
  verbs:
  - list
  - patch
- apiGroups:
  - ray.io
  resources:
  - rayclusters
  - rayjobs
  verbs:
  - list
  - patch
- apiGroups:
  - sparkoperator.k8s.io
  resources:
  - sparkapplications
  verbs:
  - list
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gangsat-resume
  labels:
    app.kubernetes.io/name: gangsat-resume
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gangsat-resume
subjects:
- kind: ServiceAccount
  name: gangsat
  namespace: gangsat-system
