{{/* docs/concepts/security.md gives the reason for each rule. */}}
{{- define "secretsource.rules.cluster" -}}
- apiGroups: [secretsource.dev]
  resources: [vaultconnections, awsconnections]
  verbs: [list, watch]
{{- if .Values.rbac.clusterTargets }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [get, list, watch, patch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch, patch]
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  verbs: [get, list, watch, patch]
{{- end }}
{{- end -}}

{{/* A release for one namespace serves no ClusterSecretSource, and reports on no connection. */}}
{{- define "secretsource.rules.allNamespaces" -}}
- apiGroups: [secretsource.dev]
  resources: [clustersecretsources]
  verbs: [get, list, watch]
- apiGroups: [secretsource.dev]
  resources: [clustersecretsources/status, vaultconnections/status, awsconnections/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
{{- if .Values.rbac.deleteSecrets }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [delete]
{{- end }}
{{- end -}}

{{- define "secretsource.rules.namespaced" -}}
- apiGroups: [secretsource.dev]
  resources: [secretsources]
  verbs: [get, list, watch]
- apiGroups: [secretsource.dev]
  resources: [secretsources/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get, list, watch, create, patch]
{{- /* The only Secrets that the controller deletes are copies. But where the admission plugin
       OwnerReferencesPermissionEnforcement is on, only somebody who may delete an object may change its owner references. */}}
{{- if .Values.rbac.deleteSecrets }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [delete]
{{- end }}
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets]
  verbs: [get, list, patch]
- apiGroups: [argoproj.io]
  resources: [rollouts]
  verbs: [get, list, patch]
- apiGroups: [""]
  resources: [services]
  verbs: [get]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- /* RBAC knows no patterns in resourceNames, and takes their absence for every name. */}}
{{- with .Values.rbac.tokenServiceAccounts }}
- apiGroups: [""]
  resources: [serviceaccounts/token]
  {{- if not (has "*" .) }}
  {{- if contains "*" (join "," .) }}
  {{- fail "rbac.tokenServiceAccounts: RBAC cannot match a part of a name; list whole names, or \"*\" for all" }}
  {{- end }}
  resourceNames: {{ toJson . }}
  {{- end }}
  verbs: [create]
{{- end }}
{{- end -}}

{{- define "secretsource.rules.leases" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames:
    {{- range include "secretsource.shards" . | fromJsonArray }}
    - {{ quote .fullname }}
    {{- end }}
  verbs: [get, watch, update]
{{- /* RBAC cannot limit a creation by name. */}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
{{- end -}}

{{- define "secretsource.rules.connection" -}}
- apiGroups: [secretsource.dev]
  resources: [vaultconnections]
  resourceNames: [{{ quote .Values.vaultConnection.name }}]
  verbs: [get, create, update, patch]
{{- end -}}

{{- define "secretsource.rules.connectionManifest" -}}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ include "secretsource.fullname" . }}-connection]
  verbs: [get]
{{- end -}}

{{- if .Values.rbac.create }}
{{- $name := include "secretsource.fullname" . }}
{{- $cluster := include "secretsource.rules.cluster" . }}
{{- $namespaced := include "secretsource.rules.namespaced" . }}
{{- $roles := list (dict "name" (printf "%s-leases" $name) "namespace" .Release.Namespace "rules" (include "secretsource.rules.leases" .)) }}
{{- if .Values.watchNamespace }}
{{- $roles = append $roles (dict "name" $name "rules" $cluster) }}
{{- $roles = append $roles (dict "name" $name "namespace" .Values.watchNamespace "rules" $namespaced) }}
{{- else }}
{{- $allNamespaces := include "secretsource.rules.allNamespaces" . }}
{{- $roles = append $roles (dict "name" $name "rules" (printf "%s\n%s\n%s" $cluster $allNamespaces $namespaced)) }}
{{- end }}
{{- if include "secretsource.controllerAppliesConnection" . }}
{{- $connection := printf "%s-connection" $name }}
{{- $roles = append $roles (dict "name" $connection "rules" (include "secretsource.rules.connection" .)) }}
{{- $roles = append $roles (dict "name" $connection "namespace" .Release.Namespace "rules" (include "secretsource.rules.connectionManifest" .)) }}
{{- end }}
{{- range $roles }}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "secretsource.labels" $ | nindent 4 }}
rules: {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "secretsource.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "secretsource.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
