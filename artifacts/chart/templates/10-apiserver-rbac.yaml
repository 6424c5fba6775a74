apiVersion: v1
kind: ServiceAccount
metadata:
  name: skein-apiserver
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-apiserver
  labels: {fleet.skein.dev/install: skein}
rules:
  # The host authenticates and authorizes Skein's callers.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # For `kubectl auth can-i --list` on the fleet endpoint.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, clusterrolebindings]
    verbs: [list]
  # In which namespaces to look for a user's Tenants.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [watch]
  # Whom the cluster proxy may act as, through a Pull member's tunnel.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [list, watch]
  # The server keeps the caBundle of its own APIServices current.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [patch]
    resourceNames:
      - v1alpha1.apps.karmada.io
      - v1alpha1.autoscaling.karmada.io
      - v1alpha1.cluster.karmada.io
      - v1alpha1.config.karmada.io
      - v1alpha1.fleet.skein.dev
      - v1alpha1.networking.karmada.io
      - v1alpha1.policy.karmada.io
      - v1alpha1.remedy.karmada.io
      - v1alpha1.search.karmada.io
      - v1alpha1.work.karmada.io
      - v1alpha2.work.karmada.io
  # The host namespaces that correspond to the fleet's.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create]
  # The host's admission and flow control apply to Skein too.
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - validatingwebhookconfigurations
    verbs: [list, watch]
  - apiGroups: [flowcontrol.apiserver.k8s.io]
    resources: [flowschemas, prioritylevelconfigurations]
    verbs: [list, watch]
  # The parameters of admission policies. Any other paramKind needs a grant of its own.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skein-apiserver
  labels: {fleet.skein.dev/install: skein}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: skein-apiserver}
subjects:
  - {kind: ServiceAccount, name: skein-apiserver, namespace: skein-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skein-apiserver
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
rules:
  # The server makes and reads its encryption key, and reads the Secret that a Cluster names for the proxy.
  # RBAC cannot match those by label, so it may get any Secret here whose name it knows, and list none.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [skein-serving-certificate]
    verbs: [list, watch, update]
  # The server records its store's revision, to notice a volume that is put back from a snapshot.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [skein-store]
    verbs: [get, patch]
  # For `skein rotate-key`, and to record that the store is in use.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [skein-encryption-key, skein-store-used]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: skein-apiserver
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: skein-apiserver}
subjects:
  - {kind: ServiceAccount, name: skein-apiserver, namespace: skein-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: skein-apiserver-authentication-reader
  namespace: kube-system
  labels: {fleet.skein.dev/install: skein}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, name: skein-apiserver, namespace: skein-system}
