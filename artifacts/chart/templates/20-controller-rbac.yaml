apiVersion: v1
kind: ServiceAccount
metadata:
  name: skein-controller
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-controller
  labels: {fleet.skein.dev/install: skein}
rules:
  # Everything that Skein stores, and fleet access (fleets/proxy).
  - apiGroups:
      - apps.karmada.io
      - autoscaling.karmada.io
      - cluster.karmada.io
      - config.karmada.io
      - networking.karmada.io
      - policy.karmada.io
      - remedy.karmada.io
      - work.karmada.io
      - fleet.skein.dev
      - templates.fleet.skein.dev
      - restricted.fleet.skein.dev
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  # The host namespaces that correspond to the fleet's. Admission limits the writes to those that Skein made.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch, delete]
  # Before it deletes one, the controller has a quota count what is in it, and takes off what every namespace has.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [create]
  - apiGroups: [""]
    resources: [resourcequotas]
    resourceNames: [skein-contents]
    verbs: [get, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [default]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-root-ca.crt]
    verbs: [get]
  # How to interpret the host's custom resources.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # Who may use each member's proxy.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [list, watch]
  # The host authenticates and authorizes whoever asks for the metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skein-controller
  labels: {fleet.skein.dev/install: skein}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: skein-controller}
subjects:
  - {kind: ServiceAccount, name: skein-controller, namespace: skein-system}
---
# Not bound: bind it to whatever scrapes the controller and the API server.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-metrics-reader
  labels: {fleet.skein.dev/install: skein}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skein-controller
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
rules:
  # Members' credentials, Prometheus servers, and the authorities of the API server's certificate.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: skein-controller
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: skein-controller}
subjects:
  - {kind: ServiceAccount, name: skein-controller, namespace: skein-system}
