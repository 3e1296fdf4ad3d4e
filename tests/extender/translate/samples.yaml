# One object of each kind, using every field that gangsat reads. The fuzz tests damage them.
apiVersion: v1
kind: Pod
metadata:
  name: pod
  namespace: team
  uid: u
  creationTimestamp: "2026-01-01T00:00:00Z"
  deletionTimestamp: "2026-01-02T00:00:00Z"
  labels: {app: a, kueue.x-k8s.io/podset: main}
  annotations: {gangsat.io/swap: prefer, scheduling.k8s.io/group-name: g, volcano.sh/task-spec: t}
  ownerReferences: [{kind: Job, name: job, controller: true}]
spec:
  nodeName: node
  priority: 1
  priorityClassName: class
  preemptionPolicy: Never
  hostNetwork: true
  schedulingGates: [{name: g}]
  schedulingGroup: {}
  nodeSelector: {zone: a}
  overhead: {cpu: 10m}
  resources: {requests: {cpu: "2"}, limits: {memory: 4Gi}}
  initContainers: [{name: side, restartPolicy: Always, resources: {limits: {cpu: "1"}}}]
  containers:
    - name: main
      ports: [{containerPort: 80, protocol: TCP}]
      resources: {requests: {memory: 1Gi}, limits: {memory: 2Gi}}
  tolerations: [{key: k, operator: Equal, value: v, effect: NoSchedule}]
  volumes: [{name: a, persistentVolumeClaim: {claimName: claim}}, {name: b, ephemeral: {}}]
  resourceClaims: [{name: gpu, resourceClaimTemplateName: t}]
  topologySpreadConstraints: [{topologyKey: k, maxSkew: 1, labelSelector: {}, matchLabelKeys: [app]}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [node]}]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchExpressions: [{key: k, operator: Gt, values: ["1"]}]}}
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: k, labelSelector: {}, namespaceSelector: {}, matchLabelKeys: [app]}
status:
  phase: Running
  startTime: "2026-01-01T00:00:00Z"
  conditions: [{type: DisruptionTarget, status: "True", message: m}]
  containerStatuses: [{name: main, allocatedResources: {cpu: "1"}, resources: {requests: {cpu: "1"}}}]
  resourceClaimStatuses: [{name: gpu, resourceClaimName: c}]
---
apiVersion: v1
kind: Node
metadata: {name: node, labels: {zone: a}}
spec: {unschedulable: true, taints: [{key: k, value: v, effect: NoExecute}]}
status: {capacity: {memory: 1Gi}, allocatable: {cpu: "1"}, nodeInfo: {swap: {capacity: 1}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: budget, namespace: team}
spec: {minAvailable: 50%, selector: {matchExpressions: [{key: app, operator: In, values: [a]}]}}
status: {disruptedPods: {pod: "2026-01-01T00:00:00Z"}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: class}
value: 1
globalDefault: true
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: volume}
spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: k, operator: Exists}]}]}}}
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata: {name: native, annotations: {gangsat.io/preferred-topology: "a,b"}}
spec:
  schedulingPolicy: {gang: {minCount: 2}}
  schedulingConstraints: {topology: [{key: rack}]}
  disruptionMode: {all: {}}
  parentCompositePodGroupName: root
  workloadRef: {workloadName: w, templateName: t}
  priority: 1
  resourceClaims: [{name: a, resourceClaimName: b}]
status: {conditions: [{type: PodGroupInitiallyScheduled, status: "True", reason: Scheduled}]}
---
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: v1alpha2}
spec:
  schedulingPolicy: {basic: {}}
  disruptionMode: Pod
  podGroupTemplateRef: {workload: {workloadName: w, podGroupTemplateName: t}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: volcano, annotations: {gangsat.io/disruption-mode: all}}
spec:
  minMember: 5
  minTaskMember: {head: 1, worker: 4}
  minResources: {cpu: "5"}
  queue: q
  networkTopology: {mode: soft, highestTierName: x.io/zone}
  subGroupPolicy:
    - subGroupSize: 2
      minSubGroups: 2
      labelSelector: {matchLabels: {volcano.sh/task-spec: worker}}
      matchLabelKeys: [volcano.sh/partition-id]
---
apiVersion: batch/v1
kind: Job
metadata: {name: job, annotations: {gangsat.io/gang: "true", gangsat.io/min-count: "1"}}
spec: {parallelism: 2, completions: 2, suspend: true, template: {spec: {containers: [{name: a}]}}}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: jobset, annotations: {gangsat.io/gang: "true"}}
spec:
  startupPolicy: {startupPolicyOrder: AnyOrder}
  replicatedJobs:
    - {name: a, template: {spec: {template: {spec: {containers: [{name: a}]}}}}}
    - name: b
      replicas: 2
      dependsOn: [{name: a, status: Ready}]
      template:
        metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}}
        spec: {template: {spec: {containers: [{resources: {limits: {cpu: "1"}}}]}}}
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: lws, annotations: {gangsat.io/gang: "true", gangsat.io/topology: rack}}
spec:
  replicas: 2
  startupPolicy: LeaderReady
  rolloutStrategy: {rollingUpdateConfiguration: {maxSurge: 50%}}
  leaderWorkerTemplate:
    size: 2
    workerTemplate: {metadata: {labels: {a: b}}, spec: {containers: [{name: a}]}}
---
apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata: {name: kai}
spec:
  queue: q
  topologyConstraint: {requiredTopologyLevel: zone, preferredTopologyLevel: rack}
  subGroups: [{name: a, minSubGroup: 1}, {name: b, parent: a, minMember: 2}]
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: ray, annotations: {gangsat.io/topology: rack}}
spec:
  submissionMode: K8sJobMode
  submitterPodTemplate: {spec: {containers: [{name: a}]}}
  rayClusterSpec:
    enableInTreeAutoscaling: true
    autoscalerOptions: {resources: {limits: {cpu: "1"}}}
    headGroupSpec: {template: {spec: {containers: [{name: a}]}}}
    workerGroupSpecs:
      - {groupName: w, replicas: 3, minReplicas: 1, maxReplicas: 2, numOfHosts: 2, template: {spec: {containers: [{name: a}]}}}
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: mpi}
spec:
  launcherCreationPolicy: WaitForWorkersReady
  mpiReplicaSpecs:
    Launcher: {template: {spec: {containers: [{name: a}]}}}
    Worker: {replicas: 2, template: {spec: {runtimeClassName: vm, containers: [{name: a}]}}}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: volcano-job, uid: u}
spec:
  minAvailable: 2
  schedulerName: gangsat
  tasks:
    - {name: a, replicas: 2, minAvailable: 1, template: {spec: {containers: [{name: a}]}}}
    - {name: b, replicas: 1, dependsOn: {name: [a]}, template: {spec: {containers: [{name: a}]}}}
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: spark}
spec:
  type: Python
  mode: cluster
  memoryOverheadFactor: "0.2"
  nodeSelector: {pool: a}
  dynamicAllocation: {enabled: true, minExecutors: 2}
  sparkConf:
    spark.executor.pyspark.memory: 1g
    spark.memory.offHeap.enabled: "true"
    spark.memory.offHeap.size: 2g
    spark.kubernetes.executor.node.selector.zone: z
  driver: {coreRequest: 500m, memory: 1g, memoryOverhead: "512"}
  executor:
    cores: 2
    memory: 8g
    gpu: {name: x.io/gpu, quantity: 1}
    labels: {a: b}
    tolerations: [{operator: Exists}]
    sidecars: [{name: s, resources: {limits: {cpu: "1"}}}]
