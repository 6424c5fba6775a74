# What users applied to Karmada.
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: sales}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}, data: {mode: old, spare: "yes"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: remote}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: unplaced}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: key}, stringData: {password: hunter2}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: web}
spec:
  replicas: 5
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: app, image: "registry.example/app:1", envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: key}}]}
---
# No member has capacity for one of its pods.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: big}
spec:
  replicas: 2
  selector: {matchLabels: {app: big}}
  template:
    metadata: {labels: {app: big}}
    spec:
      containers: [{name: app, image: "registry.example/app:1", resources: {requests: {cpu: 100}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: legacy}
spec:
  replicas: 1
  selector: {matchLabels: {app: legacy}}
  template:
    metadata: {labels: {app: legacy}}
    spec:
      containers: [{name: app, image: "registry.example/app:1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {namespace: shop, name: report}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: app, image: "registry.example/app:1"}]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: shop, name: evenly}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  propagateDeps: true
  placement: {clusterAffinity: {clusterNames: [member1, member2]}, replicaScheduling: {replicaSchedulingType: Divided}}
---
# It came later, so it does not own web.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: shop, name: better}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  priority: 9
  placement: {clusterAffinity: {clusterNames: [member1]}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: shop, name: by-capacity}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: big}]
  placement: {replicaScheduling: {replicaSchedulingType: Divided, weightPreference: {dynamicWeight: AvailableReplicas}}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: shop, name: groups}
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: legacy}
  - {apiVersion: batch/v1, kind: Job}
  - {apiVersion: v1, kind: Service}
  - {apiVersion: shop.example/v1, kind: Gadget}
  placement: {clusterAffinities: [{affinityName: first, clusterNames: [member1]}, {affinityName: second, clusterNames: [member2]}]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: shop, name: remote}
spec:
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: remote}]
  placement: {clusterAffinity: {clusterNames: [edge]}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: definitions}
spec:
  resourceSelectors: [{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: gadgets.shop.example}]
  placement: {clusterAffinity: {clusterNames: [member2]}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {namespace: shop, name: mirror}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  overrideRules:
  - targetCluster: {labelSelector: {matchLabels: {site: member2}}}
    overriders: {imageOverrider: [{component: Registry, operator: replace, value: mirror.example}]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata: {namespace: shop, name: team}
spec: {overall: {pods: 50}, staticAssignments: [{clusterName: member1, hard: {pods: 50}}]}
---
# The fleet takes neither of these.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: shop, name: futuristic}
spec: {resourceSelectors: [{apiVersion: v1, kind: Pod}], teleport: true}
---
{apiVersion: search.karmada.io/v1alpha1, kind: ResourceRegistry, metadata: {name: everything}, spec: {targetCluster: {}, resourceSelectors: [{apiVersion: v1, kind: Pod}],
  backendStore: {openSearch: {addresses: [search.example], secretRef: {namespace: shop, name: key}}}}}
