{{- if .Values.vaultConnection.spec }}
{{- $name := include "secretsource.fullname" . }}
{{- $labels := include "secretsource.labels" . | fromYaml }}
{{- $connection := dict "apiVersion" "secretsource.dev/v1" "kind" "VaultConnection" "spec" .Values.vaultConnection.spec }}
{{- $applier := include "secretsource.connectionApplier" . }}
{{- if ne $applier "helm" }}
{{- /* Helm's own annotations let any version of the chart adopt it. The labels for the instance and the version are
       left out: Argo CD may prune by the first, and the second would make that adoption conflict. */}}
{{- $annotations := dict
      "helm.sh/resource-policy" "keep"
      "meta.helm.sh/release-name" .Release.Name
      "meta.helm.sh/release-namespace" .Release.Namespace }}
{{- if eq $applier "controller" }}
{{- $_ := set $annotations "secretsource.dev/applied-by" "controller" }}
{{- end }}
{{- $_ := set $connection "metadata" (dict
      "name" .Values.vaultConnection.name
      "labels" (omit $labels "app.kubernetes.io/instance" "app.kubernetes.io/version")
      "annotations" $annotations) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-connection
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
data:
  checksum: {{ include "secretsource.connectionChecksum" . | quote }}
  connection.json: {{ toJson $connection | toJson }}
{{- end }}
{{- if ne $applier "controller" }}
{{- $metadata := dict "name" .Values.vaultConnection.name "labels" $labels }}
{{- /* One that began as a hook is missing from the release's first revision, so a rollback to that would delete it. */}}
{{- $live := include "secretsource.liveConnectionAnnotations" . | fromJson }}
{{- if or (hasKey $live "helm.sh/hook") (hasKey $live "helm.sh/resource-policy") }}
{{- $_ := set $metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- end }}
---
{{ set $connection "metadata" $metadata | toYaml }}
{{- end }}
{{- end }}
