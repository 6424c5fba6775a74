#!/usr/bin/env bash
# isolate.sh COMMAND...: the first process in new mount, PID and network namespaces. It moves into the cgroups that $CGROUPS lists, one
# CONTROLLERS:DIRECTORY a line, makes them the roots of all that it can see, and becomes COMMAND.
set -euo pipefail

mount --make-rprivate /
while IFS=: read -r _ directory; do echo 0 >"$directory/cgroup.procs"; done <<<"$CGROUPS"

mount_own() {
  mount -t proc proc /proc
  mount -t tmpfs tmpfs /run
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while IFS=: read -r controllers _; do
    mount --mkdir -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
  done <<<"$CGROUPS"
  ip link set lo up
}
exec unshare --cgroup bash -euc "$(declare -f mount_own)"'; mount_own; exec "$@"' isolate.sh "$@"
