# Fleet access. Without a ClusterRoleBinding to it, a user can neither reach templates nor write a policy.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-user
  labels: {fleet.skein.dev/install: skein}
rules:
  - apiGroups: [fleet.skein.dev]
    resources: [fleets/proxy]
    verbs: [get, create, update, patch, delete]
---
# Each of the next three roles is complete, so that it can also be bound alone.
# Skein's own resources are listed by name, because "*" would match their status too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-view
  labels:
    fleet.skein.dev/install: skein
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  {{- template "skein.readTemplates" }}
  - apiGroups: [restricted.fleet.skein.dev]
    resources: [namespaces, namespaces/status, resourcequotas, resourcequotas/status, limitranges]
    verbs: [get, list, watch]
  - apiGroups: [policy.karmada.io]
    resources: [propagationpolicies, overridepolicies, clusterpropagationpolicies, clusteroverridepolicies, federatedresourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [networking.karmada.io]
    resources: [multiclusteringresses, multiclusterservices]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.karmada.io]
    resources: [federatedhpas, cronfederatedhpas]
    verbs: [get, list, watch]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [get, list, watch]
  - apiGroups: [config.karmada.io]
    resources: [resourceinterpretercustomizations, resourceinterpreterwebhookconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [apps.karmada.io, policy.karmada.io, remedy.karmada.io, search.karmada.io]
    resources: [workloadrebalancers, clustertaintpolicies, remedies, resourceregistries]
    verbs: [get, list, watch]
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [fleet.skein.dev]
    resources: [fleets, tenants, rolloutpolicies, clusterrolloutpolicies]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-edit
  labels:
    fleet.skein.dev/install: skein
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  {{- template "skein.readTemplates" }}
  {{- template "skein.writeTemplates" }}
  - apiGroups: [restricted.fleet.skein.dev]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [restricted.fleet.skein.dev]
    resources: [namespaces, namespaces/status, resourcequotas, resourcequotas/status, limitranges]
    verbs: [get, list, watch]
  - apiGroups: [policy.karmada.io]
    resources: [propagationpolicies, overridepolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [policy.karmada.io]
    resources: [clusterpropagationpolicies, clusteroverridepolicies, federatedresourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.karmada.io]
    resources: [federatedhpas, cronfederatedhpas]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [networking.karmada.io]
    resources: [multiclusteringresses, multiclusterservices]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings, works]
    verbs: [get, list, watch]
  - apiGroups: [config.karmada.io]
    resources: [resourceinterpretercustomizations, resourceinterpreterwebhookconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [apps.karmada.io, policy.karmada.io, remedy.karmada.io, search.karmada.io]
    resources: [workloadrebalancers, clustertaintpolicies, remedies, resourceregistries]
    verbs: [get, list, watch]
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [fleet.skein.dev]
    resources: [fleets, tenants, clusterrolloutpolicies, rolloutsnapshots, clusterrolloutsnapshots]
    verbs: [get, list, watch]
  - apiGroups: [fleet.skein.dev]
    resources: [rolloutpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-admin
  labels:
    fleet.skein.dev/install: skein
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  {{- template "skein.readTemplates" }}
  {{- template "skein.writeTemplates" }}
  - apiGroups: [restricted.fleet.skein.dev]
    resources: [secrets, roles.rbac.authorization.k8s.io, rolebindings.rbac.authorization.k8s.io]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [restricted.fleet.skein.dev]
    resources: [roles.rbac.authorization.k8s.io]
    verbs: [escalate, bind]
  - apiGroups: [restricted.fleet.skein.dev]
    resources: [clusterroles.rbac.authorization.k8s.io]
    resourceNames: [view, edit, admin]
    verbs: [bind]
  - apiGroups: [restricted.fleet.skein.dev]
    resources: [namespaces, namespaces/status, resourcequotas, resourcequotas/status, limitranges]
    verbs: [get, list, watch]
  - apiGroups: [policy.karmada.io]
    resources: [propagationpolicies, overridepolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [policy.karmada.io]
    resources: [clusterpropagationpolicies, clusteroverridepolicies, federatedresourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.karmada.io]
    resources: [federatedhpas, cronfederatedhpas]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [networking.karmada.io]
    resources: [multiclusteringresses, multiclusterservices]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings, works]
    verbs: [get, list, watch]
  - apiGroups: [config.karmada.io]
    resources: [resourceinterpretercustomizations, resourceinterpreterwebhookconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [apps.karmada.io, policy.karmada.io, remedy.karmada.io, search.karmada.io]
    resources: [workloadrebalancers, clustertaintpolicies, remedies, resourceregistries]
    verbs: [get, list, watch]
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [fleet.skein.dev]
    resources: [fleets, tenants, clusterrolloutpolicies, rolloutsnapshots, clusterrolloutsnapshots]
    verbs: [get, list, watch]
  - apiGroups: [fleet.skein.dev]
    resources: [rolloutpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [fleet.skein.dev]
    resources: [rolloutpolicies/approval]
    verbs: [update, patch]
---
# For deployment tools. It lists all that the fleet endpoint serves, as Argo CD's cache must, and writes what belongs in Git.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-deployer
  labels: {fleet.skein.dev/install: skein}
rules:
  - apiGroups: [templates.fleet.skein.dev]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [restricted.fleet.skein.dev]
    resources:
      - namespaces
      - secrets
      - resourcequotas
      - limitranges
      - roles.rbac.authorization.k8s.io
      - rolebindings.rbac.authorization.k8s.io
      - clusterroles.rbac.authorization.k8s.io
      - clusterrolebindings.rbac.authorization.k8s.io
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [restricted.fleet.skein.dev]
    resources: [roles.rbac.authorization.k8s.io, clusterroles.rbac.authorization.k8s.io]
    verbs: [escalate, bind]
  - apiGroups: [policy.karmada.io]
    resources: [propagationpolicies, overridepolicies, clusterpropagationpolicies, clusteroverridepolicies, federatedresourcequotas]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [fleet.skein.dev]
    resources: [rolloutpolicies, clusterrolloutpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [autoscaling.karmada.io]
    resources: [federatedhpas, cronfederatedhpas]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [networking.karmada.io]
    resources: [multiclusteringresses, multiclusterservices]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [config.karmada.io]
    resources: [resourceinterpretercustomizations]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [config.karmada.io]
    resources: [resourceinterpreterwebhookconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings, works]
    verbs: [get, list, watch]
  - apiGroups: [apps.karmada.io, policy.karmada.io, remedy.karmada.io, search.karmada.io]
    resources: [workloadrebalancers, clustertaintpolicies, remedies, resourceregistries]
    verbs: [get, list, watch]
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [fleet.skein.dev]
    resources: [fleets, tenants, rolloutsnapshots, clusterrolloutsnapshots]
    verbs: [get, list, watch]
---
# Approves the stages of rollouts, and can change nothing else. Editors do not have it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skein-approver
  labels: {fleet.skein.dev/install: skein}
rules:
  - apiGroups: [fleet.skein.dev]
    resources: [rolloutpolicies, clusterrolloutpolicies]
    verbs: [get, list, watch]
  - apiGroups: [fleet.skein.dev]
    resources: [rolloutpolicies/approval, clusterrolloutpolicies/approval]
    verbs: [update, patch]
