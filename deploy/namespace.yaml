apiVersion: v1
kind: Namespace
metadata:
  name: gangsat-system
  labels:
    app.kubernetes.io/name: gangsat
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
