# Templates that run in the members, in the namespace shop. They are written as for the last release.
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: shop}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: everywhere, namespace: shop}
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: front}
    - {apiVersion: apps/v1, kind: StatefulSet}
    - {apiVersion: apps/v1, kind: DaemonSet}
    - {apiVersion: apps/v1, kind: ReplicaSet}
    - {apiVersion: batch/v1, kind: Job}
    - {apiVersion: batch/v1, kind: CronJob}
    - {apiVersion: v1, kind: Pod}
    - {apiVersion: v1, kind: ReplicationController}
    - {apiVersion: v1, kind: Service}
    - {apiVersion: v1, kind: PersistentVolumeClaim}
    - {apiVersion: v1, kind: ConfigMap, name: beacon}
    - {apiVersion: v1, kind: ConfigMap, name: from-the-host}
    - {apiVersion: networking.k8s.io/v1, kind: Ingress}
    - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
    - {apiVersion: policy/v1, kind: PodDisruptionBudget}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding}
    - {apiVersion: farm.example/v1, kind: Herd}
  # In the last release this stood for propagateDeps. Nothing else places front's Secret, settings and account.
  association: true
  placement: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: herds.farm.example}
spec:
  group: farm.example
  scope: Namespaced
  names: {kind: Herd, plural: herds}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: everywhere}
spec:
  resourceSelectors:
    - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: herds.farm.example}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: shop}
  placement: {}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterOverridePolicy
metadata: {name: site}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: front}]
  overrideRules:
    - targetCluster: {clusterNames: [member2, member3]}
      overriders:
        argsOverrider: [{containerName: app, operator: add, value: [--remote]}]
---
apiVersion: fleet.skein.dev/v1alpha1
kind: ClusterRolloutPolicy
metadata: {name: roles}
spec:
  resourceSelectors: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: shop}]
  stages: [{name: canary, clusters: {clusterNames: [member1]}}, {name: rest}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: shop}
rules: [{apiGroups: [farm.example], resources: [herds], verbs: [get]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: beacon, namespace: shop}
data: {step: filled}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
data: {greeting: "<b>grüß</b> & 世界", empty: ""}
binaryData: {logo: AAH/}
---
apiVersion: v1
kind: Secret
metadata: {name: password, namespace: shop}
stringData: {password: correct-horse}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: front, namespace: shop}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: front, namespace: shop}
spec:
  selector: {matchLabels: {app: front}}
  template:
    metadata: {labels: {app: front}}
    spec:
      serviceAccountName: front
      containers:
        - name: app
          image: registry.example/front
          ports: [{containerPort: 8080}]
          envFrom: [{configMapRef: {name: settings}}]
          readinessProbe: {httpGet: {port: 8080}}
          resources: {requests: {cpu: "0.1", memory: 64Mi}}
          volumeMounts: [{name: password, mountPath: /password}]
      volumes: [{name: password, secret: {secretName: password}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: registry.example/db:1}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: shop}
spec:
  selector: {matchLabels: {app: logs}}
  template: {metadata: {labels: {app: logs}}, spec: {containers: [{name: logs, image: registry.example/logs:1}]}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: cache, namespace: shop}
spec:
  selector: {matchLabels: {app: cache}}
  template: {metadata: {labels: {app: cache}}, spec: {containers: [{name: cache, image: registry.example/cache:1}]}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: queue, namespace: shop}
spec:
  template: {metadata: {labels: {app: queue}}, spec: {containers: [{name: queue, image: registry.example/queue:1}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: toolbox, namespace: shop}
spec: {containers: [{name: tools, image: registry.example/tools:1}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: shop}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: registry.example/migrate:1}]}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: shop}
spec:
  schedule: "@daily"
  suspend: true
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: registry.example/report:1}]}}}}
---
apiVersion: v1
kind: Service
metadata: {name: front, namespace: shop}
spec: {selector: {app: front}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads, namespace: shop}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front, namespace: shop}
spec: {defaultBackend: {service: {name: front, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: db, namespace: shop}
spec: {podSelector: {matchLabels: {app: db}}, ingress: [{from: [{podSelector: {}}]}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: front, namespace: shop}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: front}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: front, namespace: shop}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: front, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: front}
subjects: [{kind: ServiceAccount, name: front, namespace: shop}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata: {name: shop, namespace: shop}
spec: {overall: {cpu: 30}}
---
apiVersion: networking.karmada.io/v1alpha1
kind: MultiClusterService
metadata: {name: front, namespace: shop}
spec: {types: [CrossCluster], providerClusters: [{name: member1}], consumerClusters: [{name: member2}]}
---
apiVersion: remedy.karmada.io/v1alpha1
kind: Remedy
metadata: {name: outage}
spec:
  actions: [TrafficControl]
  decisionMatches: [{clusterConditionMatch: {conditionType: Ready, operator: Equal, conditionStatus: "False"}}]
---
apiVersion: apps.karmada.io/v1alpha1
kind: WorkloadRebalancer
metadata: {name: front}
spec: {workloads: [{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: front}]}
