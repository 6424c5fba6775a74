#!/usr/bin/env bash
# boot.sh CHECKOUT NAME ADDRESS: a cluster of one node, with its files and logs in the working directory. It runs under isolate.sh, and
# ends when any of its programs does.
set -euo pipefail
checkout=$1 name=$2 address=$3

# Every node finds the same files at the same paths, and can write to none but its own.
mkdir lib log
mount --mkdir --bind . /run/node
mount --mkdir --bind -o ro "$checkout" /run/skein
cd /run/node
mount --bind lib /var/lib
mount --bind log /var/log
mount --bind /run/skein/test/pods/node/resolv.conf /etc/resolv.conf
mount -t tmpfs tmpfs /tmp
mount -o remount,bind,ro /
# The kubelet would set the machine's sysctls. Only those under net belong to this node.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
mount --make-rshared /

tools=/run/skein/bin/node config=/run/skein/test/pods/node pki=/run/node/pki
export HOME=/run/node PATH=$tools/bin:$PATH LD_LIBRARY_PATH=$tools/lib XTABLES_LIBDIR=$tools/xtables

hostname "$name"
until ip link set eth0 up 2>/dev/null; do sleep 0.1; done
ip address add "$address/24" dev eth0
ip address add 10.97.0.10/32 dev lo # CoreDNS
ip route add 10.96.0.0/16 dev eth0  # Services
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
iptables -t nat -A POSTROUTING -s 10.244.0.0/24 -o eth0 -j MASQUERADE

cat >kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $address}
nodeRegistration: {name: $name, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: $name
kubernetesVersion: $(kubeadm version -o short)
certificatesDir: $pki
encryptionAlgorithm: ECDSA-P256
networking: {serviceSubnet: 10.96.0.0/16}
END
kubeadm init phase certs all --config kubeadm.yaml
kubeadm init phase kubeconfig all --config kubeadm.yaml --kubeconfig-dir /run/node

start() {
  local log=$1.log
  shift
  { "$@" >"$log" 2>&1 || true; echo "$1 has ended:"; tail -n 15 "$log"; } &
}

start containerd containerd --config $config/containerd.toml
# The store is in memory, since a busy disk makes etcd miss its deadlines.
start etcd /run/skein/bin/skein demo etcd --data-dir=/run/etcd --address=127.0.0.1:2379 --health-address=127.0.0.1:2381 \
  --cert-file=$pki/etcd/server.crt --key-file=$pki/etcd/server.key --trusted-ca-file=$pki/etcd/ca.crt
until (: </dev/tcp/127.0.0.1/2381) 2>/dev/null; do sleep 0.2; done

start kube-apiserver kube-apiserver --advertise-address="$address" --service-cluster-ip-range=10.96.0.0/16 \
  --tls-cert-file=$pki/apiserver.crt --tls-private-key-file=$pki/apiserver.key \
  --etcd-servers=https://127.0.0.1:2379 --etcd-cafile=$pki/etcd/ca.crt \
  --etcd-certfile=$pki/apiserver-etcd-client.crt --etcd-keyfile=$pki/apiserver-etcd-client.key \
  --kubelet-preferred-address-types=InternalIP \
  --kubelet-client-certificate=$pki/apiserver-kubelet-client.crt --kubelet-client-key=$pki/apiserver-kubelet-client.key \
  --authorization-mode=Node,RBAC --client-ca-file=$pki/ca.crt --enable-bootstrap-token-auth \
  --service-account-issuer=https://kubernetes.default.svc.cluster.local \
  --service-account-key-file=$pki/sa.pub --service-account-signing-key-file=$pki/sa.key \
  --proxy-client-cert-file=$pki/front-proxy-client.crt --proxy-client-key-file=$pki/front-proxy-client.key \
  --requestheader-client-ca-file=$pki/front-proxy-ca.crt --requestheader-allowed-names=front-proxy-client \
  --requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group \
  --requestheader-extra-headers-prefix=X-Remote-Extra-
kubectl() { /run/skein/bin/kubectl --kubeconfig super-admin.conf "$@"; }
until kubectl get --raw /readyz &>/dev/null; do sleep 1; done
kubectl apply -f $config/cluster.yaml

# A node that is slow to renew its Lease on a busy machine keeps its pods.
start kube-controller-manager kube-controller-manager --kubeconfig=controller-manager.conf --leader-elect=false --secure-port=0 \
  --controllers='*,bootstrap-signer-controller,token-cleaner-controller' --use-service-account-credentials \
  --kube-api-qps=200 --kube-api-burst=400 --pvclaimbinder-sync-period=2s \
  --node-monitor-grace-period=10m --flex-volume-plugin-dir=/var/lib/volume-plugins \
  --root-ca-file=$pki/ca.crt --service-account-private-key-file=$pki/sa.key \
  --cluster-signing-cert-file=$pki/ca.crt --cluster-signing-key-file=$pki/ca.key
start kube-scheduler kube-scheduler --kubeconfig=scheduler.conf --leader-elect=false --secure-port=0
start kubelet kubelet --config $config/kubelet.yaml --kubeconfig kubelet.conf --node-ip "$address"
start kube-proxy kube-proxy --config $config/kube-proxy.yaml
start coredns coredns -conf $config/Corefile
wait -n
exit 1
