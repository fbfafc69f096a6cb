{{- define "berth.rayJobsWithTemplate" -}}
    resourceRules:
    - {apiGroups: [ray.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [rayjobs]}
  matchConditions:
  - name: has-submitter-template
    expression: object.?spec.?submitterPodTemplate.hasValue() && object.spec.?submissionMode.orValue('K8sJobMode') == 'K8sJobMode'
{{- end -}}

{{- if include "berth.admissionVersion" . }}
{{- /* Fills KubeRay's defaults in around a partial submitterPodTemplate. UPDATE too: kubectl apply replaces lists. */}}
{{ include "berth.policy" (dict "root" . "suffix" "submitter-template" "labelled" true) }}
    {{ include "berth.rayJobsWithTemplate" . }}
  variables:
  - name: at
    expression: "'/spec/submitterPodTemplate/spec/containers/0'"
  - name: containers
    expression: object.spec.submitterPodTemplate.?spec.?containers.orValue([])
  - name: container
    expression: "size(variables.containers) == 0 ? dyn({}) : variables.containers[0]"
  - name: headImage
    expression: |-
      size(object.spec.?clusterSelector.orValue({})) > 0 ? '' :
      object.spec.?rayClusterSpec.?headGroupSpec.?template.?spec.?containers[?0].?image.orValue('')
  # The annotation remembers the image that was filled in, so that it follows the head's.
  - name: filledImage
    expression: object.metadata.?annotations[?'berth/submitter-image'].orValue('')
  - name: partial
    expression: variables.container.?image.orValue('') in ['', variables.filledImage]
  - name: defaults
    expression: "{'requests': {'cpu': '500m', 'memory': '200Mi'}, 'limits': {'cpu': '1', 'memory': '1Gi'}}"
  - name: requests
    expression: variables.container.?resources.?requests.orValue({})
  - name: limits
    expression: variables.container.?resources.?limits.orValue({})
  # A default beside the user's own request or limit could contradict it.
  - name: unset
    expression: "['cpu', 'memory'].filter(r, !(r in variables.requests) && !(r in variables.limits))"
  # Server-side apply merges a new request or limit with the defaults that were filled in before.
  - name: outgrown
    expression: |-
      ['cpu', 'memory'].filter(r, oldObject != null && r in variables.requests && r in variables.limits &&
        isQuantity(string(variables.requests[r])) && isQuantity(string(variables.limits[r])) &&
        quantity(string(variables.requests[r])).isGreaterThan(quantity(string(variables.limits[r]))))
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        (has(object.spec.submitterPodTemplate.spec) ? [] : [JSONPatch{op: 'add', path: '/spec/submitterPodTemplate/spec', value: {}}]) +
        (object.spec.submitterPodTemplate.?spec.?restartPolicy.orValue('') != '' ? [] :
          [JSONPatch{op: 'add', path: '/spec/submitterPodTemplate/spec/restartPolicy', value: 'Never'}]) +
        (size(variables.containers) > 0 ? [] : [JSONPatch{op: 'add', path: '/spec/submitterPodTemplate/spec/containers', value: [{}]}]) +
        (variables.container.?name.orValue('') != '' ? [] : [JSONPatch{op: 'add', path: variables.at + '/name', value: 'ray-job-submitter'}]) +
        (variables.partial || variables.filledImage == '' ? [] : [JSONPatch{op: 'remove', path: '/metadata/annotations/berth~1submitter-image'}]) +
        (!variables.partial || variables.headImage == '' ? [] :
          {{- include "berth.parents" (list "metadata" "annotations") | trim | nindent 10 }}
          [JSONPatch{op: 'add', path: '/metadata/annotations/berth~1submitter-image', value: variables.headImage},
           JSONPatch{op: 'add', path: variables.at + '/image', value: variables.headImage}] +
          (has(variables.container.resources) ? [] : [JSONPatch{op: 'add', path: variables.at + '/resources', value: {}}]) +
          ['requests', 'limits'].filter(side, size(variables.unset) > 0 && !variables.container.?resources[?side].hasValue()).map(side,
            JSONPatch{op: 'add', path: variables.at + '/resources/' + side, value: {}}) +
          {{- range list "requests" "limits" }}
          variables.unset.map(r,
            JSONPatch{op: 'add', path: variables.at + '/resources/{{ . }}/' + r, value: variables.defaults.{{ . }}[r]}) +
          variables.outgrown.filter(r, string(variables.{{ . }}[r]) == variables.defaults.{{ . }}[r]).map(r,
            JSONPatch{op: 'remove', path: variables.at + '/resources/{{ . }}/' + r}){{ if eq . "requests" }} +{{ end }}
          {{- end }})
{{- /* Refuses the templates whose Job the API server would refuse, which leaves a RayJob hanging without a word. */}}
{{ include "berth.policy" (dict "root" . "suffix" "submitter-template" "labelled" true "validating" true) }}
    {{ include "berth.rayJobsWithTemplate" . }}
  # An older RayJob must stay editable, if only to lose its finalizer.
  - name: newly-stated
    expression: |-
      oldObject == null || object.spec.submitterPodTemplate != oldObject.spec.?submitterPodTemplate.orValue({}) &&
      !has(object.metadata.deletionTimestamp)
  variables:
  - name: containers
    expression: object.spec.submitterPodTemplate.spec.containers + object.spec.submitterPodTemplate.spec.?initContainers.orValue([])
  - name: imageless
    expression: variables.containers.filter(c, c.?image.orValue('') == '').map(c, string(c.name))
  - name: undeclared
    expression: |-
      variables.containers.map(c, c.?resources.?claims.orValue([]).filter(used,
        !object.spec.submitterPodTemplate.spec.?resourceClaims.orValue([]).exists(claim, claim.name == used.name)))
      .filter(claims, size(claims) > 0)
  validations:
  - expression: size(variables.imageless) == 0
    messageExpression: |-
      'set an image for container ' + variables.imageless[0] + ' in spec.submitterPodTemplate: only the first container ' +
      'can take the image of the head in spec.rayClusterSpec, and with spec.clusterSelector there is none to take'
  - expression: size(variables.undeclared) == 0
    messageExpression: |-
      'add ' + string(variables.undeclared[0][0].name) + ' to spec.submitterPodTemplate.spec.resourceClaims: a container names it in resources.claims'
{{- /* An evicted or preempted submitter does not use up one of its attempts. */}}
{{ include "berth.policy" (dict "root" . "suffix" "submitter-disruption" "labelled" true) }}
    objectSelector:
      matchLabels: {ray.io/originated-from-crd: RayJob}
    resourceRules:
    - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}
  matchConditions:
  - name: made-by-kuberay
    expression: object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'RayJob')
  - name: can-take-a-policy
    expression: "!has(object.spec.podFailurePolicy) && object.spec.template.spec.?restartPolicy.orValue('') == 'Never'"
  mutations:
  # podReplacementPolicy has been defaulted already, to a value that a podFailurePolicy forbids.
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        [JSONPatch{op: 'add', path: '/spec/podReplacementPolicy', value: 'Failed'},
         JSONPatch{op: 'add', path: '/spec/podFailurePolicy', value: {'rules': [
           {'action': dyn('Ignore'), 'onPodConditions': dyn([{'type': 'DisruptionTarget', 'status': 'True'}])}]}}]
{{- end }}
