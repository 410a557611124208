{{- $appliesConnection := include "secretsource.controllerAppliesConnection" . }}
{{- $shards := include "secretsource.shards" . | fromJsonArray }}
{{- range $shards }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .fullname }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "secretsource.labels" $ | nindent 4 }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels: {{- toYaml .labels | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) .labels $.Values.podLabels (include "secretsource.labels" $ | fromYaml) | toYaml | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "secretsource.serviceAccountName" $ | quote }}
      enableServiceLinks: false
      securityContext: {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      containers:
        - name: controller
          image: {{ include "secretsource.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - run
            - --http-addr={{ $.Values.httpHost }}:{{ $.Values.httpPort }}
            - --lease-namespace={{ $.Release.Namespace }}
            - --lease-name={{ .fullname }}
            - --cluster-domain={{ $.Values.clusterDomain }}
            - --log-level={{ $.Values.log.level }}
            - --log-format={{ $.Values.log.format }}
            {{- with $.Values.watchNamespace }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- with .selector }}
            - {{ printf "--selector=%s" . | quote }}
            {{- end }}
            {{- if and .selector (not $.Values.watchNamespace) (eq .fullname (first $shards).fullname) }}
            - --report-connections=true
            {{- end }}
            {{- if $appliesConnection }}
            - --apply-connection={{ include "secretsource.fullname" $ }}-connection
            {{- /* A replica applies the connection when it starts, so a change must also replace the Pods. */}}
            - --connection-checksum={{ include "secretsource.connectionChecksum" $ }}
            {{- end }}
            {{- range $.Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- $memoryLimit := dict "resourceFieldRef" (dict "resource" "limits.memory" "divisor" "1") }}
          {{- $env := list (dict "name" "SECRETSOURCE_MEMORY_LIMIT" "valueFrom" $memoryLimit) }}
          {{- range $name, $value := dict
                "OTEL_EXPORTER_OTLP_ENDPOINT" $.Values.otlpEndpoint
                "HTTP_PROXY" $.Values.proxy.httpProxy
                "HTTPS_PROXY" $.Values.proxy.httpsProxy
                "NO_PROXY" $.Values.proxy.noProxy }}
          {{- if $value }}{{ $env = append $env (dict "name" $name "value" $value) }}{{ end }}
          {{- end }}
          env: {{- concat $env $.Values.extraEnv | toYaml | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ $.Values.httpPort }}, protocol: TCP}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .resources | nindent 12 }}
          securityContext: {{- toYaml $.Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with $.Values.extraVolumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $.Values.extraVolumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- if $.Values.topologySpreadConstraints }}
        {{- toYaml $.Values.topologySpreadConstraints | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml .labels | nindent 14 }}
        {{- end }}
{{- if and $.Values.podDisruptionBudget.enabled (gt (int .replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .fullname }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "secretsource.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml .labels | nindent 6 }}
{{- end }}
{{- end }}
