{{- /* Templates, unlike a chart's crds/ folder, are upgraded. Deleting a CRD would delete every
       SecretSource, and the Secrets of those with `deletionPolicy: Delete`, so they are kept. */ -}}
{{- if .Values.crds.install }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $plural := list "secretsources" "clustersecretsources" "vaultconnections" "awsconnections" }}
{{- $path := printf "files/crds/%s.yaml" $plural }}
{{- $crd := $.Files.Get $path | required (printf "this copy of the chart lacks %s; fetch the chart again" $path) | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "secretsource.labels" $ | fromYaml) }}
{{- $_ := set $crd.metadata "annotations" $keep }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
