{{- if include "berth.admissionVersion" . }}
{{- $profiles := list }}
{{- range (include "berth.config" . | fromYaml).profiles }}
{{- $profiles = append $profiles .schedulerName }}
{{- end }}
{{- $job := dict "name" "job" "values" .Values.job }}
{{- $submitter := dict "name" "submitter" "values" .Values.submitter }}
{{- /* One policy does it all, because the order between policies is not ours to choose. */}}
{{ include "berth.policy" (dict "root" . "suffix" "pods") }}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
  - name: unbound
    expression: object.spec.?nodeName.orValue('') == ''
  - name: berths-or-the-default-schedulers
    expression: |-
      object.spec.schedulerName in {{ append $profiles "default-scheduler" | uniq | toJson }}
  variables:
  - name: mode
    expression: "has(namespaceObject.metadata.labels) ? namespaceObject.metadata.labels[?'berth/schedule'].orValue('') : ''"
  - name: controllers
    expression: object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: ofJob
    expression: variables.controllers.exists(o, o.kind == 'Job' && o.apiVersion == 'batch/v1')
  - name: isJob
    expression: variables.ofJob || object.metadata.?labels[?'ray.io/node-type'].orValue('') in ['head', 'worker']
  - name: isSubmitter
    expression: |-
      variables.ofJob && object.spec.?containers.orValue([]).exists(c,
        c.name == 'ray-job-submitter' || c.?env.orValue([]).exists(e, e.name == 'RAY_JOB_SUBMISSION_ID'))
  - name: routed
    expression: |-
      object.spec.schedulerName == 'default-scheduler' && (variables.mode == 'all' || variables.mode == 'jobs' && variables.isJob)
  - name: ours
    expression: |-
      variables.routed || object.spec.schedulerName in {{ toJson $profiles }}
  - name: terms
    expression: object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
  # A list of lists, because CEL cannot flatten them on Kubernetes 1.34.
  - name: requiredKeys
    expression: |-
      [object.spec.?nodeSelector.orValue({}).map(k, string(k))] +
      variables.terms.map(t, t.?matchExpressions.orValue([]).map(e, string(e.key)))
  {{- if .Values.admission.gate }}
  # A bare pod with required node affinity could not be applied again once Berth had narrowed that.
  - name: needsGate
    expression: |-
      variables.ours &&
      !variables.controllers.exists(o, o.kind == 'DaemonSet') &&
      (size(variables.controllers) > 0 || size(variables.terms) == 0) &&
      !object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'berth/platform')
  {{- end }}
  {{- range list $submitter $job }}
  {{- with include "berth.overlay.variables" . | trim }}
  {{- nindent 2 . }}
  {{- end }}
  {{- end }}
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        {{- if .Values.admission.gate }}
        (!variables.needsGate ? [] :
          {{ include "berth.list" (list "spec" "schedulingGates") }}
          [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'berth/platform'}}]) +
        {{- end }}
        (!variables.routed ? [] : [JSONPatch{op: 'add', path: '/spec/schedulerName', value: {{ include "berth.cel" .Values.schedulerName }}}]) +
        (!variables.ours || !variables.isSubmitter || object.metadata.?labels[?'ray.io/originated-from-cr-name'].hasValue() ? [] :
          {{- include "berth.parents" (list "metadata" "labels") | trim | nindent 10 }}
          variables.controllers.filter(o, size(o.name) <= 63).map(o,
            JSONPatch{op: 'add', path: '/metadata/labels/ray.io~1originated-from-cr-name', value: o.name}))
  {{- /* What is there already wins, so the submitter's overlay goes first. Bare pods get none: they are applied again. */}}
  {{- range list (set $submitter "when" "variables.isSubmitter") (set $job "when" "variables.isJob && size(variables.controllers) > 0") }}
  {{- $when := .when }}
  {{- with include "berth.overlay.patch" . | trim }}
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        !(variables.ours && {{ $when }}) ? [] :
        {{- trimSuffix " +" . | nindent 8 }}
  {{- end }}
  {{- end }}
{{- /* A bare pod's manifest may spell out the default scheduler, and the field cannot change. */}}
{{ include "berth.policy" (dict "root" . "suffix" "reapplied-pods" "labelled" true) }}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
  - name: was-routed
    expression: |-
      object.spec.schedulerName == 'default-scheduler' && oldObject.spec.schedulerName == {{ include "berth.cel" .Values.schedulerName }}
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: "[JSONPatch{op: 'add', path: '/spec/schedulerName', value: oldObject.spec.schedulerName}]"
{{- end }}
