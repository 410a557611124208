{{- $name := printf "app.%s.svc" .Release.Namespace }}
{{- $cert := genSelfSignedCertWithKey "app" nil (list $name) 365 (genPrivateKey "ecdsa") }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
stringData:
  tls.crt: {{ quote $cert.Cert }}
  tls.key: {{ quote $cert.Key }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: probe}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        metadata:
          annotations: {checksum/tls: {{ sha256sum $cert.Cert | quote }} }
        spec:
          restartPolicy: Never
          containers: [{name: probe, image: none}]
          volumes: [{name: tls, secret: {secretName: tls}}]
