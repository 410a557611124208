# docs/install.md in the project explains these values.

image:
  repository: secretsource
  tag: ""     # default: the chart's appVersion
  digest: ""  # sha256:...; wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

fullnameOverride: ""
commonLabels: {}

# One replica leads; the others stand by.
replicas: 2

# Serve only this namespace, with a Role in place of the cluster-wide rights on Secrets.
# Such a release serves no ClusterSecretSource and no `clusterIssuer` source.
watchNamespace: ""

# One Deployment and one Lease for each entry. The selectors must not overlap, and together
# must match every SecretSource. An entry may set its own `replicas` and `resources`.
#   - {name: blue, selector: "shard=blue"}
#   - {name: rest, selector: "shard!=blue"}
shards: []

clusterDomain: cluster.local
log:
  level: info
  format: json
httpHost: 0.0.0.0  # "[::]" for IPv6
httpPort: 8080

resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}

# Traces go to this OTLP/HTTP base address. Set other OTEL_* variables in `extraEnv`.
otlpEndpoint: ""

# For Vault over HTTPS and for the collector. The API server is reached directly.
proxy:
  httpProxy: ""
  httpsProxy: ""
  noProxy: ""

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Default: spread each Deployment over nodes where possible.
topologySpreadConstraints: []

podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podDisruptionBudget:
  enabled: true

crds:
  install: true

serviceAccount:
  create: true
  name: ""
  annotations: {}

rbac:
  create: true
  # The ServiceAccounts, by name, as which a SecretSource may log in to Vault or AWS. "*" is every name.
  tokenServiceAccounts: [default]
  # Write caBundles of webhook configurations, CRDs and APIServices.
  clusterTargets: true
  # Lets the controller delete the Secrets and ConfigMaps that a ClusterSecretSource with
  # `deletionPolicy: Delete` has copied. It also needs this to change a Secret's owner where the
  # admission plugin OwnerReferencesPermissionEnforcement is on, as on OpenShift.
  deleteSecrets: true
  # Add SecretSources to the built-in view, edit and admin roles.
  aggregate: true
  # The groups that may read VaultConnections and AwsConnections. That shows them addresses, rules
  # and the role id of an AppRole.
  connectionReaders: ["system:authenticated"]

# Made when `spec` is not empty. After a first install it appears once the controller has started.
vaultConnection:
  name: default
  spec: {}

# Refuses Secrets that still hold an argocd-vault-plugin placeholder.
guard:
  mode: deny  # deny, warn or off
  namespaceSelector: {}

# Keeps what the controller owns through updates by anybody else.
pin:
  enabled: auto  # auto (where the cluster serves MutatingAdmissionPolicy), true or false
  exemptUsers: []  # * stands for any text
  namespaceSelector: {}
  objectSelector: {}

networkPolicy:
  enabled: false
  # Peers that may scrape the metrics. Empty: any.
  metricsFrom: []
  # Egress rules. Empty: egress is not restricted. docs/install.md lists what must be reachable.
  egress: []

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

prometheusRule:
  enabled: false
  labels: {}

dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}
