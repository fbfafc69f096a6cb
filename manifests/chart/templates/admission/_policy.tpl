{{/* The apiVersion of MutatingAdmissionPolicy to render, or nothing if the policies are off. */}}
{{- define "berth.admissionVersion" -}}
{{- $apis := .Capabilities.APIVersions -}}
{{- $enabled := toString .Values.admission.enabled -}}
{{- /* Without a cluster (helm template) Helm lists no kinds, and only the version is left to go by. */ -}}
{{- $assumed := and (not ($apis.Has "v1/Pod")) (semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version) -}}
{{- if eq $enabled "false" -}}
{{- else if $apis.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1
{{- else if $apis.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- else if $assumed -}}
admissionregistration.k8s.io/v1
{{- else if or (eq $enabled "true") (include "berth.hasOverlays" .) -}}
{{- fail "admission.enabled=true and the job.* and submitter.* values need MutatingAdmissionPolicy, which this cluster does not serve (it is on from Kubernetes 1.36). Set admission.enabled=false and put those fields in the workloads. With helm template, pass --kube-version 1.36.0." -}}
{{- end -}}
{{- end -}}

{{/* Whether the user has set an overlay, which would silently do nothing without the policies. */}}
{{- define "berth.hasOverlays" -}}
{{- $submitter := deepCopy .Values.submitter -}}
{{- $_ := set $submitter "annotations" (omit ($submitter.annotations | default dict) "karpenter.sh/do-not-disrupt") -}}
{{- if concat (values .Values.job) (values $submitter) | compact }}true{{ end -}}
{{- end -}}

{{/*
A policy's binding, and the policy up to its matchConstraints' namespaceSelector. Takes root, suffix,
and optionally labelled (only namespaces labelled berth/schedule) and validating.
*/}}
{{- define "berth.policy" -}}
{{- $kind := ternary "ValidatingAdmissionPolicy" "MutatingAdmissionPolicy" (hasKey . "validating") -}}
{{- $version := ternary "admissionregistration.k8s.io/v1" (include "berth.admissionVersion" .root) (hasKey . "validating") -}}
{{- $metadata := include "berth.metadata" (dict "root" .root "suffix" .suffix "namespace" "") -}}
---
apiVersion: {{ $version }}
kind: {{ $kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
spec:
  policyName: {{ (fromYaml $metadata).name }}
  {{- if .validating }}
  validationActions: [Deny]
  {{- end }}
---
apiVersion: {{ $version }}
kind: {{ $kind }}
metadata:
  {{- $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  {{- if not .validating }}
  # Every mutation is idempotent, so it can run again on what a webhook has changed.
  reinvocationPolicy: IfNeeded
  {{- end }}
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: {{ concat (list "kube-system" .root.Release.Namespace) (.root.Values.admission.excludedNamespaces | default list) | uniq | toJson }}
      {{- if .labelled }}
      - {key: berth/schedule, operator: In, values: [jobs, all]}
      {{- end }}
{{- end -}}

{{/*
A value as a CEL literal on one line. Go's quoting is also CEL's, and leaves only printable characters.
Members are wrapped in dyn() because CEL's literals must be homogeneous. Empty lists and matchLabels are
left out, as the API server leaves them out of the objects that the literal is compared with.
*/}}
{{- define "berth.cel" -}}
{{- $members := list -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- if or $value (not (or (kindIs "slice" $value) (and (eq $key "matchLabels") (kindIs "map" $value)))) -}}
      {{- $members = append $members (printf "%s: dyn(%s)" (include "berth.cel" $key) (include "berth.cel" $value)) -}}
    {{- end -}}
  {{- end -}}
  {{- printf "{%s}" (join ", " $members) -}}
{{- else if kindIs "slice" . -}}
  {{- range . -}}
    {{- $members = append $members (printf "dyn(%s)" (include "berth.cel" .)) -}}
  {{- end -}}
  {{- printf "[%s]" (join ", " $members) -}}
{{- else if kindIs "string" . -}}
  {{- /* Helm deletes this text from whatever it renders. */ -}}
  {{- quote . | replace "<no value>" "\\u003cno value>" -}}
{{- else -}}
  {{- int64 . -}}
{{- end -}}
{{- end -}}

{{/* CEL for the patches that make each missing map on a path, since "add" makes no parents. Takes the path as a list. */}}
{{- define "berth.parents" -}}
{{- $path := list -}}
{{- range . -}}
{{- $path = append $path . -}}
{{- if gt (len $path) 1 -}}
(size(object.?{{ join ".?" $path }}.orValue({})) > 0 ? [] : [JSONPatch{op: 'add', path: '/{{ join "/" $path }}', value: {}}]) +
{{ end -}}
{{- end -}}
{{- end -}}

{{/*
CEL for the patch that makes a list if it is missing, so that others can append to it. Takes the path as a list.
Lists are never written anew, because a patch's value cannot hold a part of the object.
*/}}
{{- define "berth.list" -}}
(size(object.?{{ join ".?" . }}.orValue([])) > 0 ? [] : [JSONPatch{op: 'add', path: '/{{ join "/" . }}', value: []}]) +
{{- end -}}
