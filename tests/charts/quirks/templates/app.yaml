{{- $session := randAlphaNum 48 }}
apiVersion: v1
kind: Secret
metadata: {name: app}
stringData:
  session: {{ $session | quote }}
  id: {{ uuidv4 | quote }}
  brokers: {{ list (randAlphaNum 12) (randAlphaNum 12) | join "," | quote }}
  peppers: {{ dict "1" (randAlphaNum 40) | toJson | quote }}
  strong: {{ regexReplaceAllLiteral "\\W" (randAscii 50) "@" | quote }}
  fernet: {{ randAlphaNum 32 | b64enc | quote }}
  changed: {{ now | date "2006-01-02T15:04:05Z07:00" | quote }}
  cache-password: {{ .Values.cachePassword | quote }}
  port: {{ .Values.port | quote }}
---
apiVersion: v1
kind: Secret
metadata: {name: settings}
stringData:
  app.yaml: "workers: {{ .Values.workers }}"
  USE_TLS: "false"
  SEND_REPORTS: "false"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata:
      labels: {app: app}
      annotations:
        checksum/session: {{ $session | sha256sum | trunc 4 | quote }}
        rollme: {{ randAlphaNum 5 | quote }}
        deployed: {{ now | date "2006-01-02" | quote }}
    spec:
      initContainers:
        - {name: first, image: none}
        - name: second
          image: none
          env: [{name: ADMIN_PASSWORD, value: {{ .Values.adminPassword | quote }}}]
      containers:
        - name: app
          image: none
          envFrom: [{secretRef: {name: app}}, {secretRef: {name: settings}}]
          env:
            - {name: MODE, value: fast}
            - {name: CACHE_PASSWORD, value: {{ .Values.cachePassword | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: install}
data:
  id: {{ uuidv4 | quote }}
