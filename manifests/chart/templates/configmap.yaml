apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "berth.metadata" (dict "root" .) | nindent 2 }}
data:
  {{- include "berth.files" . | nindent 2 }}
