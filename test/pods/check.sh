#!/usr/bin/env bash
# check.sh: fails, and says why, on a machine that cannot run these tests.
set -euo pipefail

need() {
  local what=$1
  shift
  "$@" &>/dev/null || { echo "The tests on real kubelets cannot run here: they need $what. \`make test\` does not include them." >&2; exit 1; }
}

need "Linux" test "$(uname)" = Linux
need "root, to make cgroups and to map the pods' user IDs" test "$EUID" = 0
need "cgroup v1, mounted writable under /sys/fs/cgroup" test -w /sys/fs/cgroup/memory/cgroup.procs
need "Debian's apt-get, for containerd" command -v apt-get
need "micromamba on PATH, for the kubelet" command -v micromamba
need "the right to make user, mount, PID, network and cgroup namespaces" unshare --map-root-user --mount-proc --pid --net --cgroup --fork true
need "the kernel's module overlay" grep -w overlay /proc/filesystems
need "the kernel's module br_netfilter" test -e /proc/sys/net/bridge/bridge-nf-call-iptables
