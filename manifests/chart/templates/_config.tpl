{{/* The files of /etc/berth, as a ConfigMap's data. */}}
{{- define "berth.files" -}}
{{- $files := dict "config.yaml" (printf "%s\n" (include "berth.config" .)) -}}
{{- range $host, $pem := .Values.registryCAs -}}
  {{- $_ := set $files (include "berth.caFile" $host) $pem -}}
{{- end -}}
{{- with .Values.credentialProviders.providers -}}
  {{- $_ := dict "apiVersion" "kubelet.config.k8s.io/v1" "kind" "CredentialProviderConfig" "providers" . | toYaml | printf "%s\n" | set $files "credential-providers.yaml" -}}
{{- end -}}
{{- toYaml $files -}}
{{- end -}}

{{- define "berth.caFile" -}}
ca-{{ regexReplaceAll "[^A-Za-z0-9.-]" . "_" }}.pem
{{- end -}}

{{/* The KubeSchedulerConfiguration: the `config` value, completed from the other values. */}}
{{- define "berth.config" -}}
{{- $config := deepCopy (.Values.config | default dict) -}}
{{- if kindIs "string" .Values.config -}}
  {{- $config = include "berth.onlyDocument" .Values.config | fromYaml -}}
{{- end -}}
{{- $config = merge $config (dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration") -}}

{{- $election := merge ($config.leaderElection | default dict) (dict "resourceName" (include "berth.name" .) "resourceNamespace" .Release.Namespace) -}}
{{- $_ := set $election "leaderElect" (ne (toString $election.leaderElect) "false") | set $config "leaderElection" -}}
{{- if and (not $election.leaderElect) (gt (int .Values.replicaCount) 1) -}}
  {{- fail "config.leaderElection.leaderElect is false, so several replicas would all schedule at once: remove it, or set replicaCount=1" -}}
{{- end -}}

{{- $profiles := $config.profiles | default (list (dict)) -}}
{{- $names := list -}}
{{- range $profiles -}}
  {{- $_ := merge . (dict "schedulerName" $.Values.schedulerName) -}}
  {{- $names = append $names .schedulerName -}}
  {{- include "berth.setArgs" (dict "root" $ "profile" .) -}}
  {{- if and $.Values.coscheduling.enabled (not (include "berth.usesCoscheduling" (dict "profiles" (list .)))) -}}
    {{- $enabled := append (dig "multiPoint" "enabled" nil (.plugins | default dict) | default list) (dict "name" "Coscheduling") -}}
    {{- $_ := mergeOverwrite . (dict "plugins" (dict "multiPoint" (dict "enabled" $enabled))) -}}
  {{- end -}}
{{- end -}}
{{- if not (has .Values.schedulerName $names) -}}
  {{- fail (printf "schedulerName is %q, but config has no such profile: set schedulerName to one of %s" .Values.schedulerName (toJson $names)) -}}
{{- end -}}
{{- set $config "profiles" $profiles | toYaml -}}
{{- end -}}

{{/* Sets a profile's BerthArgs: its own or the `args` value, and the files that the chart mounts. Takes root and profile. */}}
{{- define "berth.setArgs" -}}
{{- $values := .root.Values -}}
{{- $args := deepCopy ($values.args | default dict) -}}
{{- $own := dict -}}
{{- range .profile.pluginConfig -}}
  {{- if eq (toString .name) "Berth" }}{{ $own = . }}{{ end -}}
{{- end -}}
{{- if and $own.args $args -}}
  {{- fail "Berth's arguments are set both in args and in config.profiles[].pluginConfig: keep one of the two" -}}
{{- end -}}
{{- $args = $own.args | default $args -}}

{{- $images := $args.images | default dict -}}
{{- range $host, $_ := $values.registryCAs -}}
  {{- $entry := dict -}}
  {{- range $images.registries -}}
    {{- if eq (toString .host) $host }}{{ $entry = . }}{{ end -}}
  {{- end -}}
  {{- if not $entry -}}
    {{- $_ := append ($images.registries | default list) (set $entry "host" $host) | set $images "registries" -}}
  {{- end -}}
  {{- $_ := set $entry "caFile" (printf "/etc/berth/%s" (include "berth.caFile" $host)) -}}
{{- end -}}
{{- if $values.dockerConfigSecret -}}
  {{- $_ := set $images "dockerConfigFile" "/etc/berth-docker/config.json" -}}
{{- end -}}
{{- if $values.credentialProviders.providers -}}
  {{- $_ := dict "configFile" "/etc/berth/credential-providers.yaml" "binDir" $values.credentialProviders.binDir | set $images "credentialProviders" -}}
{{- end -}}
{{- if $images }}{{ $_ := set $args "images" $images }}{{ end -}}
{{- if and $args (not $own) -}}
  {{- $_ := append (.profile.pluginConfig | default list) (set $own "name" "Berth") | set .profile "pluginConfig" -}}
{{- end -}}
{{- if $args }}{{ $_ := set $own "args" $args }}{{ end -}}
{{- end -}}

{{/* Whether any profile of a configuration enables Coscheduling, at any extension point. */}}
{{- define "berth.usesCoscheduling" -}}
{{- range .profiles -}}
  {{- range values (.plugins | default dict) | compact -}}
    {{- range .enabled -}}
      {{- if eq (toString .name) "Coscheduling" }}true{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* The one document of a configuration file. fromYaml alone would drop any after the first. */}}
{{- define "berth.onlyDocument" -}}
{{- $kinds := list -}}
{{- range regexSplit "(?m)^---" . -1 -}}
  {{- with fromYaml . -}}
    {{- if .Error }}{{ fail (printf "config must be a map, or a file's text (--set-file config=FILE): %s" .Error) }}{{ end -}}
    {{- $kinds = append $kinds (toString .kind) -}}
    {{- toYaml . -}}
  {{- end -}}
{{- end -}}
{{- if ne (join "," $kinds) "KubeSchedulerConfiguration" -}}
  {{- fail (printf "config must be one KubeSchedulerConfiguration and nothing else, but its documents are %v" $kinds) -}}
{{- end -}}
{{- end -}}
