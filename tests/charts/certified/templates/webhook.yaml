apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ .Release.Namespace }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/server
    certmanager.k8s.io/inject-ca-from: {{ .Release.Namespace }}/server
webhooks:
  - name: check.example.com
    clientConfig:
      service: {namespace: {{ .Release.Namespace }}, name: hook, port: {{ .Values.port }}}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace }}}
    objectSelector:
      matchLabels: {admission-load: "true"}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 30
    admissionReviewVersions: [v1]
