# Rendered from deploy/chart by `make manifests`. Change the chart, not this file.
---
# Source: gangsat/templates/availability.yaml
# The highest priority that needs no quota: some managed clusters ration the system classes.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gangsat
  labels: {app.kubernetes.io/name: gangsat}
value: 1000000000
description: For gangsat's own pods.
---
# Source: gangsat/templates/network.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gangsat
  namespace: "gangsat-system"
  labels: {app.kubernetes.io/name: gangsat}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gangsat}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8080}]
    - ports: [{port: 8888}]
  egress:
    - ports:
        - port: 443
        - port: 6443
        - port: 8443
    - ports: [{port: 8888}]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: gangsat}

---
# Source: gangsat/templates/availability.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gangsat
  namespace: "gangsat-system"
  labels: {app.kubernetes.io/name: gangsat}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: gangsat}
---
# Source: gangsat/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gangsat
  labels: {app.kubernetes.io/name: gangsat}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io, scheduling.gangsat.io]
    resources: [podgroups, compositepodgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.gangsat.io]
    resources: [teams]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh, scheduling.run.ai]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list, watch]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list, watch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [list, watch]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs]
    verbs: [list, watch]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [list, watch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  # To bind no pod whose claims are not allocated.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
  # To learn whether a bind went through, and to evict.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, delete]
  # For `gangsat drain`: to cordon a node, and to evict its pods within their budgets.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # For --provisioning-class.
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, watch, create, deletecollection]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [create, deletecollection]
  # Plans, reasons, nominations and the DisruptionTarget condition.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/binding, events]
    verbs: [create]
  - apiGroups: [scheduling.k8s.io, scheduling.gangsat.io]
    resources: [podgroups/status, compositepodgroups/status]
    verbs: [patch]
  - apiGroups: [scheduling.gangsat.io]
    resources: [teams/status]
    verbs: [patch]
  # To set the phase Inqueue, without which some operators create no pods.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [patch]
  # Its flags and reservations, for the commands.
  - apiGroups: [scheduling.gangsat.io]
    resources: [leaderstates]
    verbs: [create, patch]
  # For `gangsat usage`. Records are deleted after 13 months.
  - apiGroups: [scheduling.gangsat.io]
    resources: [usagerecords]
    verbs: [list, create, patch, deletecollection]
  # To requeue a job by suspending it, and to size a suspended Job that asks for it.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [patch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [patch]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs]
    verbs: [patch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [patch]
---
# Source: gangsat/templates/tenants.yaml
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
# Source: gangsat/templates/tenants.yaml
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

---
# Source: gangsat/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gangsat
  labels: {app.kubernetes.io/name: gangsat}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "gangsat"}
subjects:
  - {kind: ServiceAccount, name: gangsat, namespace: "gangsat-system"}
---
# Source: gangsat/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gangsat
  namespace: "gangsat-system"
  labels: {app.kubernetes.io/name: gangsat}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]  # cannot be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      - gangsat
    verbs: [get, update]
---
# Source: gangsat/templates/rbac.yaml
# The bootstrap scheduler has kube-scheduler's credentials, and a Lease of its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gangsat-bootstrap
  namespace: kube-system
  labels: {app.kubernetes.io/name: gangsat}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gangsat-bootstrap]
    verbs: [get, update]
---
# Source: gangsat/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gangsat
  namespace: "gangsat-system"
  labels: {app.kubernetes.io/name: gangsat}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gangsat}
subjects:
  - {kind: ServiceAccount, name: gangsat, namespace: "gangsat-system"}
---
# Source: gangsat/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gangsat-bootstrap
  namespace: kube-system
  labels: {app.kubernetes.io/name: gangsat}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gangsat-bootstrap}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-scheduler"}

---
# Source: gangsat/templates/network.yaml
# Finds every replica for Prometheus, also one that is not ready.
apiVersion: v1
kind: Service
metadata:
  name: gangsat-metrics
  namespace: "gangsat-system"
  labels: {app.kubernetes.io/name: gangsat}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: gangsat}
  ports:
    - {name: metrics, port: 8080}
---
# Source: gangsat/templates/network.yaml
apiVersion: v1
kind: Service
metadata:
  name: gangsat
  namespace: "gangsat-system"
  labels: {app.kubernetes.io/name: gangsat}
spec:
  selector: {app.kubernetes.io/name: gangsat}
  ports:
    - {name: webhooks, port: 8888}
