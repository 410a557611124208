# A Prometheus rule file. docs/troubleshooting/alerts.md says what to do about each alert.
# Every rule about a SecretSource drops the Pod's labels, so that a new leader does not restart the `for` timer.
# A ClusterSecretSource has no namespace label.
groups:
  - name: secretsource
    rules:
      # The threshold is half of the certificate's renewal window, so the rule also suits short-lived certificates.
      - alert: SecretSourceCertificateNearExpiry
        expr: |
          max by (namespace, name, source) (secretsource_certificate_expiry_timestamp_seconds) - time()
          < on (namespace, name, source) (
            max by (namespace, name, source) (
              secretsource_certificate_expiry_timestamp_seconds - secretsource_certificate_renewal_timestamp_seconds
            ) / 2
            or max by (namespace, name, source) (secretsource_certificate_expiry_timestamp_seconds) * 0 + 14 * 86400
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Certificate {{ $labels.source }} of {{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }} expires soon and has not been renewed."
      - alert: SecretSourceRotationHeld
        expr: max by (namespace, name) (secretsource_degraded{reason="RotationHeld"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A rotation of {{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }} is blocked. Its status says what the rotation is waiting for."
      - alert: SecretSourceRefreshFailing
        expr: max by (namespace, name) (secretsource_degraded{reason="RefreshFailed"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }} cannot read one of its sources. Its Secrets keep their last good values."
      # Rapid overwrites make the object Degraded. Slow ones, such as a sync every few minutes, show only in the count.
      - alert: SecretSourceRepairFight
        expr: |
          sum by (namespace, name) (increase(secretsource_repairs_total[30m])) > 5
          or max by (namespace, name) (secretsource_degraded{reason="Contested"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Another tool or user keeps overwriting what the controller writes for {{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }}."
      # This rule reads the count, because a more serious error replaces CopyFailed as the reason of Degraded.
      - alert: SecretSourceCopiesFailing
        expr: max by (name) (secretsource_namespaces{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The controller cannot keep the copies of ClusterSecretSource {{ $labels.name }} up to date in {{ $value }} of its namespaces."
      - alert: SecretSourceDegraded
        expr: max by (namespace, name, reason) (secretsource_degraded{reason!~"RotationHeld|RefreshFailed|Contested|CopyFailed"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }} is degraded with the reason {{ $labels.reason }}."
      - alert: SecretSourceNotReady
        expr: |
          max by (namespace, name) (secretsource_ready) == 0
          or max by (namespace, name) (secretsource_stalled) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }} is not ready or is stalled. Its conditions say what to do."
      # This alert is about one replica. Another replica may have taken over its work.
      - alert: SecretSourceCannotSeeCluster
        expr: min by (job, instance, resource) (secretsource_cluster_visible) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.instance }} of secretsource cannot watch or read the cluster's {{ $labels.resource }}."
      # Without a leader, none of the alerts about a SecretSource can fire.
      - alert: SecretSourceNoLeader
        expr: max by (job, secretsource_dev_shard) (secretsource_leader) == 0 or absent(secretsource_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of the secretsource controller is the leader, so Secrets are not renewed or repaired."
