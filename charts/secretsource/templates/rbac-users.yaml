{{- if and .Values.rbac.create .Values.rbac.aggregate }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "secretsource.fullname" . }}-view
  labels:
    {{- include "secretsource.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [secretsource.dev]
    resources: [secretsources]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "secretsource.fullname" . }}-edit
  labels:
    {{- include "secretsource.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [secretsource.dev]
    resources: [secretsources]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
{{- /* Connections are cluster-scoped, so the roles above, which are bound in a namespace, cannot show them. */}}
{{- if and .Values.rbac.create .Values.rbac.connectionReaders }}
{{- $name := printf "%s-connection-readers" (include "secretsource.fullname" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "secretsource.labels" . | nindent 4 }}
rules:
  - apiGroups: [secretsource.dev]
    resources: [vaultconnections, awsconnections]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "secretsource.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  {{- range .Values.rbac.connectionReaders }}
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ quote . }}
  {{- end }}
{{- end }}
