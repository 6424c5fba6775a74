# The controller publishes each member as a ClusterProfile, if the host has that CRD.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skein-controller-clusterprofiles
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
rules:
  - apiGroups: [multicluster.x-k8s.io]
    resources: [clusterprofiles]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [clusterprofiles/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: skein-controller-clusterprofiles
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: skein-controller-clusterprofiles}
subjects:
  - {kind: ServiceAccount, name: skein-controller, namespace: skein-system}
