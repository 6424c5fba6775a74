# A Deployment whose next change stops after member1, until someone approves it.
apiVersion: v1
kind: Namespace
metadata: {name: staged}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: staged}
spec:
  selector: {matchLabels: {app: api}}
  template: {metadata: {labels: {app: api}}, spec: {containers: [{name: api, image: "api:1"}]}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: api, namespace: staged}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: api}]
  placement: {}
---
apiVersion: fleet.skein.dev/v1alpha1
kind: RolloutPolicy
metadata: {name: api, namespace: staged}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: api}]
  stages:
    - {name: canary, clusters: {clusterNames: [member1]}, deadlineSeconds: 1800}
    - {name: production, requireApproval: true, deadlineSeconds: 1800}
