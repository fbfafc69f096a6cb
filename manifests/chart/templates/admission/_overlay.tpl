{{/*
The variables and the patch that merge one overlay (job or submitter) into a pod. Both take name and values.
Only what the overlay sets is rendered. Each part of the patch ends in "+".
*/}}
{{- define "berth.overlay.variables" -}}
{{- $name := .name -}}
{{- $node := dig "nodeAffinity" dict (.values.affinity | default dict) -}}
{{- range $field, $value := omit .values "affinity" }}
{{- if $value }}
- name: {{ $name }}{{ title $field }}
  expression: |-
    {{ include "berth.cel" $value }}
{{- end }}
{{- end }}
{{- with $node.requiredDuringSchedulingIgnoredDuringExecution }}
# The overlay's terms, less the keys that the pod constrains itself.
- name: {{ $name }}Terms
  expression: |-
    {{ include "berth.cel" .nodeSelectorTerms }}
    .map(t, t.matchExpressions.filter(e, !variables.requiredKeys.exists(keys, e.key in keys)))
{{- end }}
{{- end -}}

{{- define "berth.overlay.patch" -}}
{{- $name := .name -}}
{{- $affinity := .values.affinity | default dict -}}
{{- range $field := list "labels" "annotations" }}
{{- if get $.values $field }}
{{ include "berth.parents" (list "metadata" $field) -}}
variables.{{ $name }}{{ title $field }}.filter(k, !object.metadata.?{{ $field }}[?k].hasValue()).map(k,
  JSONPatch{op: 'add', path: '/metadata/{{ $field }}/' + jsonpatch.escapeKey(k), value: variables.{{ $name }}{{ title $field }}[k]}) +
{{- end }}
{{- end }}
{{- if .values.nodeSelector }}
{{ include "berth.parents" (list "spec" "nodeSelector") -}}
variables.{{ $name }}NodeSelector.filter(k, !variables.requiredKeys.exists(keys, k in keys)).map(k,
  JSONPatch{op: 'add', path: '/spec/nodeSelector/' + jsonpatch.escapeKey(k), value: variables.{{ $name }}NodeSelector[k]}) +
{{- end }}
{{- if .values.imagePullSecrets }}
{{ include "berth.list" (list "spec" "imagePullSecrets") }}
variables.{{ $name }}ImagePullSecrets.filter(n, !object.spec.?imagePullSecrets.orValue([]).exists(o, o.?name.orValue('') == n.name))
  .map(n, JSONPatch{op: 'add', path: '/spec/imagePullSecrets/-', value: n}) +
{{- end }}
{{- if .values.tolerations }}
{{ include "berth.overlay.tolerations" (printf "variables.%sTolerations" $name) }}
{{- end }}
{{- if $affinity }}
{{ include "berth.parents" (list "spec" "affinity") | trim }}
{{- end }}
{{- range $kind, $lists := $affinity }}
{{- if values $lists | compact }}
(object.spec.?affinity.?{{ $kind }}.hasValue() ? [] :
  [JSONPatch{op: 'add', path: '/spec/affinity/{{ $kind }}', value: {}}]) +
{{- end }}
{{- range $list, $entries := $lists }}
{{- $at := dict "get" (printf "object.spec.?affinity.?%s.?%s.orValue([])" $kind $list) "path" (printf "/spec/affinity/%s/%s" $kind $list) "entries" $entries }}
{{- if not $entries }}
{{- else if ne $kind "nodeAffinity" }}
{{ include "berth.list" (list "spec" "affinity" $kind $list) }}
{{ include "berth.overlay.podTerms" $at }}
{{- else if hasPrefix "preferred" $list }}
{{ include "berth.list" (list "spec" "affinity" $kind $list) }}
{{ include "berth.overlay.preferences" $at }}
{{- else }}
{{ include "berth.overlay.requirements" (set $at "variable" (printf "variables.%sTerms" $name)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}

{{/*
Two tolerations are one if only their seconds differ, and then the pod's stays. But the API server has
already given the pod its two 300 s defaults, and an overlay that names their keys replaces those.
*/}}
{{- define "berth.overlay.tolerations" -}}
{{- $replaced := printf `o.?key.orValue('') in ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'] &&
    o.?tolerationSeconds.orValue(0) == 300 && %s.exists(x, x.?key.orValue('') == o.key && x.?effect.orValue('') in ['', 'NoExecute'])` . -}}
{{ include "berth.list" (list "spec" "tolerations") }}
object.spec.?tolerations.orValue([]).transformList(i, o, {{ $replaced }}, i)
  .transformList(removed, i, JSONPatch{op: 'remove', path: '/spec/tolerations/' + string(i - removed)}) +
{{ . }}.filter(n, !object.spec.?tolerations.orValue([]).exists(o,
  o.?key.orValue('') == n.?key.orValue('') && o.?value.orValue('') == n.?value.orValue('') &&
  o.?effect.orValue('') == n.?effect.orValue('') && (o.?operator.orValue('') == 'Exists') == (n.?operator.orValue('') == 'Exists') &&
  !({{ $replaced }})))
  .map(n, JSONPatch{op: 'add', path: '/spec/tolerations/-', value: n}) +
{{- end -}}

{{- define "berth.overlay.podTerms" -}}
{{ include "berth.cel" .entries }}
  .filter(n, !{{ .get }}.exists(o, o == n))
  .map(n, JSONPatch{op: 'add', path: '{{ .path }}/-', value: n}) +
{{- end -}}

{{/* A preference is added unless the pod has one of its own on any of the same keys. */}}
{{- define "berth.overlay.preferences" -}}
{{ include "berth.cel" .entries }}
  .filter(n, !n.preference.matchExpressions.exists(e, {{ .get }}
    .exists(o, o.?preference.?matchExpressions.orValue([]).exists(x, x.key == e.key))))
  .map(n, JSONPatch{op: 'add', path: '{{ .path }}/-', value: n}) +
{{- end -}}

{{/*
Required terms are ORed, so appending the overlay's would loosen the pod's. Both must hold: the pod's terms are
copied once for each of the overlay's, and each copy gains that one's expressions. An overlay term with nothing
left in it asks for nothing, and an empty term of the pod's matches no node and stays empty.
*/}}
{{- define "berth.overlay.requirements" -}}
{{- $terms := .variable -}}
{{- $at := printf "%s/nodeSelectorTerms/" .path -}}
({{ $terms }}.exists(n, size(n) == 0) ? [] : size(variables.terms) == 0
  ? [JSONPatch{op: 'add', path: '{{ .path }}', value: {'nodeSelectorTerms': {{ $terms }}.map(n, {'matchExpressions': n})}}]
  : variables.terms.transformList(i, o, size(o.?matchExpressions.orValue([])) == 0,
      JSONPatch{op: 'add', path: '{{ $at }}' + string(i) + '/matchExpressions', value: []})
  {{- range rest .entries.nodeSelectorTerms }}
    + variables.terms.transformList(i, o, JSONPatch{op: 'copy', from: '{{ $at }}' + string(i), path: '{{ $at }}-'})
  {{- end }}
  {{- range $copy, $term := .entries.nodeSelectorTerms }}
  {{- range $e, $_ := $term.matchExpressions }}
    + variables.terms.transformList(i, o,
      size({{ $terms }}[{{ $copy }}]) > {{ $e }} && size(o.?matchExpressions.orValue([])) + size(o.?matchFields.orValue([])) > 0,
      JSONPatch{op: 'add', path: '{{ $at }}' + string({{ $copy }} * size(variables.terms) + i) + '/matchExpressions/-',
        value: {{ $terms }}[{{ $copy }}][{{ $e }}]})
  {{- end }}
  {{- end }}) +
{{- end -}}
