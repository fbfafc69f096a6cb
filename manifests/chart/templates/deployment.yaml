{{- $config := include "berth.config" . | fromYaml -}}
{{- $providers := .Values.credentialProviders -}}
{{- $image := .Values.image -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  strategy:
    {{- if $config.leaderElection.leaderElect }}
    # A replica with a bad configuration never becomes ready, so an old one keeps scheduling.
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ ternary 1 0 (gt (int .Values.replicaCount) 1) }}
      maxSurge: 1
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "berth.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "berth.selectorLabels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "berth.files" . | sha256sum)) (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "berth.name" . }}
      priorityClassName: {{ .Values.priorityClassName | default (include "berth.name" .) | quote }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
      {{- with .Values.topologySpreadConstraints }}
      {{- toYaml . | nindent 6 }}
      {{- else }}
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "berth.selectorLabels" $ | nindent 12 }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: berth
        image: {{ ternary (printf "%s@%s" $image.repository $image.digest) (printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion)) (not (empty $image.digest)) | quote }}
        imagePullPolicy: {{ $image.pullPolicy }}
        args:
        {{- concat (list "--config=/etc/berth/config.yaml") (.Values.extraArgs | default list) | toYaml | nindent 8 }}
        {{- with .Values.env }}
        env:
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - name: https
          containerPort: 10259
        startupProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          timeoutSeconds: 10
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          {{- toYaml (.Values.resources | default dict) | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: config, mountPath: /etc/berth, readOnly: true}
        {{- if .Values.dockerConfigSecret }}
        - {name: docker-config, mountPath: /etc/berth-docker, readOnly: true}
        {{- end }}
        {{- if $providers.volume }}
        - {name: credential-providers, mountPath: /credential-providers, readOnly: true}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
      - name: config
        configMap:
          name: {{ include "berth.name" . }}
      {{- with .Values.dockerConfigSecret }}
      - name: docker-config
        secret:
          secretName: {{ quote . }}
          items:
          - {key: .dockerconfigjson, path: config.json}
      {{- end }}
      {{- with $providers.volume }}
      - name: credential-providers
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.extraVolumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
