{{/* `admissionPolicy` as JSON. After --reuse-values, Helm leaves out the defaults of newer values. */}}
{{- define "gangsat.guard" -}}
{{- $all := dict "basic" true "enabled" false "actions" (list "Deny") "exemptNamespaces" (list "kube-system") }}
{{- $_ := set $all "trustedUsers" (list "system:serviceaccount:kueue-system:kueue-controller-manager") }}
{{- $_ := set $all "controllers" (list "system:serviceaccount:jobset-system:jobset-controller-manager") }}
{{- range $key, $value := .Values.admissionPolicy }}
{{- $_ := set $all $key $value }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* Takes (list $ NAME). */}}
{{- define "gangsat.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ last . }}
  labels: {{ include "gangsat.labels" (first .) }}
spec:
  policyName: {{ last . }}
  validationActions: {{ (include "gangsat.guard" (first .) | fromJson).actions | toJson }}
{{- end }}

{{/* What the policies start with: where and whom they check, and their shared variables. */}}
{{- define "gangsat.policyScope" -}}
{{- $policy := include "gangsat.guard" . | fromJson }}
{{- $own := printf "system:serviceaccount:%s:gangsat" .Release.Namespace -}}
failurePolicy: Fail
matchConditions:
  - name: not-trusted
    expression: >-
      !(request.userInfo.username in {{ prepend $policy.trustedUsers $own | toJson }})
      && !('system:nodes' in request.userInfo.?groups.orValue([]))
variables:
  # Last in each rule, so that the authorizer is asked only about a request that breaks it.
  - name: administrator
    expression: authorizer.group('*').resource('*').check('*').allowed()
  - name: controller
    expression: >-
      request.userInfo.username in {{ prepend $policy.controllers "system:kube-controller-manager" | toJson }}
      || request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
  - name: kueueLabels
    expression: "['kueue.x-k8s.io/podset', 'kueue.x-k8s.io/cluster-queue-name']"
  - name: kueueAnnotation
    expression: "'kueue.x-k8s.io/workload'"
  # The object as it would be, and then as it was, if it was.
  - name: versions
    expression: "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]"
{{- end }}

{{- define "gangsat.checkedNamespaces" -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ prepend (include "gangsat.guard" . | fromJson).exemptNamespaces .Release.Namespace | uniq | toJson }}
{{- end }}

{{/* The kinds that gangsat.io/user is read from. Takes the operations. */}}
{{- define "gangsat.namingUsers" -}}
resourceRules:
  - {apiGroups: [""], apiVersions: [v1], operations: {{ . }}, resources: [pods]}
  - {apiGroups: [apps], apiVersions: [v1], operations: {{ . }}, resources: [deployments, replicasets, statefulsets]}
  - apiGroups:
      [batch, batch.volcano.sh, jobset.x-k8s.io, kubeflow.org, leaderworkerset.x-k8s.io, ray.io, scheduling.gangsat.io,
       scheduling.k8s.io, scheduling.run.ai, scheduling.volcano.sh, scheduling.x-k8s.io, sparkoperator.k8s.io,
       trainer.kubeflow.org]
    apiVersions: ["*"]
    operations: {{ . }}
    resources: ["*"]
    scope: Namespaced
{{- end }}

{{- $guard := include "gangsat.guard" . | fromJson }}
{{- $release := include "gangsat.clusterRelease" . | default (regexFind "^v?[0-9]+[.][0-9]+[.][0-9]+" .Values.scheduler.tag) }}
{{- $served := $release | default .Capabilities.KubeVersion.Version | semverCompare ">=1.30.0-0" }}
{{- if and $guard.enabled (not $served) }}
{{- fail "admissionPolicy: needs Kubernetes 1.30 or later" }}
{{- end }}
{{- if and $served (or $guard.basic $guard.enabled) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gangsat-pods
  labels: {{ include "gangsat.labels" . }}
spec:
  matchConstraints:
    {{- include "gangsat.checkedNamespaces" . | nindent 4 }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  {{- include "gangsat.policyScope" . | nindent 2 }}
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
    {{- if $guard.enabled }}
    # A controller copies Kueue's marks from a template, which gangsat-jobs has checked. Templates
    # may hold `managed`, but Kueue then gates their pods.
    - expression: >-
        !variables.admitted[0] || (variables.created
          ? variables.controller && !(variables.managed in object.metadata.?labels.orValue({}))
          : variables.admitted[1])
        || variables.administrator
      message: >-
        only Kueue may mark a pod as admitted, by kueue.x-k8s.io/workload, podset, cluster-queue-name
        or managed, or lift its admission gate
    {{- end }}
    - expression: >-
        !variables.static[0] || (!variables.created && variables.static[1]) || variables.administrator
      message: only a node may mark a pod as its own, by kubernetes.io/config.mirror or an owner reference
    # A pod that is restored from a backup, or copied, honestly comes with these.
    - expression: >-
        size(variables.written) == 0 {{ if not $guard.enabled }}|| variables.created {{ end }}|| variables.administrator
      messageExpression: "'only gangsat may write the annotation ' + variables.written[0]"
    {{- if and $guard.enabled (eq .Values.mode "second-scheduler") }}
    # For clusters without routing.yaml's policy, whose exceptions these are too.
    - expression: >-
        !variables.created || object.spec.schedulerName != 'default-scheduler'
        || !has(namespaceObject.metadata.labels)
        || !('gangsat.io/scheduler' in namespaceObject.metadata.labels)
        || {{ include "gangsat.tiedToNode" . }}
      messageExpression: >-
        'set spec.schedulerName to ' + namespaceObject.metadata.labels['gangsat.io/scheduler']
        + ', as the label gangsat.io/scheduler of this namespace asks'
    {{- end }}
---
{{ include "gangsat.policyBinding" (list . "gangsat-pods") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gangsat-jobs
  labels: {{ include "gangsat.labels" . }}
spec:
  matchConstraints:
    {{- include "gangsat.checkedNamespaces" . | nindent 4 }}
    resourceRules:
      - apiGroups: ["", apps, batch, jobset.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources:
          [replicationcontrollers, daemonsets, deployments, replicasets, statefulsets, cronjobs, jobs, jobsets]
  {{- include "gangsat.policyScope" . | nindent 2 }}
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
    {{- if $guard.enabled }}
    - expression: >-
        variables.marked[0] <= (oldObject == null ? 0 : variables.marked[1])
        || variables.controller || variables.administrator
      message: >-
        only Kueue may put kueue.x-k8s.io/workload, podset or cluster-queue-name in a pod template
    {{- end }}
    - expression: >-
        size(variables.written) == 0 {{ if not $guard.enabled }}|| oldObject == null {{ end }}|| variables.controller
        || variables.administrator
      messageExpression: "'only gangsat may write ' + variables.written[0]"
---
{{ include "gangsat.policyBinding" (list . "gangsat-jobs") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gangsat-users
  labels: {{ include "gangsat.labels" . }}
spec:
  matchConstraints:
    {{- include "gangsat.checkedNamespaces" . | nindent 4 }}
    {{- include "gangsat.namingUsers" "[CREATE, UPDATE]" | nindent 4 }}
  {{- include "gangsat.policyScope" . | nindent 2 }}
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
{{ include "gangsat.policyBinding" (list . "gangsat-users") }}
{{- $mutating := "" }}
{{- range list "v1alpha1" "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
{{- $mutating = . }}
{{- end }}
{{- end }}
{{- if $mutating }}
---
apiVersion: admissionregistration.k8s.io/{{ $mutating }}
kind: MutatingAdmissionPolicy
metadata:
  name: gangsat-users
  labels: {{ include "gangsat.labels" . }}
spec:
  failurePolicy: Ignore  # a job without a name only shares its turn
  reinvocationPolicy: Never
  matchConstraints:
    {{- include "gangsat.checkedNamespaces" . | nindent 4 }}
    {{- include "gangsat.namingUsers" "[CREATE]" | nindent 4 }}
  matchConditions:
    - name: names-nobody
      expression: "!object.metadata.?annotations[?'gangsat.io/user'].hasValue()"
    - name: not-controlled
      expression: "!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.metadata.annotations)
            ? [JSONPatch{op: 'add', path: '/metadata/annotations/gangsat.io~1user', value: request.userInfo.username}]
            : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {'gangsat.io/user': request.userInfo.username} }]
---
apiVersion: admissionregistration.k8s.io/{{ $mutating }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gangsat-users
  labels: {{ include "gangsat.labels" . }}
spec:
  policyName: gangsat-users
{{- end }}
{{- end }}
