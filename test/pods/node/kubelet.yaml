apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# With this it goes on when it cannot set a sysctl.
featureGates: {KubeletInUserNamespace: true}
oomScoreAdj: 0
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: /run/node/pki/ca.crt}}
clusterDNS: [10.97.0.10]
clusterDomain: cluster.local
volumePluginDir: /var/lib/volume-plugins
# A disk that others have nearly filled evicts no pod and no image.
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
