{{- $config := include "berth.config" . | fromYaml -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth.metadata" (dict "root" .) | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- /* The built-in roles follow the cluster's version, which copied rules would not. */}}
{{ include "berth.binding" (dict "root" . "suffix" "kube-scheduler" "namespace" "" "roleKind" "ClusterRole" "role" "system:kube-scheduler") }}
{{ include "berth.binding" (dict "root" . "suffix" "volume-scheduler" "namespace" "" "roleKind" "ClusterRole" "role" "system:volume-scheduler") }}
{{ include "berth.binding" (dict "root" . "suffix" "authentication-reader" "namespace" "kube-system" "roleKind" "Role" "role" "extension-apiserver-authentication-reader") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "berth.metadata" (dict "root" . "namespace" "") | nindent 2 }}
rules:
# To narrow a gated pod's node affinity and lift the gate.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{- if include "berth.usesCoscheduling" $config }}
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [list, watch]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups/status]
  verbs: [patch]
{{- end }}
{{ include "berth.binding" (dict "root" . "namespace" "" "roleKind" "ClusterRole") }}
{{- if $config.leaderElection.leaderElect }}
{{- $lease := dict "root" . "suffix" "lease" "namespace" $config.leaderElection.resourceNamespace "roleKind" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "berth.metadata" $lease | nindent 2 }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote $config.leaderElection.resourceName }}]
  verbs: [get, update]
{{ include "berth.binding" $lease }}
{{- end }}
{{- if .Values.pullSecrets.read }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "berth.metadata" (dict "root" . "suffix" "pull-secrets" "namespace" "") | nindent 2 }}
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
{{- range .Values.pullSecrets.namespaces | default (list "") }}
{{ include "berth.binding" (dict "root" $ "suffix" "pull-secrets" "namespace" . "roleKind" "ClusterRole") }}
{{- end }}
{{- end }}
