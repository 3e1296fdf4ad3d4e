# Whoever may view or edit a namespace may do the same with its groups, but not their status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gangsat-view
  labels:
    app.kubernetes.io/name: gangsat
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [scheduling.gangsat.io]
    resources: [podgroups, compositepodgroups]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gangsat-edit
  labels:
    app.kubernetes.io/name: gangsat
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [scheduling.gangsat.io]
    resources: [podgroups, compositepodgroups]
    verbs: [create, update, patch, delete, deletecollection]
