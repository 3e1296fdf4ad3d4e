{{- define "gangsat.network" -}}
{{- $beside := eq .Values.mode "second-scheduler" -}}
# Finds every replica for Prometheus, also one that is not ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Values.name }}-metrics
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "gangsat.labels" . }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ include "gangsat.labels" . }}
  ports:
    - {name: metrics, port: 8080}
{{- if not $beside }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Values.name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "gangsat.labels" . }}
spec:
  {{- with .Values.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {{ include "gangsat.labels" . }}
  ports:
    - {name: webhooks, port: 8888}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Values.name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "gangsat.labels" . }}
spec:
  podSelector:
    matchLabels: {{ include "gangsat.labels" . }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8080}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- if not $beside }}
    - ports: [{port: 8888}]
      {{- with .Values.networkPolicy.schedulerFrom }}
      from:
        - podSelector:
            matchLabels: {{ include "gangsat.labels" $ }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  egress:
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
    {{- if not $beside }}
    - ports: [{port: 8888}]
      to:
        - podSelector:
            matchLabels: {{ include "gangsat.labels" . }}
    {{- end }}
{{- end }}
{{- end }}
{{- include "gangsat.each" (list . "gangsat.network") }}
