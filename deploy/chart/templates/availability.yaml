{{- define "gangsat.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Values.name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "gangsat.labels" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ include "gangsat.labels" . }}
{{- end }}
{{- include "gangsat.each" (list . "gangsat.budget") }}
---
# The highest priority that needs no quota: some managed clusters ration the system classes.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gangsat
  labels: {{ include "gangsat.labels" . }}
value: 1000000000
description: For gangsat's own pods.
---
# kube-scheduler's share of a busy API server, not that of every other service account.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: gangsat
  labels: {{ include "gangsat.labels" . }}
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 800
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: gangsat, namespace: {{ quote .Release.Namespace }}}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
---
# A burst of binds must not cost the leader its Lease.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: gangsat-leader-election
  labels: {{ include "gangsat.labels" . }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: gangsat, namespace: {{ quote .Release.Namespace }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ quote .Release.Namespace }}]
