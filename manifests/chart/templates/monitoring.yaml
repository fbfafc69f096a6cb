apiVersion: v1
kind: Service
metadata:
  {{- include "berth.metadata" (dict "root" .) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "berth.selectorLabels" . | nindent 4 }}
  ports:
  - {name: https, port: 10259, targetPort: https}
{{- if .Values.serviceMonitor.enabled }}
{{- $name := printf "%s-metrics" (include "berth.name" .) }}
---
# Berth's certificate is self-signed, so it is sent a token that can read metrics and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth.metadata" (dict "root" . "suffix" "metrics") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  {{- include "berth.metadata" (dict "root" . "suffix" "metrics") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "berth.metadata" (dict "root" . "suffix" "metrics" "namespace" "") | nindent 2 }}
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
{{ include "berth.binding" (dict "root" . "suffix" "metrics" "namespace" "" "roleKind" "ClusterRole" "account" "metrics") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "berth.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "berth.selectorLabels" . | nindent 6 }}
  endpoints:
  - port: https
    scheme: https
    interval: {{ .Values.serviceMonitor.interval }}
    tlsConfig:
      insecureSkipVerify: true
    authorization:
      credentials: {name: {{ $name }}, key: token}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "berth.metadata" (dict "root" . "suffix" "dashboard" "labels" .Values.dashboard.labels) | nindent 2 }}
data:
  berth.json: |
    {{- .Files.Get "dashboard.json" | nindent 4 }}
{{- end }}
