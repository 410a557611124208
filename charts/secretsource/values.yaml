# In the project, docs/reference/chart.md explains these values, and docs/concepts/README.md has a glossary.

image:
  repository: secretsource
  tag: ""     # If empty, the chart's appVersion is used.
  digest: ""  # Such as sha256:... If you set a digest, the tag is ignored.
  pullPolicy: IfNotPresent
imagePullSecrets: []

fullnameOverride: ""
commonLabels: {}

# One replica, the leader, does the work. The others wait to take over if it stops.
replicas: 2

# If set, the controller handles only the SecretSources in this namespace. It gets a Role there
# instead of cluster-wide access to Secrets, and does not handle ClusterSecretSources or
# `clusterIssuer` sources.
watchNamespace: ""

# Splits the SecretSources between several controllers by label. Each entry gets a Deployment
# and a Lease, and may set its own `replicas` and `resources`. Every SecretSource must match
# exactly one selector. For example:
#   - {name: blue, selector: "shard=blue"}
#   - {name: rest, selector: "shard!=blue"}
shards: []

# The cluster's DNS domain. The controller uses it for the names of Services in certificates.
clusterDomain: cluster.local
log:
  level: info
  format: json
# The address on which the controller serves its probes and metrics.
httpHost: 0.0.0.0  # Use "[::]" for IPv6.
httpPort: 8080

resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}

# The base URL of an OpenTelemetry collector (OTLP over HTTP) to send traces to.
# You can set other OTEL_* variables in `extraEnv`.
otlpEndpoint: ""

# The controller uses this proxy to reach Vault and AWS over HTTPS, and to send traces.
# It always connects to the API server directly.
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
# If empty, the Pods of each Deployment are spread over different nodes where possible.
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
  # If a cluster has several releases of this chart, set this to false in all but one.
  install: true

serviceAccount:
  create: true
  name: ""
  annotations: {}

# docs/concepts/security.md explains each permission that the controller gets, and how to reduce them.
rbac:
  create: true
  # The names of the ServiceAccounts that SecretSources may use to log in to Vault or AWS.
  # The controller may request tokens only for these. "*" allows every name.
  tokenServiceAccounts: [default]
  # Lets the controller write the caBundle of webhook configurations, CRDs and APIServices.
  clusterTargets: true
  # Lets the controller delete the Secrets and ConfigMaps that a ClusterSecretSource with
  # `deletionPolicy: Delete` has copied. On clusters with the admission plugin
  # OwnerReferencesPermissionEnforcement, such as OpenShift, the controller also needs this
  # permission to change a Secret's owner.
  deleteSecrets: true
  # Adds access to SecretSources to the built-in view, edit and admin roles.
  aggregate: true
  # The groups that may read VaultConnections and AwsConnections. Their members can see each
  # connection's address and access rules, and the role ID of an AppRole.
  connectionReaders: ["system:authenticated"]

# If you fill in `spec`, the chart creates a VaultConnection, which says how to reach Vault.
# On a first install, the connection appears only after the controller has started.
vaultConnection:
  name: default
  spec: {}

# The Guard is an admission policy. It refuses a Secret that still holds an argocd-vault-plugin
# placeholder instead of a real value.
guard:
  mode: deny  # deny refuses the Secret, warn accepts it with a warning, and off removes the Guard.
  # Limits the Guard to the namespaces that match. If empty, it applies to all.
  namespaceSelector: {}

# The Pin is an admission policy. It keeps other tools from overwriting the Secret keys and
# caBundles that the controller writes. Without it, the controller repairs them a moment later.
pin:
  enabled: auto  # true, false, or auto to install the Pin if the cluster has MutatingAdmissionPolicy.
  # The users who may overwrite those values. In a name, * matches any text.
  exemptUsers: []
  # These limit the Pin to the namespaces and objects that match. If empty, it applies to all.
  namespaceSelector: {}
  objectSelector: {}

networkPolicy:
  enabled: false
  # The NetworkPolicy peers that may scrape the metrics. If empty, any peer may.
  metricsFrom: []
  # The egress rules. If empty, egress is not restricted.
  # docs/reference/chart.md lists what the controller must be able to reach.
  egress: []

# Creates a ServiceMonitor, so that the Prometheus Operator scrapes the controller's metrics.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

# Creates a PrometheusRule with alerts. docs/troubleshooting/alerts.md says what to do about each.
prometheusRule:
  enabled: false
  labels: {}

# Creates a ConfigMap with a dashboard, for Grafana's sidecar to load.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}
