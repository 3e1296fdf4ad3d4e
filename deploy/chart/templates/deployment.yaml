{{- define "gangsat.deployment" -}}
{{- $beside := eq .Values.mode "second-scheduler" -}}
{{- if $beside -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Values.name }}-scheduler
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "gangsat.labels" . }}
data:
  config.yaml: |
    {{- include "gangsat.schedulerConfig" . | nindent 4 }}
---
{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Values.name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "gangsat.labels" . }}
  {{- if $beside }}
  annotations: {app.kubernetes.io/component: scheduler}
  {{- end }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{ include "gangsat.labels" . }}
  template:
    metadata:
      labels: {{ include "gangsat.labels" . }}
      {{- if or $beside .Values.podAnnotations }}
      annotations:
        {{- range $key, $value := omit (.Values.podAnnotations | default dict) "checksum/config" }}
        {{ quote $key }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
        {{- end }}
      {{- end }}
      {{- if $beside }}
        # kube-scheduler reads its configuration only once.
        checksum/config: {{ include "gangsat.schedulerConfig" . | fromYaml | toJson | sha256sum | quote }}
      {{- end }}
    spec:
      # Never a scheduler that calls gangsat: these pods would wait for themselves.
      schedulerName: {{ $beside | ternary "default-scheduler" "gangsat-bootstrap" }}
      serviceAccountName: gangsat
      priorityClassName: gangsat
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      nodeSelector: {{ merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toJson }}
      {{- if or .Values.tolerations (not $beside) }}
      tolerations:
        {{- if not $beside }}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        {{- end }}
        {{- range .Values.tolerations }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{ include "gangsat.labels" . }}
      {{- include "gangsat.podSecurity" . | nindent 6 }}
      containers:
        - name: gangsat
          image: {{ quote .Values.image }}
          args:
            - serve
            - --probe-port=8080
            - --lease-namespace={{ .Release.Namespace }}
            {{- if ne .Values.name "gangsat" }}
            - --lease-name={{ .Values.name }}
            {{- end }}
            - --protected-namespace={{ .Release.Namespace }}
            {{- if $beside }}
            - --probe-host=$(POD_IP)
            - --beside-lease={{ .Release.Namespace }}/{{ .Values.name }}-scheduler
            {{- else }}
            - --host=$(POD_IP)  # also the address that followers forward to
            - --port=8888
            - --tls-cert=/etc/gangsat/tls/tls.crt
            - --tls-key=/etc/gangsat/tls/tls.key
            - --tls-client-ca=/etc/gangsat/tls/ca.crt
            {{- end }}
            {{- range include "gangsat.schedulerNames" . | fromJsonArray }}
            - --scheduler-name={{ . }}
            {{- end }}
            {{- with .Values.pool }}
            - {{ print "--node-selector=" . | quote }}
            {{- end }}
            {{- with .Values.topology }}
            - {{ print "--topology=" (join "," .) | quote }}
            {{- end }}
            {{- if eq .Values.victimCost "work" }}
            - --victim-cost=work
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: metrics, containerPort: 8080}
            {{- if not $beside }}
            - {name: webhooks, containerPort: 8888}
            {{- end }}
          {{- include "gangsat.alive" . | nindent 10 }}
          readinessProbe:
            httpGet: {path: /readyz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          {{- include "gangsat.confined" . | nindent 10 }}
          {{- if not $beside }}
          volumeMounts:
            - {name: tls, mountPath: /etc/gangsat/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: {{ quote .Values.tlsSecret }}, defaultMode: 288}  # 0440
          {{- else }}
        - name: kube-scheduler
          image: {{ include "gangsat.schedulerImage" . | quote }}
          command:
            - kube-scheduler
            - --config=/etc/gangsat/scheduler/config.yaml
            - --authentication-skip-lookup=true
            # It does not wake a pod when the one whose anti-affinity repelled it is evicted.
            - --pod-max-in-unschedulable-pods-duration=30s
            {{- if include "gangsat.betaDevices" . }}
            - --feature-gates=DynamicResourceAllocation=true
            {{- end }}
            {{- range .Values.scheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          # These probe gangsat. A scheduler whose gangsat stays down is stopped, so that its Lease
          # passes to the other pod.
          {{- include "gangsat.alive" . | nindent 10 }}
          readinessProbe:
            httpGet: {path: /healthz, port: 10259, scheme: HTTPS}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.scheduler.resources | nindent 12 }}
          {{- include "gangsat.confined" . | nindent 10 }}
          volumeMounts:
            - {name: scheduler, mountPath: /etc/gangsat/scheduler, readOnly: true}
      volumes:
        - name: scheduler
          configMap: {name: {{ .Values.name }}-scheduler}
          {{- end }}
{{- end }}
{{- include "gangsat.each" (list . "gangsat.deployment") }}
