{{- template "skein.features" . }}
# Commands read here what is turned on, and so does the next upgrade.
apiVersion: v1
kind: ConfigMap
metadata:
  name: skein-features
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
  annotations: {helm.sh/resource-policy: keep}
data:
  pull: {{ toJson .features.pull | toJson }}
  hostKinds: {{ join "," .features.hostKinds | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skein-features
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [skein-features]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: skein-features
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: skein-features}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
