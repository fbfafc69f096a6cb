{{- if .Values.alerts.enabled }}
{{- /* kube-scheduler exports some of the same names, so every query names the job. */}}
{{- $job := printf "job=%q" (include "berth.name" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "berth.metadata" (dict "root" . "labels" .Values.alerts.labels) | nindent 2 }}
spec:
  groups:
  - name: berth
    rules:
    - alert: BerthDown
      {{- if (include "berth.config" . | fromYaml).leaderElection.leaderElect }}
      expr: absent(leader_election_master_status{ {{- $job -}} } == 1)
      {{- else }}
      expr: absent(berth_pinned_nodes{ {{- $job -}} })
      {{- end }}
      for: 3m
      labels: {severity: critical}
      annotations:
        summary: No replica of Berth is scheduling.
        description: Its pods stay Pending. The last lines of a replica's log name the cause.
    - alert: BerthGateStuck
      expr: max(berth_gated_pods{ {{- $job -}} }) > 0 and sum(rate(berth_gate_errors_total{ {{- $job -}} }[5m])) > 0
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: Berth cannot lift its scheduling gate.
        description: Its patches are refused, perhaps by an admission webhook. Its log says why; `berth ungate` frees the pods.
    - alert: BerthImagesUnreadable
      expr: max(berth_image_waiting_pods{ {{- $job }}, state="blocked"}) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: Pods are waiting for images that Berth cannot read.
        description: Each pod's FailedScheduling event names the image, the cause and the fix.
    - alert: BerthSchedulingErrors
      expr: sum(rate(scheduler_schedule_attempts_total{ {{- $job }}, result="error"}[5m])) / sum(rate(scheduler_schedule_attempts_total{ {{- $job -}} }[5m])) > 0.1
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: Over a tenth of Berth's scheduling attempts end in an error.
        description: These are failures of a plugin or of the API server, not a lack of room. See Berth's log.
{{- end }}
