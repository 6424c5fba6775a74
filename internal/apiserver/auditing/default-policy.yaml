apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # The server's requests to itself.
  - level: None
    users: [system:apiserver]
  # Probes, discovery and metrics.
  - level: None
    verbs: [get, head]
    nonResourceURLs: ["*"]
  # The controller's routine, which follows from requests that are recorded.
  - level: None
    users: [system:serviceaccount:skein-system:skein-controller]
    verbs: [get, list, watch]
    resources: [{group: "*"}]
  - level: None
    users: [system:serviceaccount:skein-system:skein-controller]
    resources:
      - {group: work.karmada.io}
      - {group: "*", resources: ["*/status", events]}
  - level: Metadata
    verbs: [watch]
    omitStages: [ResponseStarted]
  - level: Metadata
