# A small fleet with one of each kind of trouble, as the hub would store it.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: frankfurt, labels: {env: production}}
spec: {syncMode: Push, region: eu-central}
status:
  kubernetesVersion: v1.37.1
  conditions: [{type: Ready, status: "True"}]
  nodeSummary: {totalNum: 12, readyNum: 12}
  resourceSummary:
    allocatable: {cpu: "192", memory: 768Gi, pods: "1320"}
    allocated: {cpu: 177500m, memory: 410Gi, pods: "604"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: oregon, labels: {env: production}}
spec: {syncMode: Push, region: us-west}
status:
  kubernetesVersion: v1.37.1
  conditions: [{type: Ready, status: "True"}]
  nodeSummary: {totalNum: 8, readyNum: 7}
  resourceSummary:
    allocatable: {cpu: "112", memory: 448Gi, pods: "770"}
    allocated: {cpu: "61", memory: 170Gi, pods: "233"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: paris, labels: {env: canary}}
spec: {syncMode: Push, region: eu-west}
status:
  kubernetesVersion: v1.37.2
  conditions: [{type: Ready, status: "True"}]
  nodeSummary: {totalNum: 3, readyNum: 3}
  resourceSummary:
    allocatable: {cpu: "48", memory: 192Gi, pods: "330"}
    allocated: {cpu: "12", memory: 38Gi, pods: "71"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: tokyo, labels: {env: production}}
spec: {syncMode: Pull, region: ap-northeast}
status:
  kubernetesVersion: v1.36.4
  conditions: [{type: Ready, status: Unknown, message: Its agent has stopped reporting}]
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: shop, name: web-deployment, annotations: {propagationpolicy.karmada.io/name: storefront}}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  replicas: 12
  clusters: [{name: frankfurt, replicas: 6}, {name: oregon, replicas: 4}, {name: paris, replicas: 2}]
status:
  aggregatedStatus:
    - {clusterName: frankfurt, applied: true, health: Healthy}
    - {clusterName: oregon, applied: true, health: Healthy}
    - {clusterName: paris, applied: true, health: Unhealthy, healthMessage: 0 of 2 replicas are ready}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: shop, name: cart-deployment, annotations: {propagationpolicy.karmada.io/name: storefront}}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: cart}
  replicas: 6
  clusters: [{name: frankfurt, replicas: 3}, {name: oregon, replicas: 3}]
status:
  aggregatedStatus:
    - clusterName: frankfurt
      applied: true
      health: Healthy
      drift:
        detectedAt: "2026-03-02T09:12:00Z"
        repairedAt: "2026-03-02T09:12:01Z"
        fields: [{path: .spec.replicas, manager: kubectl-scale}]
    - {clusterName: oregon, applied: true, health: Healthy}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: shop, name: search-statefulset, annotations: {propagationpolicy.karmada.io/name: search}}
spec:
  resource: {apiVersion: apps/v1, kind: StatefulSet, namespace: shop, name: search}
  replicas: 3
  clusters: [{name: frankfurt, replicas: 3}, {name: tokyo, replicas: 3}]
status:
  aggregatedStatus:
    - {clusterName: frankfurt, applied: true, health: Healthy}
    - {clusterName: tokyo, appliedReason: Unreachable, health: Unknown, appliedMessage: The cluster is not ready}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: billing, name: keys-secret, annotations: {propagationpolicy.karmada.io/name: billing}}
spec:
  resource: {apiVersion: v1, kind: Secret, namespace: billing, name: keys}
  clusters: [{name: frankfurt}, {name: oregon}, {name: paris}]
status:
  # The hub stores no value here. These are planted, for tests to look for.
  aggregatedStatus:
    - {clusterName: frankfurt, applied: true, health: Healthy, status: {password: hunter2}}
    - clusterName: oregon
      applied: true
      health: Healthy
      drift:
        detectedAt: "2026-03-02T10:41:00Z"
        fields: [{path: .data.password, manager: kubectl-edit, wanted: hunter2, found: hunter2!}]
    - {clusterName: paris, applied: true, health: Unhealthy, healthMessage: hunter2, status: {password: hunter2}}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: billing, name: ledger-deployment, annotations: {propagationpolicy.karmada.io/name: billing}}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: billing, name: ledger}
  replicas: 4
  clusters: [{name: frankfurt, replicas: 2}, {name: oregon, replicas: 2}]
status:
  aggregatedStatus:
    - {clusterName: frankfurt, applied: true, health: Healthy}
    - {clusterName: oregon, appliedReason: Failed, appliedMessage: Deployment billing/ledger is not managed by this fleet}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: research, name: train-job, annotations: {propagationpolicy.karmada.io/name: gpu}}
spec:
  resource: {apiVersion: batch/v1, kind: Job, namespace: research, name: train}
  replicas: 8
status:
  conditions: [{type: Scheduled, status: "False", reason: NoClusterFit, message: No cluster has the label gpu}]
---
apiVersion: work.karmada.io/v1alpha2
kind: ClusterResourceBinding
metadata: {name: shop-namespace, annotations: {fleet.skein.dev/automatic: "true"}}
spec:
  resource: {apiVersion: v1, kind: Namespace, name: shop}
  clusters: [{name: frankfurt}, {name: oregon}, {name: paris}, {name: tokyo}]
---
apiVersion: fleet.skein.dev/v1alpha1
kind: RolloutPolicy
metadata: {namespace: shop, name: storefront}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  stages: [{name: canary}, {name: europe, requireApproval: true}]
status:
  phase: Halted
  message: paris was not healthy within 600 seconds
  revision: 7
  goodRevision: 6
  stage: canary
  clusters:
    - {name: paris, stage: canary, revision: 7, phase: Updating, result: Failed, message: 0 of 2 replicas are ready}
    - {name: frankfurt, stage: europe, revision: 6, phase: Waiting}
    - {name: oregon, stage: (last), revision: 6, phase: Waiting}
---
apiVersion: fleet.skein.dev/v1alpha1
kind: ClusterRolloutPolicy
metadata: {name: platform}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: DaemonSet}]
  stages: [{name: canary}, {name: lab}, {name: production}]
status:
  phase: Progressing
  message: Stage production is running
  revision: 3
  goodRevision: 2
  stage: production
  conditions: [{type: EmptyStages, status: "True", message: No cluster is in stage lab}]
  clusters:
    - {name: paris, stage: canary, revision: 3, phase: Updated}
    - {name: frankfurt, stage: production, revision: 3, phase: Updated}
    - {name: oregon, stage: production, revision: 3, phase: Soaking}
    - {name: tokyo, stage: production, revision: 2, phase: Waiting}
