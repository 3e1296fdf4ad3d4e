# What a gangsat leader has only in memory, published for `gangsat status`, `explain` and `plan`.
# It decides nothing: gangsat never reads it back.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: leaderstates.scheduling.gangsat.io
  labels:
    app.kubernetes.io/name: gangsat
spec:
  group: scheduling.gangsat.io
  scope: Cluster
  names:
    kind: LeaderState
    listKind: LeaderStateList
    plural: leaderstates
    singular: leaderstate
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            schedulerNames:
              description: Whose pods it plans for.
              type: array
              items: {type: string}
            flags:
              description: Its flags that change decisions, by name.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-map-type: atomic
            holds:
              description: The room that it keeps for trees without a plan.
              type: array
              items:
                type: object
                x-kubernetes-preserve-unknown-fields: true
