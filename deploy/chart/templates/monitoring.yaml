{{- $names := list }}
{{- range include "gangsat.instances" . | fromJsonArray }}
{{- $names = append $names .name }}
{{- end }}
{{- $labels := include "gangsat.labels" . | fromYaml }}
{{- if (.Values.serviceMonitor).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: gangsat
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict) (.Values.serviceMonitor.labels | default dict) $labels | toJson }}
spec:
  jobLabel: app.kubernetes.io/name  # so that `job` is the instance's name
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: {{ toJson $names }}}
  endpoints:
    - {port: metrics, interval: {{ .Values.serviceMonitor.interval | default "30s" }}}
{{- end }}
{{- if (.Values.prometheusRule).enabled }}
{{- $text := required "the chart's link to monitoring is broken" (.Files.Get "monitoring/alerts.yaml") }}
{{- if .Values.pools }}{{/* Only a rule that names a pool can miss it while another is scraped. */}}
{{- $missing := list }}
{{- range $names }}
{{- $missing = append $missing (printf "absent(gangsat_leader{job=%q})" .) }}
{{- end }}
{{- $text = replace "absent(gangsat_leader)" (join " or " $missing) $text }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: gangsat
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict) (.Values.prometheusRule.labels | default dict) $labels | toJson }}
spec:
  {{- fromYaml $text | toYaml | nindent 2 }}
{{- end }}
