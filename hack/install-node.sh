#!/usr/bin/env bash
# install-node.sh: unpacks into bin/node what `make test-pods` needs to run real nodes. It installs nothing, so no service starts.
set -euo pipefail
cd "$(dirname "$0")/.."

kubernetes=1.34.3
coredns=1.8.4
packages=(busybox-static containerd containernetworking-plugins docker-registry iproute2 iptables runc)

node=$PWD/bin/node
rm -rf "$node"
mkdir -p "$node"/{bin,debian,apt,image/files/{bin,tmp}}

cd "$node/apt"
../../../hack/apt-here.sh
# The packages, and those of their dependencies that the machine lacks.
apt-get -c apt.conf install --simulate --reinstall --no-install-recommends "${packages[@]}" |
  awk '$1 == "Inst" { print $2 }' | xargs apt-get -c apt.conf -qq download
for package in *.deb; do dpkg-deb --extract "$package" ../debian; done

cd "$node"
micromamba create --yes --quiet --prefix "$node/conda" --channel conda-forge "kubernetes-server=$kubernetes" "coredns=$coredns"
ln -sr conda/bin/{coredns,kubeadm,kubelet,kube-{apiserver,controller-manager,proxy,scheduler}} bin/
ln -sr debian/usr/bin/{containerd,containerd-shim-runc-v2,ctr,docker-registry} debian/usr/sbin/runc debian/bin/ip bin/
for name in ip{,6}tables{,-save,-restore}; do ln -sr debian/usr/sbin/xtables-nft-multi "bin/$name"; done
ln -sr debian/usr/lib/*/xtables xtables
mkdir lib
find debian -path '*/lib/*-linux-gnu/*' -name 'lib*.so.*' -exec ln -srf {} lib/ \;

# The image of the tests' applications, in the format of `docker save`. It sleeps by default, and so is the pods' sandbox too.
cd image
chmod 1777 files/tmp
cp ../debian/bin/busybox files/bin/
for applet in $(files/bin/busybox --list | grep -vx busybox); do ln -s busybox "files/bin/$applet"; done
tar -C files -cf layer.tar .
cat >config.json <<END
{"os": "linux", "architecture": "$(go env GOARCH)", "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "365d"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -d' ' -f1)"]}}
END
echo '[{"Config": "config.json", "RepoTags": ["registry.example/busybox:1"], "Layers": ["layer.tar"]}]' >manifest.json
tar -cf ../busybox.tar manifest.json config.json layer.tar
cd ..
rm -r apt image
