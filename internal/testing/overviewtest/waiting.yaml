# Beside the sample: what waits for a person, what is not known, and a rollout that was rolled back.
apiVersion: fleet.skein.dev/v1alpha1
kind: Fleet
metadata: {name: default}
status:
  conditions:
    - type: DeletionsHeld
      status: "True"
      message: "Nothing is deleted or rolled back in a member until an operator has seen it: run `skein restore review`"
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: dublin}
spec: {syncMode: Push, taints: [{key: cluster.karmada.io/unschedulable, effect: NoSchedule}]}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: lagos}
spec: {syncMode: Push}
status: {conditions: [{type: Ready, status: "False", message: Its API server cannot be reached}]}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: lima}
spec: {syncMode: Pull}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: media, name: player-deployment, annotations: {propagationpolicy.karmada.io/name: media}}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: media, name: player}
  replicas: 2
  clusters: [{name: dublin, replicas: 2}, {name: frankfurt, replicas: 2}, {name: oregon, replicas: 2}, {name: paris, replicas: 2}]
status:
  aggregatedStatus:
    - {clusterName: dublin, appliedReason: Held, health: Healthy}
    - {clusterName: frankfurt, appliedReason: Held, health: Healthy}
    - {clusterName: oregon, appliedReason: Held, health: Healthy}
    - {clusterName: paris, appliedReason: Held, health: Healthy}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: media, name: codecs-configmap, annotations: {propagationpolicy.karmada.io/name: codecs}}
spec:
  resource: {apiVersion: v1, kind: ConfigMap, namespace: media, name: codecs}
  clusters: [{name: paris}]
  suspension: {dispatching: true}
status:
  aggregatedStatus: [{clusterName: paris, appliedReason: Suspended, health: Unknown}]
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: media, name: encoder-deployment, annotations: {propagationpolicy.karmada.io/name: media}}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: media, name: encoder}
  replicas: 3
  clusters: [{name: frankfurt, replicas: 3}]
status:
  aggregatedStatus:
    - clusterName: frankfurt
      appliedReason: Drifted
      health: Unhealthy
      healthReason: ImagePullBackOff
      healthMessage: "1 of 3 replicas are ready; ImagePullBackOff in 2 pods: registry.example/media/encoder:hotfix is not found"
      drift:
        detectedAt: "2026-03-02T11:05:00Z"
        fields: [{path: '.spec.template.spec.containers[name="encoder"].image', manager: kubectl-set}]
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {namespace: media, name: cache-gadget, annotations: {propagationpolicy.karmada.io/name: media}}
spec:
  resource: {apiVersion: example.com/v1, kind: Gadget, namespace: media, name: cache}
  clusters: [{name: oregon}]
status:
  aggregatedStatus: [{clusterName: oregon, applied: true, health: Unknown}]
---
apiVersion: fleet.skein.dev/v1alpha1
kind: RolloutPolicy
metadata: {namespace: media, name: player}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: player}]
  stages: [{name: early}, {name: broad, requireApproval: true}]
  onFailure: Rollback
status:
  phase: RolledBack
  message: "Revision 5 failed in stage broad: frankfurt missed its deadline of 10m0s"
  revision: 5
  goodRevision: 4
  stage: broad
  approvals: [{revision: 5, stage: broad, user: ada@example.com, time: "2026-03-02T10:00:00Z"}]
  clusters:
    - {name: paris, stage: early, revision: 4, phase: Waiting, result: Passed}
    - {name: frankfurt, stage: broad, revision: 4, phase: Waiting, result: Failed, message: CrashLoopBackOff in 2 pods}
    - {name: oregon, stage: broad, revision: 4, phase: Waiting, result: Interrupted}
    - {name: dublin, stage: (last), revision: 4, phase: Waiting}
---
apiVersion: fleet.skein.dev/v1alpha1
kind: RolloutPolicy
metadata: {namespace: billing, name: books}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: ledger}]
  stages: [{name: audit, requireApproval: true}]
status:
  phase: AwaitingApproval
  message: Stage audit needs an approval of revision 2
  revision: 2
  goodRevision: 1
  stage: audit
  clusters: [{name: oregon, stage: audit, revision: 1, phase: Waiting}]
