# A team's share of the cluster. See docs/teams.md.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: teams.scheduling.gangsat.io
  labels:
    app.kubernetes.io/name: gangsat
spec:
  group: scheduling.gangsat.io
  scope: Cluster
  names:
    kind: Team
    listKind: TeamList
    plural: teams
    singular: team
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Guaranteed, type: string, jsonPath: .status.guaranteed}
        - {name: Used, type: string, jsonPath: .status.used}
        - {name: Borrowed, type: string, jsonPath: .status.borrowed}
        - {name: Waiting, type: integer, jsonPath: .status.waiting}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Valid")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Limit, type: string, priority: 1, jsonPath: .status.limit}
        - {name: Parent, type: string, priority: 1, jsonPath: .spec.parent}
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Valid")].message
      schema:
        openAPIV3Schema:
          description: Namespaces that share a guarantee and a limit.
          type: object
          properties:
            spec:
              type: object
              properties:
                namespaces:
                  description: The team's namespaces. None may be in another team.
                  type: array
                  maxItems: 10000
                  items: {type: string, maxLength: 63}
                namespaceSelector:
                  description: Further namespaces, by labels that only administrators can set.
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values:
                            type: array
                            items: {type: string}
                parent:
                  description: The Team whose guarantee and limit this one is part of.
                  type: string
                  maxLength: 253
                guaranteed:
                  description: What the team may take back from borrowers, by resource.
                  type: object
                  maxProperties: 64
                  additionalProperties: {x-kubernetes-int-or-string: true}
                limit:
                  description: What the team and its children never go past, by resource.
                  type: object
                  maxProperties: 64
                  additionalProperties: {x-kubernetes-int-or-string: true}
                weight:
                  description: Its part of the idle room, among borrowers. The default is 1.
                  type: integer
                  minimum: 1
                  maximum: 1000000
                minRuntime:
                  description: How long its pods run before they may be evicted, such as 30m.
                  type: string
                  maxLength: 64
                nodeTypes:
                  description: Guarantees and limits of accelerators on the nodes of one type.
                  type: object
                  maxProperties: 64
                  additionalProperties:
                    type: object
                    properties:
                      guaranteed:
                        type: object
                        maxProperties: 16
                        additionalProperties: {x-kubernetes-int-or-string: true}
                      limit:
                        type: object
                        maxProperties: 16
                        additionalProperties: {x-kubernetes-int-or-string: true}
                maxRuntime:
                  description: The longest that its jobs run, such as 72h.
                  type: string
                  maxLength: 64
                onOverrun:
                  description: Past maxRuntime, a job yields to whoever waits (the default) or stops.
                  type: string
                  enum: [Yield, Stop]
                reclaimAfter:
                  description: The notice that its jobs get before borrowed room is taken back.
                  type: string
                  maxLength: 64
                movable:
                  description: Whether its pods may be restarted elsewhere, unless they say otherwise.
                  type: boolean
            status:
              type: object
              properties:
                guaranteed: {type: string}
                limit: {type: string}
                used:
                  description: By the team and its children, with the room held for their plans.
                  type: string
                borrowed:
                  description: Use above the guarantee.
                  type: string
                waiting:
                  description: Jobs and lone pods that wait for room.
                  type: integer
                recentUse:
                  description: A moving average of its use, by which borrowers take turns.
                  type: object
                  properties:
                    at: {type: string, format: date-time}
                    average:
                      description: By resource, with cpu in thousandths.
                      type: object
                      additionalProperties: {type: number}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
