# A pull secret and a trust bundle in every team's namespace, and one CA that signs for them all.
apiVersion: secretsource.dev/v1
kind: ClusterSecretSource
metadata:
  name: company
spec:
  home: platform
  namespaces:
    names: ["team-*"]
  sources:
    robot: {vault: {path: secret/platform/registry}}
    root: {ca: {}}
  secrets:
    - {name: pull, include: [robot]}
  caBundles:
    - {kind: ConfigMap, name: company-trust, from: root}
  issuer:
    from: root
    maxDuration: 90d
    uris: ["spiffe://example.com/ns/{namespace}/*"]
