# What the accelerators were used for on one day, for `gangsat usage`. See docs/teams.md.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: usagerecords.scheduling.gangsat.io
  labels:
    app.kubernetes.io/name: gangsat
spec:
  group: scheduling.gangsat.io
  scope: Cluster
  names:
    kind: UsageRecord
    listKind: UsageRecordList
    plural: usagerecords
    singular: usagerecord
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: One day's use of the accelerators. gangsat writes it.
          type: object
          properties:
            day:
              description: The day, in UTC.
              type: string
              format: date
            until:
              description: The time up to which it has been counted.
              type: string
              format: date-time
            rows:
              description: One for each team, namespace, user and node type.
              type: array
              maxItems: 4096
              items:
                type: object
                properties:
                  team: {type: string}
                  namespace: {type: string}
                  user: {type: string}
                  nodeType: {type: string}
                  used: {type: number, description: GPU-seconds.}
                  borrowed: {type: number, description: Those above the team's guarantee.}
                  lost: {type: number, description: GPU-seconds of work that evictions lost.}
                  waited: {type: number, description: Seconds that jobs waited.}
                  gpus: {type: integer, description: In use when it was written.}
                  recent: {type: number, description: A moving average by which users take turns.}
