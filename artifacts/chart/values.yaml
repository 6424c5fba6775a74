# Skein's image. None is published: build one with `make images`, and push it where the host can pull it.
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

apiserver:
  # More flags.
  args: []
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 4Gi}

controller:
  args: []
  resources:
    requests: {cpu: 200m, memory: 256Mi}
    limits: {memory: 4Gi}

# For the pods of both.
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
