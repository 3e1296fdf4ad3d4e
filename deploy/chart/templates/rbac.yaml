{{- $beside := eq .Values.mode "second-scheduler" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gangsat
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "gangsat.labels" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gangsat
  labels: {{ include "gangsat.labels" . }}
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
  {{- include "gangsat.jobRules" "[patch]" | nindent 2 }}
{{- $roles := dict "gangsat" "gangsat" }}
{{- if $beside }}
{{- $_ := set $roles "gangsat-kube-scheduler" "system:kube-scheduler" }}
{{- $_ := set $roles "gangsat-volume-scheduler" "system:volume-scheduler" }}
{{- end }}
{{- range $binding, $role := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $binding }}
  labels: {{ include "gangsat.labels" $ }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {{ include "gangsat.subject" $ }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gangsat
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "gangsat.labels" . }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]  # cannot be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      {{- range include "gangsat.instances" . | fromJsonArray }}
      - {{ .name }}
      {{- if $beside }}
      - {{ .name }}-scheduler
      {{- end }}
      {{- end }}
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gangsat
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "gangsat.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gangsat}
subjects:
  - {{ include "gangsat.subject" . }}
{{- if not $beside }}
---
# The bootstrap scheduler has kube-scheduler's credentials, and a Lease of its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gangsat-bootstrap
  namespace: kube-system
  labels: {{ include "gangsat.labels" . }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gangsat-bootstrap]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gangsat-bootstrap
  namespace: kube-system
  labels: {{ include "gangsat.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gangsat-bootstrap}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-scheduler"}
{{- end }}
