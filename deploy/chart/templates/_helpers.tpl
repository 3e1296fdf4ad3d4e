{{- define "gangsat.labels" -}}
{app.kubernetes.io/name: gangsat}
{{- end }}

{{- define "gangsat.subject" -}}
{kind: ServiceAccount, name: gangsat, namespace: {{ quote .Release.Namespace }}}
{{- end }}

{{- define "gangsat.schedulerNames" -}}
{{- $first := eq .Values.mode "second-scheduler" | ternary "gangsat" "default-scheduler" }}
{{- prepend .Values.extraSchedulerNames $first | uniq | toJson }}
{{- end }}

{{/* The shipped file, with this release's namespace and profiles. */}}
{{- define "gangsat.schedulerConfig" -}}
{{- $text := .Files.Get "scheduler-config/second-scheduler.yaml" }}
{{- $config := required "the chart's link to scheduler-config is broken" $text | fromYaml }}
{{- $profiles := list }}
{{- range include "gangsat.schedulerNames" . | fromJsonArray }}
{{- $profiles = append $profiles (merge (dict "schedulerName" .) ($.Values.scheduler.profile | default dict)) }}
{{- end }}
{{- $_ := set $config "profiles" $profiles }}
{{- with .Values.scheduler.packingWeight }}
{{- $_ := set (first $config.extenders) "weight" . }}
{{- end }}
{{- $_ := set $config.leaderElection "resourceNamespace" .Release.Namespace }}
{{- toYaml $config }}
{{- end }}

{{/* Managed clusters report releases such as v1.33.5-gke.100. */}}
{{- define "gangsat.schedulerImage" -}}
{{- $release := regexFind "^v[0-9]+[.][0-9]+[.][0-9]+" .Capabilities.KubeVersion.Version }}
{{- .Values.scheduler.repository }}:{{ .Values.scheduler.tag | default $release }}
{{- end }}

{{- define "gangsat.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "gangsat.alive" -}}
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
{{- end }}
