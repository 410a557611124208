{{- $labels := include "secretsource.labels" . | fromYaml }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "secretsource.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.serviceMonitor.labels $labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "secretsource.selectorLabels" . | nindent 6 }}
  podTargetLabels: [secretsource.dev/shard]
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      # `namespace` is that of a SecretSource, not of the controller.
      honorLabels: true
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "secretsource.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.prometheusRule.labels $labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
    {{- /* A shard whose Pods are all gone has no series, and the others' hide that from the rule above. */}}
    {{- with .Values.shards }}
    - name: secretsource-shards
      rules:
        {{- range . }}
        - alert: SecretSourceNoLeader
          expr: absent(secretsource_leader{secretsource_dev_shard="{{ .name }}"})
          for: 5m
          labels: {severity: critical, secretsource_dev_shard: {{ quote .name }}}
          annotations:
            summary: "No controller replica of the shard {{ .name }} is running, so its Secrets are not renewed or repaired."
        {{- end }}
    {{- end }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "secretsource.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.dashboard.labels $labels | toYaml | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  secretsource.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
