{{/* Short enough to leave room for a shard's name within 63 characters. */}}
{{- define "secretsource.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-secretsource" .Release.Name) (contains "secretsource" .Release.Name) -}}
{{- default $name .Values.fullnameOverride | trunc 42 | trimSuffix "-" -}}
{{- end -}}

{{- define "secretsource.serviceAccountName" -}}
{{- default (include "secretsource.fullname" .) .Values.serviceAccount.name -}}
{{- end -}}

{{- define "secretsource.username" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ include "secretsource.serviceAccountName" . }}
{{- end -}}

{{- define "secretsource.selectorLabels" -}}
app.kubernetes.io/name: secretsource
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "secretsource.labels" -}}
{{- $own := include "secretsource.selectorLabels" . | fromYaml -}}
{{- $_ := set $own "app.kubernetes.io/version" .Chart.AppVersion -}}
{{- $_ := set $own "app.kubernetes.io/managed-by" .Release.Service -}}
{{- toYaml (merge $own .Values.commonLabels) -}}
{{- end -}}

{{/* The Deployments to make, as JSON: one for each shard, or a single one. */}}
{{- define "secretsource.shards" -}}
{{- $name := include "secretsource.fullname" . -}}
{{- $shards := list -}}
{{- $seen := dict -}}
{{- range .Values.shards | default (list (dict "name" "all")) -}}
{{- range $field := list (printf "name %s" .name) (printf "selector %s" .selector) -}}
{{- if hasKey $seen $field -}}
{{- fail (printf "shards: two have the %s" $field) -}}
{{- end -}}
{{- $_ := set $seen $field true -}}
{{- end -}}
{{- $labels := include "secretsource.selectorLabels" $ | fromYaml -}}
{{- $shards = append $shards (dict
      "fullname" (ternary (printf "%s-%s" $name .name) $name (hasKey . "selector"))
      "labels" (set $labels "secretsource.dev/shard" .name)
      "selector" .selector
      "replicas" (ternary .replicas $.Values.replicas (hasKey . "replicas"))
      "resources" (.resources | default $.Values.resources)) -}}
{{- end -}}
{{- toJson $shards -}}
{{- end -}}

{{- define "secretsource.image" -}}
{{- with .Values.image -}}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* The API version of the Pin, or nothing when it is not to be installed. */}}
{{- define "secretsource.pinApiVersion" -}}
{{- $enabled := toString .Values.pin.enabled -}}
{{- if eq $enabled "false" -}}
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1
{{- else if or (eq $enabled "true") (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy") -}}
admissionregistration.k8s.io/v1beta1
{{- end -}}
{{- end -}}

{{/* The annotations of the VaultConnection in the cluster, as JSON, if this release made it. */}}
{{- define "secretsource.liveConnectionAnnotations" -}}
{{- $live := lookup "secretsource.dev/v1" "VaultConnection" "" .Values.vaultConnection.name -}}
{{- $annotations := dig "metadata" "annotations" dict $live -}}
{{- $isOurs := and
      (eq (get $annotations "meta.helm.sh/release-name") .Release.Name)
      (eq (get $annotations "meta.helm.sh/release-namespace") .Release.Namespace) -}}
{{- toJson (ternary $annotations dict $isOurs) -}}
{{- end -}}

{{/*
"true" if an earlier revision may have had the hook's VaultConnection in its manifest. Chart 0.1.0 put it there in any
upgrade, and in an install that found it in the cluster. It is then older than the release's other objects.
*/}}
{{- define "secretsource.hookMayBeInManifest" -}}
{{- $name := include "secretsource.fullname" . -}}
{{- $connection := lookup "secretsource.dev/v1" "VaultConnection" "" .Values.vaultConnection.name -}}
{{- $service := lookup "v1" "Service" .Release.Namespace (printf "%s-metrics" $name) -}}
{{- $predatesRelease := lt (dig "metadata" "creationTimestamp" "" $connection) (dig "metadata" "creationTimestamp" "" $service) -}}
{{- /* An upgrade whose Pods never started has already answered the question. */ -}}
{{- $configMap := lookup "v1" "ConfigMap" .Release.Namespace (printf "%s-connection" $name) -}}
{{- $isHandedOver := contains "secretsource.dev/applied-by" (dig "data" "connection.json" "" $configMap) -}}
{{- if and (or (gt .Release.Revision 2) $predatesRelease) (not $isHandedOver) -}}
true
{{- end -}}
{{- end -}}

{{/*
Who applies the VaultConnection: "controller", "helm", "both", or nothing if the values have none.

Helm refuses a release that holds a kind which the cluster does not serve yet, and Flux also refuses such a hook. So the
controller makes the first connection. It then stays in charge, since Helm 3 adopts a custom resource without applying
its changes. For the same reason it takes over one that an uninstall left behind, and one that chart 0.1.0 made with a
hook.

If that one is in an earlier manifest, it must stay there, or Helm would delete it. A template cannot tell for sure, so
in doubt both apply it. Once either has put the resource policy on it, Helm goes on alone.
*/}}
{{- define "secretsource.connectionApplier" -}}
{{- if not .Values.vaultConnection.spec -}}
{{- else if not (.Capabilities.APIVersions.Has "secretsource.dev/v1") -}}
controller
{{- else -}}
{{- $live := include "secretsource.liveConnectionAnnotations" . | fromJson -}}
{{- $isLeftOver := and $live .Release.IsInstall -}}
{{- $isStillAHook := and (hasKey $live "helm.sh/hook") (not (hasKey $live "helm.sh/resource-policy")) -}}
{{- if or (hasKey $live "secretsource.dev/applied-by") $isLeftOver -}}
controller
{{- else if not $isStillAHook -}}
helm
{{- else if include "secretsource.hookMayBeInManifest" . -}}
both
{{- else -}}
controller
{{- end -}}
{{- end -}}
{{- end -}}

{{/* "true" or nothing. */}}
{{- define "secretsource.controllerAppliesConnection" -}}
{{- if has (include "secretsource.connectionApplier" .) (list "controller" "both") -}}
true
{{- end -}}
{{- end -}}

{{/* Pods of every revision read the same ConfigMap. This tells a Pod whether it holds the Pod's own connection. */}}
{{- define "secretsource.connectionChecksum" -}}
{{- toJson .Values.vaultConnection | sha256sum -}}
{{- end -}}
