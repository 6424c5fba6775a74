#!/usr/bin/env bash
# Fails if hack/generate.sh would change anything. It generates in a copy, so the tree is never touched.
set -euo pipefail
cd "$(dirname "$0")/.."

# The copy shares the build cache because the Makefile sets -trimpath.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

cp -R go.mod go.sum artifacts hack internal pkg "$copy"
mkdir -p "$copy/docs/reference"
"$copy/hack/generate.sh"

if ! diff -ru pkg "$copy/pkg" || ! diff -ru docs/reference "$copy/docs/reference"; then
  echo "Generated files are stale: run 'make generate' and commit the result." >&2
  exit 1
fi
