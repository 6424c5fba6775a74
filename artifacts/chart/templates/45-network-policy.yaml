{{- /* `helm upgrade --reuse-values` gives no defaults for a section that the earlier chart lacked. */ -}}
{{- $policy := .Values.networkPolicy | default dict }}
{{- if ne (toJson $policy.enabled) "false" }}
{{- $names := list "skein-apiserver" "skein-controller" }}
{{- range until (int .Values.controller.shards) }}{{ $names = append $names (print "skein-shard-" (add1 .)) }}{{ end }}
{{- range $name := $names }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  ingress:
    {{- if eq $name "skein-apiserver" }}
    # No selector matches the host's API server, and its address is not known here.
    - ports: [{protocol: TCP, port: 8443}]
      {{- with $policy.apiserverFrom }}
      from: {{ concat (list (dict "podSelector" dict)) . ($policy.metricsFrom | default list) | toJson }}
      {{- end }}
    {{- else }}
    - ports: [{protocol: TCP, port: 8081}]
    - ports: [{protocol: TCP, port: 8080}]
      {{- with $policy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- with $policy.egress }}
  egress: {{ toJson . }}
  policyTypes: [Ingress, Egress]
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
{{- end }}
{{- end }}
