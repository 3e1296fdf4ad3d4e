{{- define "gangsat.route" -}}
{{- $version := "" }}
{{- range list "v1alpha1" "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
{{- $version = . }}
{{- end }}
{{- end }}
{{- if ne .Values.mode "second-scheduler" }}
{{- fail "routing: needs mode second-scheduler; in the other, every pod goes to gangsat already" }}
{{- else if not $version }}
{{- fail "routing: this cluster serves no MutatingAdmissionPolicy; see docs/admission.md" }}
{{- end }}
{{- $nodes := dict }}
{{- range splitList "," (nospace .Values.pool) | compact }}
{{- if not (regexMatch "^[-./_A-Za-z0-9]+==?[-._A-Za-z0-9]*$" .) }}
{{- fail (printf "routing: pool must be KEY=VALUE terms, which a pod's nodeSelector can hold, not %s" $.Values.pool) }}
{{- end }}
{{- $_ := set $nodes (splitList "=" . | first) (splitList "=" . | last) }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ .Values.name }}
  labels: {{ include "gangsat.labels" . }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector:
      matchLabels: {gangsat.io/scheduler: {{ .Values.name }}}
      matchExpressions:  # gangsat must never wait for itself, or for the cluster's own pods
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ list .Release.Namespace "kube-system" | uniq | toJson }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: names-no-other-scheduler
      expression: object.spec.schedulerName in ['default-scheduler', '{{ .Values.name }}']
    - name: not-tied-to-a-node
      expression: >-
        !({{ include "gangsat.tiedToNode" . }})
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: 'add', path: '/spec/schedulerName', value: '{{ .Values.name }}'}]
          {{- if $nodes }}
          + (has(object.spec.nodeSelector) ? [] : [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {} }])
          + (has(object.spec.tolerations) ? [] : [JSONPatch{op: 'add', path: '/spec/tolerations', value: []}])
          {{- end }}
          {{- range $key, $value := $nodes }}
          + (object.spec.?nodeSelector[?'{{ $key }}'].hasValue() ? [] : [
            JSONPatch{op: 'add', path: '/spec/nodeSelector/{{ replace "/" "~1" $key }}', value: '{{ $value }}'}])
          + [JSONPatch{op: 'add', path: '/spec/tolerations/-',
            value: {'key': '{{ $key }}', 'value': '{{ $value }}', 'effect': 'NoSchedule'} }]
          {{- end }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ .Values.name }}
  labels: {{ include "gangsat.labels" . }}
spec:
  policyName: {{ .Values.name }}
{{- end }}
{{- if (.Values.routing).enabled }}
{{- include "gangsat.each" (list . "gangsat.route") }}
{{- end }}