---
# Source: gangsat/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gangsat
  namespace: "gangsat-system"
  labels: {app.kubernetes.io/name: gangsat}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: gangsat}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gangsat}
    spec:
      # Never a scheduler that calls gangsat: these pods would wait for themselves.
      schedulerName: gangsat-bootstrap
      serviceAccountName: gangsat
      priorityClassName: gangsat
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: gangsat}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gangsat
          image: "gangsat:0.2.0"
          args:
            - serve
            - --probe-port=8080
            - --lease-namespace=gangsat-system
            - --protected-namespace=gangsat-system
            - --host=$(POD_IP)  # also the address that followers forward to
            - --port=8888
            - --tls-cert=/etc/gangsat/tls/tls.crt
            - --tls-key=/etc/gangsat/tls/tls.key
            - --tls-client-ca=/etc/gangsat/tls/ca.crt
            - --scheduler-name=default-scheduler
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: webhooks, containerPort: 8888}
          startupProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            limits:
              memory: 4Gi
            requests:
              cpu: "1"
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/gangsat/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: "gangsat-tls", defaultMode: 288}  # 0440

---
# Source: gangsat/templates/availability.yaml
# kube-scheduler's share of a busy API server, not that of every other service account.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: gangsat
  labels: {app.kubernetes.io/name: gangsat}
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 800
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: gangsat, namespace: "gangsat-system"}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
---
# Source: gangsat/templates/availability.yaml
# A burst of binds must not cost the leader its Lease.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: gangsat-leader-election
  labels: {app.kubernetes.io/name: gangsat}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: gangsat, namespace: "gangsat-system"}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["gangsat-system"]

---
# Source: gangsat/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gangsat-pods
  labels: {app.kubernetes.io/name: gangsat}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["gangsat-system","kube-system"]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  failurePolicy: Fail
  matchConditions:
    - name: not-trusted
      expression: >-
        !(request.userInfo.username in ["system:serviceaccount:gangsat-system:gangsat","system:serviceaccount:kueue-system:kueue-controller-manager"])
        && !('system:nodes' in request.userInfo.?groups.orValue([]))
  variables:
    # Last in each rule, so that the authorizer is asked only about a request that breaks it.
    - name: administrator
      expression: authorizer.group('*').resource('*').check('*').allowed()
    - name: controller
      expression: >-
        request.userInfo.username in ["system:kube-controller-manager","system:serviceaccount:jobset-system:jobset-controller-manager"]
        || request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
    - name: kueueLabels
      expression: "['kueue.x-k8s.io/podset', 'kueue.x-k8s.io/cluster-queue-name']"
    - name: kueueAnnotation
      expression: "'kueue.x-k8s.io/workload'"
    # The object as it would be, and then as it was, if it was.
    - name: versions
      expression: "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]"
    - name: created
      expression: request.operation == 'CREATE'
    - name: managed
      expression: "'kueue.x-k8s.io/managed'"
    # As extender/translate/groups/kueue.py decides it.
    - name: admitted
      expression: >-
        variables.versions.map(pod,
          (variables.kueueAnnotation in pod.metadata.?annotations.orValue({})
            || (variables.kueueLabels + [variables.managed]).exists(key,
              key in pod.metadata.?labels.orValue({})))
          && !pod.spec.?schedulingGates.orValue([]).exists(gate,
            gate.name == 'kueue.x-k8s.io/admission'))
    - name: static
      expression: >-
        variables.versions.map(pod,
          'kubernetes.io/config.mirror' in pod.metadata.?annotations.orValue({})
          || pod.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.kind == 'Node' && owner.?controller.orValue(false)))
    - name: written
      expression: >-
        ['gangsat.io/plan', 'gangsat.io/waiting', 'gangsat.io/report', 'gangsat.io/timers'].filter(key,
          object.metadata.?annotations[?key].hasValue() && (variables.created
            || object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]))
  validations:
    - expression: >-
        !variables.created || object.spec.schedulerName != 'gangsat-bootstrap'
        || variables.administrator
      message: "spec.schedulerName: gangsat-bootstrap ignores holds and gangs, and is for administrators"
    - expression: >-
        !variables.created || object.spec.?priorityClassName.orValue('') != 'gangsat'
        || variables.administrator
      message: "spec.priorityClassName: gangsat is for gangsat's own pods"
    - expression: >-
        !variables.static[0] || (!variables.created && variables.static[1]) || variables.administrator
      message: only a node may mark a pod as its own, by kubernetes.io/config.mirror or an owner reference
    # A pod that is restored from a backup, or copied, honestly comes with these.
    - expression: >-
        size(variables.written) == 0 || variables.created || variables.administrator
      messageExpression: "'only gangsat may write the annotation ' + variables.written[0]"
