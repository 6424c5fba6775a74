{{- template "skein.features" . }}
{{- if .features.pull }}
# What an agent may do in its own execution namespace, where the controller binds this role.
# Admission narrows its writes of Works to their status, their finalizer and its own reports.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-agent
  labels: {fleet.skein.dev/install: skein}
rules:
  - apiGroups: [work.karmada.io]
    resources: [works]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [work.karmada.io]
    resources: [works/status]
    verbs: [update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [skein-agent]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
# A token can ask for a certificate and fetch the answer, whose name nobody else can guess.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-registrant
  labels: {fleet.skein.dev/install: skein}
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skein-registrant
  labels: {fleet.skein.dev/install: skein}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: skein-registrant}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:skein"}
---
# What the controller needs for Pull members. 15-controller-limits.yaml limits each of these writes to agents.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-controller-agents
  labels: {fleet.skein.dev/install: skein}
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client]
    verbs: [approve]
  # The controller can grant only rights that it has itself.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings, rolebindings]
    verbs: [create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [skein-agent]
    verbs: [bind]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [skein-agent]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skein-controller-agents
  labels: {fleet.skein.dev/install: skein}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: skein-controller-agents}
subjects:
  - {kind: ServiceAccount, name: skein-controller, namespace: skein-system}
{{- end }}
