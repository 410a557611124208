# A certificate for mutual TLS from the CA of cluster.yaml. Its key is made in this namespace and stays there.
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata:
  name: api
  namespace: team-shop
spec:
  sources:
    company: {clusterIssuer: {name: company}}
    tls:
      certificate:
        issuer: company
        services: [api]
        uris: ["spiffe://example.com/ns/team-shop/sa/api"]
        usages: [server, client]
