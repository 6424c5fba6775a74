{{- /*
skein.features sets .features, once, to what the controller may do on the host: pull, hostKinds and dedicated.

A feature that the values do not mention stays on only if the installation has it on and uses it. While Skein does not answer, it
stays as it is. An installation without the ConfigMap skein-features is of a release in which everything was on.
*/ -}}
{{- define "skein.features" }}
{{- if not (hasKey . "features") }}
  {{- $recorded := lookup "v1" "ConfigMap" "skein-system" "skein-features" }}
  {{- $unrecorded := false }}
  {{- $pull := eq (dig "data" "pull" "" $recorded) "true" }}
  {{- $kinds := dig "data" "hostKinds" "" $recorded | splitList "," | compact }}
  {{- if not $recorded }}
    {{- if or (lookup "v1" "ConfigMap" "skein-system" "skein-install") (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "skein-controller-host-reader") }}
      {{- $unrecorded = true }}{{ $pull = true }}{{ $kinds = list "*" }}
    {{- end }}
  {{- end }}

  {{- $answers := false }}
  {{- range dig "status" "conditions" list (lookup "apiregistration.k8s.io/v1" "APIService" "" "v1alpha2.work.karmada.io") }}
    {{- $answers = or $answers (and (eq .type "Available") (eq .status "True")) }}
  {{- end }}
  {{- $unknown := "Skein does not answer, so what it uses of the host is unknown: set both pull.enabled and hostObjects.kinds" }}

  {{- $members := list }}
  {{- $given := (.Values.pull | default dict).enabled }}
  {{- if and $pull $answers (not $given) }}
    {{- range (lookup "cluster.karmada.io/v1alpha1" "Cluster" "" "").items }}
      {{- if eq .spec.syncMode "Pull" }}{{ $members = append $members .metadata.name }}{{ end }}
    {{- end }}
  {{- end }}
  {{- if kindIs "bool" $given }}
    {{- if $members }}{{ fail (printf "pull.enabled: it cannot be false while there are Pull members: first unjoin %s" (join ", " $members)) }}{{ end }}
    {{- $pull = $given }}
  {{- else if $answers }}
    {{- $pull = not (empty $members) }}
  {{- else if $unrecorded }}
    {{- fail $unknown }}
  {{- end }}

  {{- $dedicated := false }}
  {{- range .Values.controller.args }}
    {{- if regexMatch "^--dedicated-host(=|$)" . }}{{ $dedicated = regexMatch "^--dedicated-host(=(1|t|T|true|True|TRUE))?$" . }}{{ end }}
  {{- end }}

  {{- $given = (.Values.hostObjects | default dict).kinds }}
  {{- if kindIs "slice" $given }}
    {{- $kinds = $given }}
  {{- else if $dedicated }}
    {{- $kinds = list "*" }}
  {{- else if and $kinds $answers }}
    {{- $search := dict "among" $kinds "found" list }}
    {{- template "skein.boundHostKinds" $search }}
    {{- $kinds = $search.found }}
  {{- else if $unrecorded }}
    {{- fail $unknown }}
  {{- end }}

  {{- $_ := set . "features" (dict "pull" $pull "hostKinds" ($kinds | uniq | sortAlpha) "dedicated" $dedicated) }}
{{- end }}
{{- end }}

{{- /* skein.boundHostKinds sets .found to those resources .among some, of which a host object has a binding. */ -}}
{{- define "skein.boundHostKinds" }}
  {{- $used := dict }}
  {{- range $kind := list "ResourceBinding" "ClusterResourceBinding" }}
    {{- range (lookup "work.karmada.io/v1alpha2" $kind "" "").items }}
      {{- if eq (dig "metadata" "annotations" "fleet.skein.dev/on-host" "" .) "true" }}
        {{- $suffix := "" }}
        {{- if contains "/" .spec.resource.apiVersion }}{{ $suffix = print "." (splitList "/" .spec.resource.apiVersion | first) }}{{ end }}
        {{- /* This is the plural of every built-in kind. A CRD states its own. */}}
        {{- $plural := print (regexReplaceAll "ss$" (regexReplaceAll "y$" (lower .spec.resource.kind) "ie") "sse" | trimSuffix "s") "s" }}
        {{- $_ := set $used (print .spec.resource.kind $suffix) (print $plural $suffix) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- if $used }}
    {{- range (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "").items }}
      {{- $kind := print .spec.names.kind "." .spec.group }}
      {{- if hasKey $used $kind }}{{ $_ := set $used $kind .metadata.name }}{{ end }}
    {{- end }}
  {{- end }}
  {{- range $used }}
    {{- if or (has "*" $.among) (has . $.among) }}{{ $_ := set $ "found" (append $.found .) }}{{ end }}
  {{- end }}
{{- end }}

{{- /* skein.resource renders the start of an RBAC rule for .kind, which is RESOURCE, RESOURCE.GROUP or *, and its .subresource. */ -}}
{{- define "skein.resource" }}
  {{- $parts := splitList "." .kind }}
  - apiGroups: [{{ eq .kind "*" | ternary "*" (rest $parts | join ".") | toJson }}]
    resources: [{{ print (first $parts) .subresource | toJson }}]
{{- end }}
