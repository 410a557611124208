# What the upgrade tests publish. They find every object here by themselves, so a new one needs no code:
#
# - Each SecretSource must become Ready, and no Secret, bundle or workload may change when the version does.
# - One that has a ValidatingWebhookConfiguration among its targets gets a webhook, through which the load passes.
#   The configuration, the Service and the Secret that is served are all named as the SecretSource.
# - An object that older releases cannot take needs the annotation `since: <version>`, from tests/releases.txt.
#
# `installation.rs` prepares Vault and the Secrets of others. `$NS` is the namespace.

# These stay idle throughout.
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: fetched}
spec:
  sources:
    kv: {vault: {path: secret/$NS/app}}
    fixed: {vault: {path: secret/$NS/app, version: 1}}
    near: {secret: {name: plain}}
    far: {secret: {namespace: default, name: shared}}
  secrets:
    - include: [kv, near, far]
      labels: {team: storage}
      annotations: {example.com/note: kept}
      data:
        first: {from: fixed, field: token}
        decoded: {from: kv, field: encoded, decode: base64}
        driver: {value: postgres}
    - name: host
      merge: true
      data:
        token: {from: kv, field: token}
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: generated}
spec:
  deletionPolicy: Delete
  sources:
    plain: {password: {}}
    digits: {password: {length: 12, characters: "0123456789"}}
    raw: {password: {bytes: 32, encoding: raw}}
    signing: {key: {}}
    legacy: {key: {algorithm: RSA-2048, format: PKCS1}}
    ssh: {key: {algorithm: Ed25519, format: OpenSSH}}
  restart:
    - {kind: StatefulSet, name: generated}
    - {kind: DaemonSet, name: generated, secrets: [generated]}
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: persisted}
spec:
  sources:
    admin: {password: {persist: secret/$NS/persisted/admin}}
    raw: {password: {bytes: 16, encoding: raw, persist: secret/$NS/persisted/raw}}
    signing: {key: {persist: secret/$NS/persisted/signing}}
    root: {ca: {persist: secret/$NS/persisted/root}}
  secrets: [{include: [admin, raw, signing, root]}]
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: idle}
spec:
  sources:
    root: {ca: {algorithm: ECDSA-P384, commonName: root, organization: example, duration: 1000d, renewBefore: 100d}}
    middle: {ca: {issuer: root, dnsNames: [ca.example.com]}}
    tls:
      certificate:
        issuer: middle
        format: PKCS1
        commonName: idle
        organization: example
        duration: 90d
        renewBefore: 10d
        services: [idle]
        dnsNames: ["*.example.com", example.com]
        ipAddresses: [127.0.0.1, "::1"]
        uris: ["spiffe://example.com/idle"]
        usages: [server, client]
  caBundles:
    - {kind: ValidatingWebhookConfiguration, name: idle, webhooks: [idle.example.com]}
    - {kind: ConfigMap, name: idle, key: root.pem}
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: issued}
spec:
  sources:
    private: {certificate: {algorithm: Ed25519, dnsNames: [private.example.com]}}
    kv_ca: {vault: {path: secret/$NS/ca}}
    under_kv: {certificate: {issuer: kv_ca, dnsNames: [kv.example.com]}}
    pki: {vaultPki: {mount: $NS-idle, role: web}}
    under_pki: {certificate: {issuer: pki, dnsNames: [pki.example.com]}}
  secrets:
    - {name: issued-private, include: [private]}
    - {name: issued-kv, include: [under_kv]}
    - {name: issued-signed, include: [under_pki]}
---
# These work, although a new certificate for some of them would get other names.
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: working}
spec:
  sources:
    client: {certificate: {commonName: client.example.com, usages: [client]}}
    user: {certificate: {commonName: "system:admin", usages: [server, client]}}
    named: {certificate: {commonName: named.example.com, dnsNames: [Other.example.com, 10.0.0.1]}}
    addressed: {certificate: {commonName: addressed.example.com, ipAddresses: [10.0.0.1]}}
    limited_ca: {secret: {name: limited-ca}}
    limited: {certificate: {issuer: limited_ca, dnsNames: [limited, "*.a.example.com"], uris: ["spiffe://other/a"]}}
  secrets:
    - {name: working-client, include: [client]}
    - {name: working-user, include: [user]}
    - {name: working-named, include: [named]}
    - {name: working-addressed, include: [addressed]}
    - {name: working-limited, include: [limited]}
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: adopted}
spec:
  adopt: Required
  sources:
    admin: {password: {}}
    tls: {certificate: {services: [adopted]}}
  caBundles: [{kind: ValidatingWebhookConfiguration, name: adopted}]

# Before each swap, `admin` and `db` are replaced. The old lease then waits for `settle` to be revoked.
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: app}
spec:
  sources:
    admin: {password: {}}
    kv: {vault: {path: secret/$NS/app}}
  secrets:
    - include: [admin]
      data:
        previous: {from: admin, field: previous}
        htpasswd: {template: "admin:{{ admin.value | bcrypt }}\nrobot:{{ kv.token | bcrypt }}"}
        url: {template: "https://admin:{{ admin.value | urlencode }}@example.com/{{ kv.token }}"}
  restart: [{kind: Deployment, name: app}]
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: db}
spec:
  sources:
    db: {vaultLease: {path: $NS-db/creds/app}}
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: posted}
spec:
  sources:
    pair: {vaultLease: {path: $NS-idle/issue/web, parameters: {common_name: posted.example.com}}}

# These are in the middle of a rotation at each swap. `rotations.rs` says what starts it and where it stops.
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: trusting}
spec:
  sources:
    tls: {certificate: {services: [trusting]}}
  caBundles:
    - {kind: ValidatingWebhookConfiguration, name: trusting}
    - {kind: MutatingWebhookConfiguration, name: trusting}
    - {kind: CustomResourceDefinition, name: widgets.trusting.example.com}
    - {kind: APIService, name: v1.metrics.trusting.example.com}
    - {kind: ConfigMap, name: trusting}
  restart: [{kind: Deployment, name: trusting}]
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: overlapping}
spec:
  sources:
    root: {ca: {persist: secret/$NS/overlapping}}
    middle: {ca: {issuer: root, persist: secret/$NS/overlapping-middle}}
    tls: {certificate: {issuer: middle, services: [overlapping]}}
  caBundles: [{kind: ValidatingWebhookConfiguration, name: overlapping}]
  restart: [{kind: Deployment, name: overlapping}]
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: revoking}
spec:
  sources:
    tls: {certificate: {services: [revoking]}}
  caBundles: [{kind: ValidatingWebhookConfiguration, name: revoking}]
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: supplied}
spec:
  sources:
    root: {secret: {name: supplied-ca}}
    tls: {certificate: {issuer: root, services: [supplied]}}
  caBundles: [{kind: ValidatingWebhookConfiguration, name: supplied}]
---
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: pki}
spec:
  sources:
    root: {vaultPki: {mount: $NS-pki, role: web}}
    tls: {certificate: {issuer: root, services: [pki]}}
  caBundles: [{kind: ValidatingWebhookConfiguration, name: pki}]
