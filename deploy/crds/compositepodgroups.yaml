# The CompositePodGroup of Kubernetes 1.37, for clusters that do not serve it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compositepodgroups.scheduling.gangsat.io
  labels:
    app.kubernetes.io/name: gangsat
spec:
  group: scheduling.gangsat.io
  scope: Namespaced
  names:
    kind: CompositePodGroup
    listKind: CompositePodGroupList
    plural: compositepodgroups
    singular: compositepodgroup
    shortNames: [gcpg]
    categories: [gangsat]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Min
          type: integer
          jsonPath: .spec.schedulingPolicy.gang.minGroupCount
        - name: Parent
          type: string
          jsonPath: .spec.parentCompositePodGroupName
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="CompositePodGroupInitiallyScheduled")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Topology
          type: string
          priority: 1
          jsonPath: .spec.schedulingConstraints.topology[0].key
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="CompositePodGroupInitiallyScheduled")].message
      schema:
        openAPIV3Schema:
          description: Groups that are scheduled together. A group joins by naming this one as its parent.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [schedulingPolicy]
              x-kubernetes-validations:
                - rule: >-
                    has(self.parentCompositePodGroupName) == has(oldSelf.parentCompositePodGroupName)
                    && (!has(self.parentCompositePodGroupName)
                    || self.parentCompositePodGroupName == oldSelf.parentCompositePodGroupName)
                  message: parentCompositePodGroupName is immutable
                - rule: >-
                    has(self.workloadRef) == has(oldSelf.workloadRef)
                    && (!has(self.workloadRef) || self.workloadRef == oldSelf.workloadRef)
                  message: workloadRef is immutable
                - rule: >-
                    has(self.schedulingConstraints) == has(oldSelf.schedulingConstraints)
                    && (!has(self.schedulingConstraints)
                    || self.schedulingConstraints == oldSelf.schedulingConstraints)
                  message: schedulingConstraints is immutable
                - rule: >-
                    has(self.priorityClassName) == has(oldSelf.priorityClassName)
                    && (!has(self.priorityClassName)
                    || self.priorityClassName == oldSelf.priorityClassName)
                  message: priorityClassName is immutable
                - rule: >-
                    has(self.priority) == has(oldSelf.priority)
                    && (!has(self.priority) || self.priority == oldSelf.priority)
                  message: priority is immutable
                - rule: >-
                    has(self.preemptionPolicy) == has(oldSelf.preemptionPolicy)
                    && (!has(self.preemptionPolicy)
                    || self.preemptionPolicy == oldSelf.preemptionPolicy)
                  message: preemptionPolicy is immutable
              properties:
                schedulingPolicy:
                  description: When the group is satisfied.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.basic) != has(self.gang)
                      message: set exactly one of basic and gang
                    - rule: self == oldSelf
                      message: schedulingPolicy is immutable
                  properties:
                    basic:
                      description: Any one of its direct child groups is enough.
                      type: object
                    gang:
                      description: Nothing binds until enough of its direct child groups can.
                      type: object
                      required: [minGroupCount]
                      properties:
                        minGroupCount:
                          description: How many direct child groups are enough.
                          type: integer
                          format: int32
                          minimum: 1
                disruptionMode:
                  description: What preemption may take.
                  type: object
                  default:
                    single: {}
                  x-kubernetes-validations:
                    - rule: has(self.single) != has(self.all)
                      message: set exactly one of single and all
                    - rule: has(self.all) == has(oldSelf.all)
                      message: disruptionMode is immutable
                  properties:
                    single:
                      description: Its direct child groups may be evicted one by one.
                      type: object
                    all:
                      description: All pods below this group are evicted together, or none.
                      type: object
                parentCompositePodGroupName:
                  description: The parent, in this namespace. Groups nest four deep at most.
                  type: string
                  maxLength: 253
                  pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                workloadRef:
                  description: The Workload template that this group was made from.
                  type: object
                  required: [workloadName, templateName]
                  properties:
                    workloadName:
                      type: string
                      maxLength: 253
                      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                    templateName:
                      type: string
                      maxLength: 63
                      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                schedulingConstraints:
                  type: object
                  properties:
                    topology:
                      description: All pods below this group share one value of this node label.
                      type: array
                      maxItems: 1
                      items:
                        type: object
                        required: [key]
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                priorityClassName:
                  description: If set on a root, the pods' priority must be this class's.
                  type: string
                  maxLength: 253
                  pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                priority:
                  description: If set on a root, the pods' priority must be this value.
                  type: integer
                  format: int32
                  maximum: 1000000000
                preemptionPolicy:
                  description: With Never, nothing is evicted for this job.
                  type: string
                  maxLength: 20
                  enum: [PreemptLowerPriority, Never]
            status:
              type: object
              properties:
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string, maxLength: 316}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, maxLength: 1024}
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
