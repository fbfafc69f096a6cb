{{- $election := (include "berth.config" . | fromYaml).leaderElection }}
{{- if not .Values.priorityClassName }}
---
# A class of its own, because some clusters admit system-cluster-critical in kube-system only.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "berth.metadata" (dict "root" . "namespace" "") | nindent 2 }}
value: 1000000000
description: For Berth's own pods, which the pods that it schedules depend on.
{{- end }}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "berth.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "berth.selectorLabels" . | nindent 6 }}
{{- end }}
{{- if $election.leaderElect }}
---
# The API server puts leases first only for kube-system. Berth's would queue behind its own binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "berth.metadata" (dict "root" . "suffix" "lease" "namespace" "") | nindent 2 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount:
        name: {{ include "berth.name" . }}
        namespace: {{ quote .Release.Namespace }}
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      verbs: [get, create, update]
      namespaces: [{{ quote $election.resourceNamespace }}]
{{- end }}
