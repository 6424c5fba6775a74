# The server writes each spec.caBundle, so its ClusterRole must name every APIService that is here.
# The groups rank below CRDs (1000), so `kubectl get clusters` keeps its meaning on a host that already has such a kind.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.apps.karmada.io
  labels: {fleet.skein.dev/install: skein}
spec:
  group: apps.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 900
  versionPriority: 10
  service: {namespace: skein-system, name: skein-apiserver}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.autoscaling.karmada.io
  labels: {fleet.skein.dev/install: skein}
spec:
  group: autoscaling.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 900
  versionPriority: 10
  service: {namespace: skein-system, name: skein-apiserver}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.cluster.karmada.io
  labels: {fleet.skein.dev/install: skein}
spec:
  group: cluster.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 900
  versionPriority: 10
  service: {namespace: skein-system, name: skein-apiserver}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.config.karmada.io
  labels: {fleet.skein.dev/install: skein}
spec:
  group: config.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 900
  versionPriority: 10
  service: {namespace: skein-system, name: skein-apiserver}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.fleet.skein.dev
  labels: {fleet.skein.dev/install: skein}
spec:
  group: fleet.skein.dev
  version: v1alpha1
  groupPriorityMinimum: 900
  versionPriority: 10
  service: {namespace: skein-system, name: skein-apiserver}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.networking.karmada.io
  labels: {fleet.skein.dev/install: skein}
spec:
  group: networking.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 900
  versionPriority: 10
  service: {namespace: skein-system, name: skein-apiserver}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.policy.karmada.io
  labels: {fleet.skein.dev/install: skein}
spec:
  group: policy.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 900
  versionPriority: 10
  service: {namespace: skein-system, name: skein-apiserver}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.remedy.karmada.io
  labels: {fleet.skein.dev/install: skein}
spec:
  group: remedy.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 900
  versionPriority: 10
  service: {namespace: skein-system, name: skein-apiserver}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.search.karmada.io
  labels: {fleet.skein.dev/install: skein}
spec:
  group: search.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 900
  versionPriority: 10
  service: {namespace: skein-system, name: skein-apiserver}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.work.karmada.io
  labels: {fleet.skein.dev/install: skein}
spec:
  group: work.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 900
  versionPriority: 10
  service: {namespace: skein-system, name: skein-apiserver}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha2.work.karmada.io
  labels: {fleet.skein.dev/install: skein}
spec:
  group: work.karmada.io
  version: v1alpha2
  groupPriorityMinimum: 900
  versionPriority: 20
  service: {namespace: skein-system, name: skein-apiserver}
