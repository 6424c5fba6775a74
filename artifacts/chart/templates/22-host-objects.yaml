{{- template "skein.features" . }}
{{- if .features.hostKinds }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-controller-host-reader
  labels: {fleet.skein.dev/install: skein}
# No get, which on every resource would include pods/exec and nodes/proxy.
rules:
  {{- range .features.hostKinds }}
  {{- template "skein.resource" dict "kind" . "subresource" "" }}
    verbs: [list, watch]
  {{- if $.features.dedicated }}
  {{- template "skein.resource" dict "kind" . "subresource" "/status" }}
    verbs: [update]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skein-controller-host-reader
  labels: {fleet.skein.dev/install: skein}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: skein-controller-host-reader}
subjects:
  - {kind: ServiceAccount, name: skein-controller, namespace: skein-system}
{{- end }}