---
# Source: gangsat/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gangsat-jobs
  labels: {app.kubernetes.io/name: gangsat}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["gangsat-system","kube-system"]
    resourceRules:
      - apiGroups: ["", apps, batch, jobset.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources:
          [replicationcontrollers, daemonsets, deployments, replicasets, statefulsets, cronjobs, jobs, jobsets]
  failurePolicy: Fail
  matchConditions:
    - name: not-trusted
      expression: >-
        !(request.userInfo.username in ["system:serviceaccount:gangsat-system:gangsat","system:serviceaccount:kueue-system:kueue-controller-manager"])
        && !('system:nodes' in request.userInfo.?groups.orValue([]))
  variables:
    # Last in each rule, so that the authorizer is asked only about a request that breaks it.
    - name: administrator
      expression: authorizer.group('*').resource('*').check('*').allowed()
    - name: controller
      expression: >-
        request.userInfo.username in ["system:kube-controller-manager","system:serviceaccount:jobset-system:jobset-controller-manager"]
        || request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
    - name: kueueLabels
      expression: "['kueue.x-k8s.io/podset', 'kueue.x-k8s.io/cluster-queue-name']"
    - name: kueueAnnotation
      expression: "'kueue.x-k8s.io/workload'"
    # The object as it would be, and then as it was, if it was.
    - name: versions
      expression: "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]"
    - name: marked
      expression: >-
        variables.versions.map(job,
          (has(job.spec.replicatedJobs) ? job.spec.replicatedJobs.map(each, each.template)
            : has(job.spec.jobTemplate) ? [job.spec.jobTemplate] : [job]
          ).filter(each,
            each.?spec.?template.?metadata.?annotations[?variables.kueueAnnotation].hasValue()
            || variables.kueueLabels.exists(key,
              each.?spec.?template.?metadata.?labels[?key].hasValue())).size())
    - name: written
      expression: >-
        ['gangsat.io/fitted', 'gangsat.io/requeues'].filter(key,
          object.metadata.?annotations[?key].hasValue() && (oldObject == null
            || object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]))
        + ['gangsat.io/suspended'].filter(key,
          object.metadata.?labels[?key].hasValue() && (oldObject == null
            || object.metadata.?labels[?key] != oldObject.metadata.?labels[?key]))
  validations:
    - expression: >-
        size(variables.written) == 0 || oldObject == null || variables.controller
        || variables.administrator
      messageExpression: "'only gangsat may write ' + variables.written[0]"
---
# Source: gangsat/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gangsat-users
  labels: {app.kubernetes.io/name: gangsat}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["gangsat-system","kube-system"]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, replicasets, statefulsets]}
      - apiGroups:
          [batch, batch.volcano.sh, jobset.x-k8s.io, kubeflow.org, leaderworkerset.x-k8s.io, ray.io, scheduling.gangsat.io,
           scheduling.k8s.io, scheduling.run.ai, scheduling.volcano.sh, scheduling.x-k8s.io, sparkoperator.k8s.io,
           trainer.kubeflow.org]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: ["*"]
        scope: Namespaced
  failurePolicy: Fail
  matchConditions:
    - name: not-trusted
      expression: >-
        !(request.userInfo.username in ["system:serviceaccount:gangsat-system:gangsat","system:serviceaccount:kueue-system:kueue-controller-manager"])
        && !('system:nodes' in request.userInfo.?groups.orValue([]))
  variables:
    # Last in each rule, so that the authorizer is asked only about a request that breaks it.
    - name: administrator
      expression: authorizer.group('*').resource('*').check('*').allowed()
    - name: controller
      expression: >-
        request.userInfo.username in ["system:kube-controller-manager","system:serviceaccount:jobset-system:jobset-controller-manager"]
        || request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
    - name: kueueLabels
      expression: "['kueue.x-k8s.io/podset', 'kueue.x-k8s.io/cluster-queue-name']"
    - name: kueueAnnotation
      expression: "'kueue.x-k8s.io/workload'"
    # The object as it would be, and then as it was, if it was.
    - name: versions
      expression: "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]"
    # gangsat reads the name only from an object that no other controls.
    - name: users
      expression: >-
        variables.versions.map(each,
          each.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
            ? '' : each.metadata.?annotations[?'gangsat.io/user'].orValue(''))
  validations:
    - expression: >-
        variables.users[0] in ['', request.userInfo.username]
        || (oldObject != null && variables.users[0] == variables.users[1])
        || variables.controller || variables.administrator
      messageExpression: >-
        'metadata.annotations.gangsat.io/user: may only be your own name, ' + request.userInfo.username
---
# Source: gangsat/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gangsat-pods
  labels: {app.kubernetes.io/name: gangsat}
spec:
  policyName: gangsat-pods
  validationActions: ["Deny"]
---
# Source: gangsat/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gangsat-jobs
  labels: {app.kubernetes.io/name: gangsat}
spec:
  policyName: gangsat-jobs
  validationActions: ["Deny"]
---
# Source: gangsat/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gangsat-users
  labels: {app.kubernetes.io/name: gangsat}
spec:
  policyName: gangsat-users
  validationActions: ["Deny"]
