apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self-signed}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: root}
spec:
  isCA: true
  commonName: Certified root
  duration: 43800h0m0s
  secretName: root
  issuerRef: {name: self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: root}
spec: {ca: {secretName: root}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: server}
spec:
  dnsNames: [hook.{{ .Release.Namespace }}.svc]
  secretName: web
  issuerRef: {name: root, kind: Issuer}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: signer}
spec:
  isCA: true
  commonName: Certified clients
  duration: 8760h
  secretName: signer
  issuerRef: {name: root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: signer}
spec: {ca: {secretName: signer}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: client}
spec:
  commonName: {{ .Values.client }}
  dnsNames: [{{ .Values.client }}.example.com]
  secretName: client
  issuerRef: {name: signer}
