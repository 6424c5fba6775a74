# The other kinds that the last release stores. No policy selects these, and no object is of a kind that the webhooks ask for.
apiVersion: v1
kind: Namespace
metadata: {name: attic}
---
apiVersion: v1
kind: Endpoints
metadata: {name: outside, namespace: attic}
subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 80}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: outside, namespace: attic}
addressType: IPv4
endpoints: [{addresses: [192.0.2.7], conditions: {ready: false}}]
---
apiVersion: v1
kind: Event
metadata: {name: seen, namespace: attic}
involvedObject: {kind: Endpoints, namespace: attic, name: outside}
reason: Seen
message: Somebody looked.
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits, namespace: attic}
spec: {limits: [{type: Container, max: {cpu: 2}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota, namespace: attic}
spec: {hard: {pods: 10}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: worker, namespace: attic}
template: {spec: {containers: [{name: worker, image: registry.example/worker:1}]}}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {name: worker-1, namespace: attic}
revision: 1
data: {spec: {size: 1}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker, namespace: attic}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}, maxReplicas: 3}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: worker, namespace: attic}
spec: {holderIdentity: one, leaseTransitions: 0}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpu, namespace: attic}
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example}}]}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu, namespace: attic}
spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example}}]}}}
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceExport
metadata: {name: outside, namespace: attic}
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ServiceImport
metadata: {name: outside, namespace: attic}
spec: {type: ClusterSetIP, ports: [{port: 80}]}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.example}
spec: {selectors: [{cel: {expression: device.driver == "gpu.example"}}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: archive}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: csi.example, volumeHandle: archive}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: slow}
provisioner: csi.example
allowVolumeExpansion: false
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: csi.example}
spec: {attachRequired: false}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: slow}
driverName: csi.example
parameters: {iops: "100"}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: edge}
spec: {controller: ingress.example/edge}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: sandbox
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: batch}
value: -10
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shop}
subjects: [{kind: Group, name: shop}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: batch}
spec: {type: Limited, limited: {limitResponse: {type: Reject}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: batch}
spec: {priorityLevelConfiguration: {name: batch}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.attic.example}
spec: {group: attic.example, version: v1, groupPriorityMinimum: 100, versionPriority: 1}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: attic}
webhooks:
  - name: boxes.attic.example
    clientConfig: {service: {namespace: attic, name: absent}}
    rules: [{operations: [CREATE], apiGroups: [attic.example], apiVersions: [v1], resources: [boxes]}]
    admissionReviewVersions: [v1]
    sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: attic}
webhooks:
  - name: boxes.attic.example
    clientConfig: {service: {namespace: attic, name: absent}}
    rules: [{operations: [CREATE], apiGroups: [attic.example], apiVersions: [v1], resources: [boxes]}]
    admissionReviewVersions: [v1]
    sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: attic}
spec:
  matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [attic.example], apiVersions: [v1], resources: [boxes]}]}
  validations: [{expression: has(object.spec)}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: attic}
spec: {policyName: attic, validationActions: [Warn]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: attic}
spec:
  matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [attic.example], apiVersions: [v1], resources: [boxes]}]}
  reinvocationPolicy: Never
  mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{}"}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: attic}
spec: {policyName: attic}
---
# It selects no member, so that a busy machine's missed probe evicts nothing.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterTaintPolicy
metadata: {name: outage}
spec:
  targetClusters: {clusterNames: [absent]}
  addOnConditions: [{conditionType: Ready, operator: NotIn, statusValues: ["True"]}]
  taints: [{key: outage, effect: NoExecute}]
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterWebhookConfiguration
metadata: {name: attic}
webhooks:
  - name: boxes.attic.example
    clientConfig: {service: {namespace: attic, name: absent}}
    rules: [{operations: [InterpretHealth], apiGroups: [attic.example], apiVersions: [v1], kinds: [Box]}]
    interpreterContextVersions: [v1alpha1]
---
apiVersion: certificates.k8s.io/v1
kind: ClusterTrustBundle
metadata: {name: attic}
spec:
  trustBundle: |
    -----BEGIN CERTIFICATE-----
    MIIBOjCB7aADAgECAhRRu16lw9ZlyUVA2L+5xBS3FcueszAFBgMrZXAwEjEQMA4G
    A1UEAwwHZXhhbXBsZTAgFw0yNjEyMjUxMjAxNDVaGA8yMTI2MTIwMTEyMDE0NVow
    EjEQMA4GA1UEAwwHZXhhbXBsZTAqMAUGAytlcAMhAEGA+YDgwOakfBECKVlI6Tl/
    9mWdz+sS2ic1NEka70MQo1MwUTAdBgNVHQ4EFgQUVkiqrzb/P0lO/cZukRi3gr6g
    sJ0wHwYDVR0jBBgwFoAUVkiqrzb/P0lO/cZukRi3gr6gsJ0wDwYDVR0TAQH/BAUw
    AwEB/zAFBgMrZXADQQCP/duqKvJ7f2frzYhCPMLH7T0O0E0f5w2OvXF+LNH0v++c
    i/yRP6LjWaYARU6UjW2kPdLQKf+LKI/t9eH8t4EA
    -----END CERTIFICATE-----
