# A Prometheus rule file. docs/operations.md says what to do about each alert.
# Every rule about a SecretSource drops the Pod's labels, so that a change of leader does not start its clock again.
# A ClusterSecretSource has no namespace label.
groups:
  - name: secretsource
    rules:
      # Relative to the certificate's own renewal window, so that it suits one of an hour too.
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
          summary: "Certificate {{ $labels.source }} of {{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }} is near expiry and has not been renewed."
      - alert: SecretSourceRotationHeld
        expr: max by (namespace, name) (secretsource_degraded{reason="RotationHeld"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A rotation of {{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }} cannot go on."
      - alert: SecretSourceRefreshFailing
        expr: max by (namespace, name) (secretsource_degraded{reason="RefreshFailed"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }} cannot be refreshed, and keeps its last good data."
      # A fast fight makes it Degraded. A slow one, such as a sync every few minutes, shows in the count.
      - alert: SecretSourceRepairFight
        expr: |
          sum by (namespace, name) (increase(secretsource_repairs_total[30m])) > 5
          or max by (namespace, name) (secretsource_degraded{reason="Contested"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Something keeps overwriting what {{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }} owns."
      # It reads the count, because a graver fault takes the place of CopyFailed as the reason of Degraded.
      - alert: SecretSourceCopiesFailing
        expr: max by (name) (secretsource_namespaces{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The copies of ClusterSecretSource {{ $labels.name }} fail in {{ $value }} of its namespaces."
      - alert: SecretSourceDegraded
        expr: max by (namespace, name, reason) (secretsource_degraded{reason!~"RotationHeld|RefreshFailed|Contested|CopyFailed"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }} is degraded: {{ $labels.reason }}."
      - alert: SecretSourceNotReady
        expr: |
          max by (namespace, name) (secretsource_ready) == 0
          or max by (namespace, name) (secretsource_stalled) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ with $labels.namespace }}{{ . }}/{{ else }}ClusterSecretSource {{ end }}{{ $labels.name }} is not ready, or is stalled."
      # A standby may have taken over, so this is about one replica.
      - alert: SecretSourceCannotSeeCluster
        expr: min by (job, instance, resource) (secretsource_cluster_visible) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.instance }} of secretsource cannot see the cluster's {{ $labels.resource }}."
      # Without a leader, none of the alerts about a SecretSource can fire.
      - alert: SecretSourceNoLeader
        expr: max by (job, secretsource_dev_shard) (secretsource_leader) == 0 or absent(secretsource_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of secretsource leads, so nothing is renewed or repaired."
