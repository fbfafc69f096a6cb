{{/* The name of the release's objects. Cluster-scoped ones carry it too, so two releases can coexist. */}}
{{- define "berth.name" -}}
{{- ternary .Release.Name (printf "%s-berth" .Release.Name) (contains "berth" .Release.Name) | replace "." "-" | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "berth.selectorLabels" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/*
An object's metadata. Takes root, and optionally suffix, labels, and
namespace (the release's if absent; "" for a cluster-scoped object).
*/}}
{{- define "berth.metadata" -}}
name: {{ include "berth.name" .root }}{{ with .suffix }}-{{ . }}{{ end }}
{{- with ternary .namespace .root.Release.Namespace (hasKey . "namespace") }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- $own := include "berth.selectorLabels" .root | fromYaml }}
  {{- merge $own (dict "app.kubernetes.io/version" .root.Chart.AppVersion) (.labels | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{/*
Binds a role to a ServiceAccount of the release. Takes what berth.metadata takes,
roleKind and role (the binding's own name if absent), and account (a suffix).
*/}}
{{- define "berth.binding" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRoleBinding" "RoleBinding" (and (hasKey . "namespace") (not .namespace)) }}
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .roleKind }}
  name: {{ .role | default (include "berth.metadata" . | fromYaml).name }}
subjects:
- kind: ServiceAccount
  name: {{ include "berth.name" .root }}{{ with .account }}-{{ . }}{{ end }}
  namespace: {{ quote .root.Release.Namespace }}
{{- end -}}
