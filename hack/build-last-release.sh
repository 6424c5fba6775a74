#!/usr/bin/env bash
# Unpacks the commit in test/upgrade/last-release into bin/.last-release, and builds its skein there.
set -euo pipefail
cd "$(dirname "$0")/.."

commit=$(<test/upgrade/last-release)
dir=bin/.last-release
if [ -f "$dir/commit" ] && [ "$(<"$dir/commit")" = "$commit" ]; then
  exit
fi
if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
  echo "This checkout lacks the last release, commit $commit, so the upgrade from it cannot be tested." >&2
  echo "In a shallow clone, run 'git fetch --unshallow'. In place of a source archive, use a clone." >&2
  exit 1
fi

rm -rf "$dir"
mkdir -p "$dir"
git archive "$commit" | tar -x -C "$dir"
# Go would stamp the enclosing checkout's version.
go -C "$dir" build -buildvcs=false -ldflags='-s -w' -o skein ./cmd/skein
echo "$commit" >"$dir/commit"
