{{- define "gangsat.afterUninstall" -}}
name: gangsat-resume
labels: {app.kubernetes.io/name: gangsat-resume}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
# Once gangsat is gone, this resumes the jobs that it was just requeueing.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ quote .Release.Namespace }}
  {{- include "gangsat.afterUninstall" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gangsat.afterUninstall" . | nindent 2 }}
rules:
  {{- include "gangsat.jobRules" "[list, patch]" | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "gangsat.afterUninstall" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gangsat-resume}
subjects:
  - {kind: ServiceAccount, name: gangsat-resume, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ quote .Release.Namespace }}
  {{- include "gangsat.afterUninstall" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  ttlSecondsAfterFinished: 600
  template:
    spec:
      serviceAccountName: gangsat-resume
      restartPolicy: Never
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toJson }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- include "gangsat.podSecurity" . | nindent 6 }}
      containers:
        - name: gangsat
          image: {{ quote .Values.image }}
          args: [resume]
          {{- include "gangsat.confined" . | nindent 10 }}
