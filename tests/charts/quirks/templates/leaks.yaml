{{- if .Values.leaks }}
apiVersion: v1
kind: Secret
metadata: {name: broker}
stringData: {password: guest}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: leaks}
data:
  app.py: BROKER_URL = "amqp://guest:guest@broker"
  add-user: echo letmein123 >$PASSWORD_FILE
{{- end }}
