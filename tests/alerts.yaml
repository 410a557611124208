# Run by `make test-alerts`. Time starts at 0, and each series has one sample a minute.
rule_files: [../charts/secretsource/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a certificate alerts halfway through its renewal window, or with 14 days left if it has none
    interval: 1m
    input_series:
      - {series: 'secretsource_certificate_expiry_timestamp_seconds{namespace="a",name="stuck",source="tls"}', values: 7200x120}
      - {series: 'secretsource_certificate_renewal_timestamp_seconds{namespace="a",name="stuck",source="tls"}', values: 3600x120}
      - {series: 'secretsource_certificate_expiry_timestamp_seconds{namespace="a",name="renewed",source="tls"}', values: 7200x60 10800x59}
      - {series: 'secretsource_certificate_renewal_timestamp_seconds{namespace="a",name="renewed",source="tls"}', values: 3600x60 7200x59}
      - {series: 'secretsource_certificate_expiry_timestamp_seconds{namespace="a",name="foreign",source="ca"}', values: 1215000x120}
    alert_rule_test:
      - {eval_time: 89m, alertname: SecretSourceCertificateNearExpiry}
      - eval_time: 100m
        alertname: SecretSourceCertificateNearExpiry
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a, name: stuck, source: tls}
            exp_annotations: {summary: Certificate tls of a/stuck expires soon and has not been renewed.}
          - exp_labels: {severity: critical, namespace: a, name: foreign, source: ca}
            exp_annotations: {summary: Certificate ca of a/foreign expires soon and has not been renewed.}

  - name: a held rotation alerts across a change of leader, and a long overlap does not
    interval: 1m
    input_series:
      - {series: 'secretsource_degraded{namespace="a",name="w",reason="RotationHeld",pod="1"}', values: 1x19 stale}
      - {series: 'secretsource_degraded{namespace="a",name="w",reason="RotationHeld",pod="2"}', values: _x20 1x20}
      - {series: 'secretsource_rotation_phase{namespace="a",name="fine",source="tls",phase="Overlapping"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: SecretSourceRotationHeld}
      - {eval_time: 31m, alertname: SecretSourceRefreshFailing}
      - eval_time: 31m
        alertname: SecretSourceRotationHeld
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, name: w}
            exp_annotations: {summary: A rotation of a/w is blocked. Its status says what the rotation is waiting for.}

  - name: a refresh that keeps failing alerts, and a short outage does not
    interval: 1m
    input_series:
      - {series: 'secretsource_degraded{namespace="a",name="w",reason="RefreshFailed"}', values: 1x20}
      - {series: 'secretsource_degraded{namespace="a",name="blip",reason="RefreshFailed"}', values: 1x10 stale}
    alert_rule_test:
      - eval_time: 16m
        alertname: SecretSourceRefreshFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, name: w}
            exp_annotations: {summary: "a/w cannot read one of its sources. Its Secrets keep their last good values."}

  - name: a slow or a fast fight alerts, and a single repair does not
    interval: 1m
    input_series:
      - {series: 'secretsource_repairs_total{namespace="a",name="slow",kind="Secret"}', values: 1+0.33x40}
      - {series: 'secretsource_repairs_total{namespace="a",name="once",kind="Secret"}', values: 1x20 2x20}
      - {series: 'secretsource_degraded{namespace="a",name="fast",reason="Contested"}', values: 1x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: SecretSourceRepairFight
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, name: slow}
            exp_annotations: {summary: Another tool or user keeps overwriting what the controller writes for a/slow.}
          - exp_labels: {severity: warning, namespace: a, name: fast}
            exp_annotations: {summary: Another tool or user keeps overwriting what the controller writes for a/fast.}

  - name: any other lasting trouble alerts with its reason, and none alerts twice
    interval: 1m
    input_series:
      - {series: 'secretsource_degraded{namespace="a",name="w",reason="TargetRefused"}', values: 1x20}
      - {series: 'secretsource_degraded{namespace="a",name="db",reason="RefreshFailed"}', values: 1x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: SecretSourceDegraded
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, name: w, reason: TargetRefused}
            exp_annotations: {summary: "a/w is degraded with the reason TargetRefused."}

  - name: a source that stays unready or stalled alerts, and a new one does not
    interval: 1m
    input_series:
      - {series: 'secretsource_ready{namespace="a",name="waiting"}', values: 0x20}
      - {series: 'secretsource_ready{namespace="a",name="new"}', values: 0x5 1x15}
      - {series: 'secretsource_ready{namespace="a",name="stalled"}', values: 1x20}
      - {series: 'secretsource_stalled{namespace="a",name="stalled",reason="Invalid"}', values: 1x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: SecretSourceNotReady
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, name: waiting}
            exp_annotations: {summary: "a/waiting is not ready or is stalled. Its conditions say what to do."}
          - exp_labels: {severity: warning, namespace: a, name: stalled}
            exp_annotations: {summary: "a/stalled is not ready or is stalled. Its conditions say what to do."}

  - name: copies that keep failing alert once, whatever the reason of Degraded, and a short failure does not
    interval: 1m
    input_series:
      - {series: 'secretsource_namespaces{name="pull",state="failed",pod="1"}', values: 1x9 stale}
      - {series: 'secretsource_namespaces{name="pull",state="failed",pod="2"}', values: _x10 3x10}
      - {series: 'secretsource_degraded{name="pull",reason="CopyFailed"}', values: 1x20}
      - {series: 'secretsource_namespaces{name="ca",state="failed"}', values: 1x20}
      - {series: 'secretsource_degraded{name="ca",reason="RotationHeld"}', values: 1x20}
      - {series: 'secretsource_namespaces{name="blip",state="failed"}', values: 1x10 0x10}
      - {series: 'secretsource_namespaces{name="blip",state="synced"}', values: 300x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: SecretSourceCopiesFailing}
      - {eval_time: 16m, alertname: SecretSourceDegraded}
      - eval_time: 16m
        alertname: SecretSourceCopiesFailing
        exp_alerts:
          - exp_labels: {severity: warning, name: pull}
            exp_annotations: {summary: The controller cannot keep the copies of ClusterSecretSource pull up to date in 3 of its namespaces.}
          - exp_labels: {severity: warning, name: ca}
            exp_annotations: {summary: The controller cannot keep the copies of ClusterSecretSource ca up to date in 1 of its namespaces.}

  - name: every alert names a ClusterSecretSource as such, and keeps it apart from a SecretSource of its name
    interval: 1m
    input_series:
      - {series: 'secretsource_certificate_expiry_timestamp_seconds{name="w",source="ca"}', values: 3000x40}
      - {series: 'secretsource_certificate_renewal_timestamp_seconds{name="w",source="ca"}', values: 0x40}
      - {series: 'secretsource_degraded{name="w",reason="RotationHeld"}', values: 1x40}
      - {series: 'secretsource_degraded{name="x",reason="RefreshFailed"}', values: 1x40}
      - {series: 'secretsource_degraded{name="y",reason="Contested"}', values: 1x40}
      - {series: 'secretsource_degraded{name="z",reason="TargetRefused"}', values: 1x40}
      - {series: 'secretsource_ready{name="w"}', values: 0x40}
      - {series: 'secretsource_ready{namespace="a",name="w"}', values: 1x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: SecretSourceCertificateNearExpiry
        exp_alerts:
          - exp_labels: {severity: critical, name: w, source: ca}
            exp_annotations: {summary: "Certificate ca of ClusterSecretSource w expires soon and has not been renewed."}
      - eval_time: 35m
        alertname: SecretSourceRotationHeld
        exp_alerts:
          - exp_labels: {severity: warning, name: w}
            exp_annotations: {summary: "A rotation of ClusterSecretSource w is blocked. Its status says what the rotation is waiting for."}
      - eval_time: 35m
        alertname: SecretSourceRefreshFailing
        exp_alerts:
          - exp_labels: {severity: warning, name: x}
            exp_annotations: {summary: "ClusterSecretSource x cannot read one of its sources. Its Secrets keep their last good values."}
      - eval_time: 35m
        alertname: SecretSourceRepairFight
        exp_alerts:
          - exp_labels: {severity: warning, name: "y"}
            exp_annotations: {summary: "Another tool or user keeps overwriting what the controller writes for ClusterSecretSource y."}
      - eval_time: 35m
        alertname: SecretSourceDegraded
        exp_alerts:
          - exp_labels: {severity: warning, name: z, reason: TargetRefused}
            exp_annotations: {summary: "ClusterSecretSource z is degraded with the reason TargetRefused."}
      - eval_time: 35m
        alertname: SecretSourceNotReady
        exp_alerts:
          - exp_labels: {severity: warning, name: w}
            exp_annotations: {summary: "ClusterSecretSource w is not ready or is stalled. Its conditions say what to do."}

  - name: a replica that cannot see a resource alerts, and one that sees it again does not
    interval: 1m
    input_series:
      - {series: 'secretsource_cluster_visible{job="s",instance="cut-off",resource="secrets"}', values: 1 0x10}
      - {series: 'secretsource_cluster_visible{job="s",instance="cut-off",resource="configmaps"}', values: 1x11}
      - {series: 'secretsource_cluster_visible{job="s",instance="blip",resource="secrets"}', values: 1 0x3 1x7}
    alert_rule_test:
      - {eval_time: 5m, alertname: SecretSourceCannotSeeCluster}
      - eval_time: 7m
        alertname: SecretSourceCannotSeeCluster
        exp_alerts:
          - exp_labels: {severity: warning, job: s, instance: cut-off, resource: secrets}
            exp_annotations: {summary: "Replica cut-off of secretsource cannot watch or read the cluster's secrets."}

  - name: a shard without a leader alerts, as do no metrics at all, and a standby does not
    interval: 1m
    input_series:
      - {series: 'secretsource_leader{job="s",secretsource_dev_shard="blue",pod="1"}', values: 1x10 stale}
      - {series: 'secretsource_leader{job="s",secretsource_dev_shard="blue",pod="2"}', values: 0x10 stale}
      - {series: 'secretsource_leader{job="s",secretsource_dev_shard="rest",pod="3"}', values: 0x10 stale}
    alert_rule_test:
      - eval_time: 8m
        alertname: SecretSourceNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: s, secretsource_dev_shard: rest}
            exp_annotations: &no-leader {summary: "No replica of the secretsource controller is the leader, so Secrets are not renewed or repaired."}
      - eval_time: 20m
        alertname: SecretSourceNoLeader
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *no-leader}
