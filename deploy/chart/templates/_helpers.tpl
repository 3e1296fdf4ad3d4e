{{- define "gangsat.labels" -}}
{app.kubernetes.io/name: {{ .Values.name | default "gangsat" }}}
{{- end }}

{{/*
The values of each instance, as JSON: one for each of `pools`, or else the only one.
Each has a `name`, and `nodes` if it is one of `pools`.
*/}}
{{- define "gangsat.instances" -}}
{{- $all := list }}
{{- $schedulers := list }}
{{- range $pool := .Values.pools }}
{{- if or $.Values.pool $.Values.extraSchedulerNames (ne $.Values.mode "second-scheduler") }}
{{- fail "pools: needs mode second-scheduler, and replaces pool and the top extraSchedulerNames" }}
{{- end }}
{{- $terms := list }}
{{- range $key, $value := $pool.nodes }}
{{- $terms = append $terms (print $key "=" $value) }}
{{- end }}
{{- range $other := $all }}
{{- $apart := false }}
{{- range $key, $value := $pool.nodes }}
{{- $apart = or $apart (and (hasKey $other.nodes $key) (ne (get $other.nodes $key) $value)) }}
{{- end }}
{{- if not $apart }}
{{- fail (printf "pools: %s and %s could share nodes; give them different values of one label" $other.name $pool.name) }}
{{- end }}
{{- end }}
{{- range prepend ($pool.extraSchedulerNames | default list) $pool.name | uniq }}
{{- if has . $schedulers }}
{{- fail (printf "pools: two of them have the scheduler name %s" .) }}
{{- end }}
{{- $schedulers = append $schedulers . }}
{{- end }}
{{- $values := deepCopy $.Values }}
{{- range $key, $value := $pool }}
{{- $_ := set $values $key $value }}
{{- end }}
{{- $_ := set $values "pool" (join "," $terms) }}
{{- $_ := set $values "extraArgs" (concat $.Values.extraArgs ($pool.extraArgs | default list)) }}
{{- $all = append $all $values }}
{{- end }}
{{- $all | default (list (set (deepCopy .Values) "name" "gangsat")) | toJson }}
{{- end }}

{{/* Renders the named template once for each instance. Takes (list $ NAME). */}}
{{- define "gangsat.each" -}}
{{- $top := first . }}
{{- $template := last . }}
{{- range include "gangsat.instances" $top | fromJsonArray }}
---
{{ include $template (dict "Values" . "Release" $top.Release "Files" $top.Files "Capabilities" $top.Capabilities) }}
{{- end }}
{{- end }}

{{- define "gangsat.subject" -}}
{kind: ServiceAccount, name: gangsat, namespace: {{ quote .Release.Namespace }}}
{{- end }}

{{- define "gangsat.schedulerNames" -}}
{{- $first := eq .Values.mode "second-scheduler" | ternary .Values.name "default-scheduler" }}
{{- prepend .Values.extraSchedulerNames $first | uniq | toJson }}
{{- end }}

{{/* The shipped file, with this release's namespace and profiles. */}}
{{- define "gangsat.schedulerConfig" -}}
{{- $text := .Files.Get "scheduler-config/second-scheduler.yaml" }}
{{- $config := required "the chart's link to scheduler-config is broken" $text | fromYaml }}
{{- $profile := .Values.scheduler.profile | default dict }}
{{- with .Values.nodes }}{{/* Lone pods keep to the pool too. */}}
{{- $terms := list }}
{{- range $key, $value := . }}
{{- $terms = append $terms (dict "key" $key "operator" "In" "values" (list $value)) }}
{{- end }}
{{- $required := dict "nodeSelectorTerms" (list (dict "matchExpressions" $terms)) }}
{{- $args := dict "addedAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" $required) }}
{{- $others := list }}
{{- range $profile.pluginConfig }}
{{- if eq .name "NodeAffinity" }}
{{- fail "scheduler.profile: with pools, the chart configures NodeAffinity" }}
{{- end }}
{{- $others = append $others . }}
{{- end }}
{{- $profile = set (deepCopy $profile) "pluginConfig" (append $others (dict "name" "NodeAffinity" "args" $args)) }}
{{- end }}
{{- $profiles := list }}
{{- range include "gangsat.schedulerNames" . | fromJsonArray }}
{{- $profiles = append $profiles (merge (dict "schedulerName" .) $profile) }}
{{- end }}
{{- $_ := set $config "profiles" $profiles }}
{{- with .Values.scheduler.packingWeight }}
{{- $_ := set (first $config.extenders) "weight" . }}
{{- end }}
{{- if semverCompare "<1.34.0-0" (include "gangsat.schedulerRelease" .) }}{{/* As the file says. */}}
{{- $_ := set $config "podMaxBackoffSeconds" 2 }}
{{- end }}
{{- $_ := set $config.leaderElection "resourceNamespace" .Release.Namespace }}
{{- $_ := set $config.leaderElection "resourceName" (print .Values.name "-scheduler") }}
{{- toYaml $config }}
{{- end }}

{{/*
The cluster's release, as v1.33.5. Managed clusters report v1.33.5-gke.100, and Argo CD 1.33.
Empty if it may be the one that Helm makes up when it has no cluster, which always ends in .0.
*/}}
{{- define "gangsat.clusterRelease" -}}
{{- $given := .Capabilities.KubeVersion.Version }}
{{- $discovered := .Capabilities.APIVersions.Has "v1/Pod" }}
{{- if or $discovered (not (regexMatch "^v?[0-9]+[.][0-9]+[.]0$" $given)) }}
{{- with regexFind "[0-9]+[.][0-9]+([.][0-9]+)?" $given | semver }}v{{ .Major }}.{{ .Minor }}.{{ .Patch }}{{ end }}
{{- end }}
{{- end }}

{{- define "gangsat.schedulerRelease" -}}
{{- $release := regexFind "^v?[0-9]+[.][0-9]+[.][0-9]+" .Values.scheduler.tag | default (include "gangsat.clusterRelease" .) }}
{{- required "the cluster's release is not known, and kube-scheduler must match it: pass --kube-version 1.33.5 or --set scheduler.tag=v1.33.5, with your own release" $release }}
{{- end }}

{{- define "gangsat.schedulerImage" -}}
{{- .Values.scheduler.repository }}:{{ .Values.scheduler.tag | default (include "gangsat.schedulerRelease" .) }}
{{- end }}

{{/* Not empty if the cluster serves devices, and this release of kube-scheduler needs a gate for them. */}}
{{- define "gangsat.betaDevices" -}}
{{- if semverCompare ">=1.32.0-0, <1.34.0-0" (include "gangsat.schedulerRelease" .) }}
{{- range list "v1beta1" "v1beta2" }}
{{- if $.Capabilities.APIVersions.Has (printf "resource.k8s.io/%s/ResourceClaim" .) }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "gangsat.podSecurity" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The kinds of job that gangsat suspends, as a role's rules with these verbs. */}}
{{- define "gangsat.jobRules" -}}
- apiGroups: [batch]
  resources: [jobs]
  verbs: {{ . }}
- apiGroups: [batch]
  resources: [jobs/status]
  verbs: [patch]
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: {{ . }}
- apiGroups: [kubeflow.org]
  resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
  verbs: {{ . }}
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs]
  verbs: {{ . }}
- apiGroups: [ray.io]
  resources: [rayclusters, rayjobs]
  verbs: {{ . }}
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: {{ . }}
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

{{/* In CEL: the pod has its node already, or will get it from its DaemonSet. */}}
{{- define "gangsat.tiedToNode" -}}
has(object.spec.nodeName) || object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
{{- end }}
