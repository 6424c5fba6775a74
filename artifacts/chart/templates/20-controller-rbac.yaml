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
  # The host namespaces that correspond to the fleet's.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, update, patch, delete]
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
# Host objects of any kind can be labelled as templates, members' credentials are host Secrets,
# and a host namespace is deleted only if nobody else's objects are in it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-controller-host-reader
  labels: {fleet.skein.dev/install: skein}
rules:
  # No get, which on every resource would include pods/exec and nodes/proxy.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skein-controller-host-reader
  labels: {fleet.skein.dev/install: skein}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: skein-controller-host-reader}
subjects:
  - {kind: ServiceAccount, name: skein-controller, namespace: skein-system}
---
# Not bound: bind it to skein-controller only together with --dedicated-host.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-controller-dedicated-host
  labels: {fleet.skein.dev/install: skein}
rules:
  - apiGroups: ["*"]
    resources: ["*/status"]
    verbs: [update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skein-controller
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
rules:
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
