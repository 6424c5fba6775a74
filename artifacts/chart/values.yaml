# Skein's image. A release knows its own. For any other build, make one with `make images`, and push it where the host can pull it.
image: ""
# Secrets in skein-system for pulling it, as [{name: NAME}].
imagePullSecrets: []

# The volume of the embedded store. It has space for a full store and for the copy that defragmenting makes.
volume:
  size: 20Gi
  # Empty for the host's default.
  storageClass: ""

# With servers, Skein uses that etcd and no volume, and runs two replicas of each process.
etcd:
  servers: []
  # A Secret in skein-system with ca.crt, tls.crt and tls.key.
  secret: ""
  # True if that etcd stores only Skein's data, which lets Skein compact and defragment it. Otherwise that is yours to do.
  dedicated: false

# A Secret in skein-system whose config.yaml is an EncryptionConfiguration, to use in place of a generated key.
encryptionSecret: ""

# The next two give the controller rights on the host. Left out, each is off in a new installation, and an upgrade keeps what is in use.

# Pull mode: {enabled: true}.
pull: {}

# The kinds of the host's own objects that can be templates: {kinds: [deployments.apps, configmaps]}, or "*" for all.
# The controller can then read every object of those kinds on the host.
hostObjects: {}

networkPolicy:
  enabled: true
  # NetworkPolicyPeers that may call the API server, besides metricsFrom and the pods of skein-system. They must include the host's
  # API server. Empty for anyone.
  apiserverFrom: []
  # NetworkPolicyPeers that may ask for the metrics. Empty for anyone.
  metricsFrom: []
  # NetworkPolicyEgressRules for all the pods. Empty for no limit.
  egress: []

audit:
  # Write an event for each request to the API server's standard output.
  log: true
  # Secrets in skein-system: one whose policy.yaml replaces the default audit policy, and one whose kubeconfig names a webhook.
  policySecret: ""
  webhookSecret: ""

apiserver:
  # More flags.
  args: []
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 4Gi}

controller:
  args: []
  # How many more Deployments share the work in Push members. They get the same args and resources.
  shards: 0
  # A Secret in skein-system with the tls.crt and tls.key of /metrics. Empty for a self-signed certificate.
  metricsSecret: ""
  resources:
    requests: {cpu: 200m, memory: 256Mi}
    limits: {memory: 4Gi}

# For all the pods.
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
# Empty for skein-critical, which the chart makes.
priorityClassName: ""
# With {assigned: true} the pods name no user or group, and the host assigns them. Left out, that is so on OpenShift, and elsewhere both are 65532.
podUser: {}
